"""What a fitted ``auto`` is: a map of the columns, one predictor, and maps of that predictor's outputs."""

import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lightning_da.core.schema import TARGET
from lightning_da.inputs.encoding.words import Counts
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.corrections import Corrections
from lightning_da.methods.auto.learners.base import Learner
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.self_training.labelled_rows import LabelledRows

_UNSEEN_LOGIT = -7.0


class Stages(nn.Module):
    """Leads from rows that have passed the pipeline to class logits, or to standardised values.

    Args:
        scale: Multiplies the columns of every domain; 0 leaves a column out. Empty, it leaves the rows as they are.

    Attributes:
        gain: This and ``offset`` then move the target's columns to where the source's lie.
        other: The gain and offset that lead from there to the reading of the shift that was not chosen, of shape
            (0 or 1, 2, features). The answers may give it weight.
        corrections: What the answers taught. They change only the target's outputs.
    """

    scale: Tensor
    gain: Tensor
    offset: Tensor
    other: Tensor

    def __init__(self, predictor: Learner | LabelledRows | Linear, scale: Tensor) -> None:
        super().__init__()
        self.predictor, self.calibration, self.corrections = predictor, Calibration().to(scale), Corrections()
        self.register_buffer("scale", scale)
        self.register_buffer("gain", torch.ones_like(scale))
        self.register_buffer("offset", torch.zeros_like(scale))
        self.register_buffer("other", scale.new_zeros(0))

    def replace(self, **changes: nn.Module | Tensor) -> Self:
        """A copy with other parts, which shares the rest."""
        new = copy.copy(self)
        new._modules, new._buffers = dict(self._modules), dict(self._buffers)
        for name, part in changes.items():
            setattr(new, name, part)
        return new

    def predicting_with(self, predictor: LabelledRows, calibration: Calibration) -> Self:
        """A copy that keeps only the columns' map."""
        nothing = self.scale.new_zeros(0)
        return self.replace(predictor=predictor, calibration=calibration, corrections=Corrections(), other=nothing)

    def aligned(self, rows: Tensor, domain: int = TARGET) -> Tensor:
        """The rows as the predictor takes them, of shape (n, features)."""
        if len(self.scale) == 0:
            return rows
        rows = rows.flatten(1) * self.scale
        return rows * self.gain + self.offset if domain == TARGET else rows

    def embed(self, rows: Tensor, domain: int = TARGET) -> Tensor:
        """The adapted features: the predictor's own, or the aligned rows where corrections need those."""
        rows = self.aligned(rows, domain)
        return rows if self.corrections else self.predictor.embed(rows)

    def outputs(self, features: Tensor, width: int, domain: int = TARGET, words: "Counts | None" = None) -> Tensor:
        """The outputs for what ``embed`` gave. ``width`` counts the classes, with those that only answers have."""
        if not self.corrections:
            return widened(self._calibrated(features, words), width)
        if domain != TARGET:
            return self.readings(features, width, words)[0]
        outputs = self.readings(features, width, words)
        for correction in self.corrections:
            outputs = widened(correction(outputs, features)[None], width)
        return outputs[0]

    def readings(self, aligned: Tensor, width: int, words: "Counts | None" = None) -> Tensor:
        """The uncorrected outputs under each reading of the shift, the chosen first, of shape (readings, n, width)."""
        views = [aligned, *(aligned * gain + offset for gain, offset in self.other)]
        return widened(torch.stack([self._calibrated(self.predictor.embed(view), words) for view in views]), width)

    def _calibrated(self, features: Tensor, words: "Counts | None") -> Tensor:
        if isinstance(self.predictor, Linear):
            return self.calibration(self.predictor.classify(features, words))
        return self.calibration(self.predictor.classify(features))


def widened(logits: Tensor, n_classes: int) -> Tensor:
    """With the classes that only the answers have, as unlikely."""
    missing = n_classes - logits.shape[-1]
    return pad(logits.log_softmax(-1), (0, missing), value=_UNSEEN_LOGIT) if missing > 0 else logits
