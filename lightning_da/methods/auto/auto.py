"""One setting for all data."""

from typing import Any

import torch
from torch import Tensor

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.core.schema import TARGET
from lightning_da.data.subsets import read_rows, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk
from lightning_da.inputs.encoding.words import Counts
from lightning_da.inputs.scaling import scaling_for
from lightning_da.methods.auto import text
from lightning_da.methods.auto.adapters.labelled_rows import LabelledRows
from lightning_da.methods.auto.learners.base import Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.linear import Linear, Sample
from lightning_da.methods.auto.policy import NO_ADAPTATION, SELF_TRAINING, Choice, choose
from lightning_da.methods.base import Method

LEARNERS: dict[str, type[Learner]] = {"blend": Blend}
"""The built-in learners, which checkpoints and ONNX can hold."""


class Auto(Method):
    """Chooses, without target labels, between no adaptation, aligning the columns, and self-training.

    Several sources are pooled. A table with text gets a linear learner of its own.

    Args:
        max_rows: From a larger source or target it fits on a seeded sample of about this many rows, which bounds
            its memory and its time to predict a row.
        adapt: ``False`` keeps to the candidate that sees no target row.
        learner: The classifier to adapt: ``blend``, of logistic regression and 1-NN, or any object with ``fit`` and
            ``predict_proba``. A model with such an object can be pickled, but not saved or exported.

    Attributes:
        choice: After fitting, ``no_adaptation``, ``alignment`` or ``self_training``.
        reasons: Why, in sentences.
    """

    scale: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(self, max_rows: int = 5000, adapt: bool = True, learner: Any = "blend") -> None:
        super().__init__()
        check_integer("max_rows", max_rows, at_least=10)
        check_flag("adapt", adapt)
        self.max_rows, self.adapt, self.learner = max_rows, adapt, learner
        self._new_learner()
        self.choice = NO_ADAPTATION
        self.reasons: list[str] = []

    def _new_learner(self) -> Learner:
        if not isinstance(self.learner, str):
            return Outside(self.learner)
        check_choice("learner", self.learner, LEARNERS)
        return LEARNERS[self.learner]()

    def check_storable(self) -> None:
        if not isinstance(self.learner, str):
            raise InputError(
                f"A checkpoint or ONNX file cannot hold this model's learner, {type(self.learner).__name__}. "
                "Pickle the model or its estimator, or use the built-in learner."
            )

    def build(self) -> None:
        for name in ("scale", "gain", "offset"):
            self.register_buffer(name, torch.zeros(0))
        self.classifier, self.labelled_rows = self._new_learner(), LabelledRows()
        if self._text_width:
            self.linear = Linear()

    @property
    def _text_width(self) -> int:
        """The number of features that come from text, if the built-in learner is to take them."""
        encoding = self.pipeline.encoding
        return encoding.text_width if encoding is not None and self.learner == "blend" else 0

    def solve(self, data: TrainingData) -> None:
        self.build()
        if self._text_width:
            self.choice, self.reasons, *_ = text.fit_text(
                self.linear, data, self._text_width, self.max_rows, self.adapt
            )
            self.to(self.device)
            return
        seed, reasons = self.schema.seed, []
        chosen = source_indices(data.source_labels, self.max_rows, seed)
        source = torch.cat([read_rows(*pair) for pair in zip(data.sources, chosen, strict=True)])
        labels = torch.cat([part[rows] for part, rows in zip(data.source_labels, chosen, strict=True)])
        if len(source) < sum(self.schema.source_sizes):
            reasons.append(f"It fitted on a sample of {len(source):,} source rows (model.max_rows).")
        mixed = self.pipeline.encoding is not None and not self.pipeline.encoding.only_numbers  # and so scaled already
        self.scale, why = (torch.ones_like(source[0]), []) if mixed else _column_scales(source)
        source, labels, self.scale = source.to(self.device), labels.to(self.device), self.scale.to(self.device)
        source, self.gain, self.offset = source * self.scale, torch.ones_like(self.scale), torch.zeros_like(self.scale)

        validation = self.classifier.fit(source, labels, seed)
        score = (validation.held_out.argmax(1) == labels).float().mean()
        reasons += [
            *why,
            f"The source's classifier is {self.classifier.describe()}, and scores {score:.1%} on held-out source rows.",
        ]
        choice = Choice(NO_ADAPTATION, ["Adaptation is switched off (model.adapt)."])
        if self.adapt:
            target = read_rows(data.target, sample_indices(len(data.target), self.max_rows, seed)).to(self.device)
            if len(target) < len(data.target):
                reasons.append(f"It adapted to a sample of {len(target):,} target rows (model.max_rows).")
            choice = choose(source, labels, target * self.scale, self.classifier, validation, seed, mixed)
        if choice.alignment is not None:
            self.gain, self.offset = choice.alignment.gain, choice.alignment.offset
        if choice.labelled_rows is not None:
            self.classifier, self.labelled_rows = self._new_learner(), choice.labelled_rows
        self.choice, self.reasons = choice.name, reasons + choice.reasons
        self.to(self.device, self.dtype)

    @property
    def _head(self) -> Learner | LabelledRows:
        return self.labelled_rows if self.choice == SELF_TRAINING else self.classifier

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        if self._text_width:
            return rows
        rows = rows.flatten(1) * self.scale
        return self._head.embed(rows * self.gain + self.offset if domain == TARGET else rows)

    def classify(self, features: Tensor, words: "Counts | None" = None) -> Tensor:
        if not self._text_width:
            return self._head.classify(features)
        if words is None and len(self.linear.idf):
            raise InputError("auto classifies a text by its words, which a tensor of rows lacks. Call model.predict.")
        return self.linear.logits(self.linear.inputs(Sample(features.cpu().numpy(), words))).to(features)

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        if chunk.words is None:
            return super().outputs(chunk, domain)
        return self.classify(self.features(chunk.rows, domain), chunk.words)

    def baseline(self) -> "Auto | None":
        return self.sibling(Auto)(self.max_rows, False, self.learner) if self.adapt else None

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"choice": self.choice, "reasons": self.reasons}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.choice, self.reasons = state["choice"], list(state["reasons"])


def _column_scales(source: Tensor) -> tuple[Tensor, list[str]]:
    """A factor for each column: 1, or its inverse deviation where the columns' scales call for that."""
    # Only the columns' relative scales count: no candidate depends on a unit that all of them share.
    if scaling_for([source.numpy()])[0] != ["standardize"]:
        return torch.ones_like(source[0]), []
    deviation = source.double().std(0, correction=0)
    scales = torch.where(source.amax(0) > source.amin(0), 1 / deviation, 1)
    return scales.to(source), ["Each column is scaled to a deviation of 1."]
