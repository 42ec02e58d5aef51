"""One setting for all data."""

from typing import Any

import torch
from torch import Tensor

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.core.schema import SHIFT_KEY, SHIFTS, TARGET, UNKNOWN
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk
from lightning_da.inputs.encoding.words import Counts
from lightning_da.methods.auto import text
from lightning_da.methods.auto.adapters.labelled_rows import LabelledRows
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import ACCURACY, CRITERIA
from lightning_da.methods.auto.learners.base import CrossValidation, Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.ensemble import Ensemble, best_learner
from lightning_da.methods.auto.learners.linear import Linear, Sample
from lightning_da.methods.auto.policy import ADAPTERS, NO_ADAPTATION, SELF_TRAINING, Policy
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.base import Method

LEARNERS: dict[str, type[Learner]] = {"blend": Blend, "ensemble": Ensemble}
"""The built-in learners, which checkpoints and ONNX can hold."""
_BEST, _WORDS = "auto", "words"


class Auto(Method):
    """Fits the best classifier that the source allows, and adapts it as far as the unlabelled target gives evidence.

    Several sources are pooled. Text and wide sparse rows get a linear learner of their own.

    Args:
        max_rows: From a larger source or target, a seeded sample of about this many rows is all that the choices,
            1-NN and self-training see. Trees and their regression learn from the whole source.
        adapt: ``False`` keeps to the classifier that sees no target row.
        learner: The classifier to adapt: ``auto``; ``blend``, of logistic regression and 1-NN; ``ensemble``, which
            adds trees; or any object with ``fit`` and ``predict_proba``. A model with such an object can be pickled,
            but not saved or exported.
        choose_by: ``accuracy``, or for rare classes ``balanced_accuracy`` or ``auc``.
        shift: What has moved: ``measurement``, ``population`` or ``unknown``. By default what the data says.

    Attributes:
        adapters: After fitting, those that were used, from the least change to the greatest.
        choice: The last of them, or ``no_adaptation``.
        reasons: Why, in sentences.
        warnings: What the user should settle.
    """

    scale: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(
        self,
        max_rows: int = 5000,
        adapt: bool = True,
        learner: Any = _BEST,
        choose_by: str = ACCURACY,
        shift: str | None = None,
    ) -> None:
        super().__init__()
        check_integer("max_rows", max_rows, at_least=10)
        check_flag("adapt", adapt)
        check_choice("choose_by", choose_by, CRITERIA)
        if shift is not None:
            check_choice("shift", shift, SHIFTS)
        if isinstance(learner, str):
            check_choice("learner", learner, [_BEST, *LEARNERS])
        else:
            Outside(learner)
        self.max_rows, self.adapt, self.learner, self.choose_by, self.shift = max_rows, adapt, learner, choose_by, shift
        self._learned = "blend"
        self.adapters: list[str] = []
        self.reasons: list[str] = []
        self.warnings: list[str] = []

    @property
    def choice(self) -> str:
        return self.adapters[-1] if self.adapters else NO_ADAPTATION

    def summary(self) -> dict[str, Any]:
        """What was chosen and why, as plain data."""
        return {"choice": self.choice, "adapters": self.adapters, "reasons": self.reasons}

    def check_storable(self) -> None:
        if not isinstance(self.learner, str):
            raise InputError(
                f"A checkpoint or ONNX file cannot hold this model's learner, {type(self.learner).__name__}. "
                "Pickle the model or its estimator, or use the built-in learner."
            )

    def build(self) -> None:
        for name in ("scale", "gain", "offset"):
            self.register_buffer(name, torch.zeros(0))
        self.classifier: Learner = LEARNERS.get(self._learned, Blend)()
        self.labelled_rows, self.calibration = LabelledRows(), Calibration()
        self.linear = Linear() if self._learned == _WORDS else None

    def solve(self, data: TrainingData) -> None:
        self._learned = _WORDS if self.learner == _BEST and text.takes(data) else "blend"
        self.build()
        if self.linear is not None:
            used, self.reasons = text.fit(
                self.linear, self.calibration, data, self.max_rows, self.adapt, self.choose_by
            )
            self.adapters, self.warnings = [SELF_TRAINING] if used else [], []
            self.to(self.device)
            return
        problem = Problem.read(data, self.max_rows, self.adapt, self.device)
        shift = self.shift or data.schema.origin.get(SHIFT_KEY, UNKNOWN)
        policy = Policy(problem, self._learn, shift, self.choose_by, calibrates=isinstance(self.learner, str))
        policy.run()
        self.scale, self.gain, self.offset = policy.problem.scale, policy.gain, policy.offset
        self.labelled_rows, self.calibration = policy.labelled_rows, policy.calibration
        self.adapters = [name for name in ADAPTERS if name in policy.used]
        self.reasons, self.warnings = [policy.reasons[0], *problem.notes, *policy.reasons[1:]], policy.warnings
        if self.choice != SELF_TRAINING:
            self.classifier = policy.classifier
            self._learned = next((name for name, kind in LEARNERS.items() if type(self.classifier) is kind), "blend")
        self.to(self.device, self.dtype)

    def _learn(self, problem: Problem) -> tuple[Learner, CrossValidation]:
        given = problem.source, problem.labels, problem.seed, self.choose_by
        if self.learner == _BEST:
            return best_learner(*given, problem.is_table, problem.has_categories)
        learner = LEARNERS[self.learner]() if isinstance(self.learner, str) else Outside(self.learner)
        return learner, learner.fit(*given)

    @property
    def _head(self) -> Learner | LabelledRows:
        return self.labelled_rows if self.choice == SELF_TRAINING else self.classifier

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        if self.linear is not None:
            return rows
        rows = rows.flatten(1) * self.scale
        return self._head.embed(rows * self.gain + self.offset if domain == TARGET else rows)

    def classify(self, features: Tensor, words: "Counts | None" = None) -> Tensor:
        if self.linear is None:
            return self.calibration(self._head.classify(features))
        if not text.has_text(self.pipeline):
            return self.calibration(self.linear.counted(features))
        if words is None and len(self.linear.idf):
            raise InputError("auto classifies a text by its words, which a tensor of rows lacks. Call model.predict.")
        logits = self.linear.logits(self.linear.inputs(Sample(features.cpu().numpy(), words)))
        return self.calibration(logits.to(features))

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        if chunk.words is None:
            return super().outputs(chunk, domain)
        return self.classify(self.features(chunk.rows, domain), chunk.words)

    def baseline(self) -> "Auto | None":
        return self.sibling(Auto)(self.max_rows, False, self.learner, self.choose_by) if self.adapt else None

    def get_extra_state(self) -> dict[str, Any]:
        own = {"learned": self._learned, "adapters": self.adapters, "reasons": self.reasons, "warnings": self.warnings}
        return super().get_extra_state() | own

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.adapters, self.reasons, self.warnings = (list(state[key]) for key in ("adapters", "reasons", "warnings"))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        learned = state_dict.get(f"{prefix}_extra_state", {}).get("learned", self._learned)
        if learned != self._learned:
            self._learned = learned
            if self._schema is not None:
                self._build(self.schema)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
