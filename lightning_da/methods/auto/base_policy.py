"""What the policies for classes and for values share: the adapters' names, repairs to columns, and the answers."""

import torch
from torch import Tensor

from lightning_da.core.schema import MEASUREMENT, POPULATION
from lightning_da.inputs.columns import listed
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import Conversion, distance, lost_share
from lightning_da.methods.auto.adapters.correction import Correction, widened
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.learners.base import Learner
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.labelled_rows import LabelledRows

NO_ADAPTATION = "no_adaptation"
ADAPTERS = (
    DROPPED_COLUMNS := "dropped_columns",
    IMPORTANCE_WEIGHTS := "importance_weights",
    ALIGNMENT := "alignment",
    INVARIANT_PLS := "invariant_pls",
    CLASS_SHARES := "class_shares",
    SELF_TRAINING := "self_training",
    CLASS_NAMES := "class_names",
    ANSWERS := "answers",
)
"""From the least change to the greatest."""


class BasePolicy:
    """Fits a learner to a problem, and gives it each adapter that earns its place. The attributes are the result.

    Args:
        shift: What the user says has moved.
    """

    classifier: Learner

    def __init__(self, problem: Problem, shift: str) -> None:
        self.problem, self.shift = problem, shift
        self.calibration, self.labelled_rows = Calibration().to(problem.scale), LabelledRows()
        self.gain, self.offset = torch.ones_like(problem.scale), torch.zeros_like(problem.scale)
        self.other: Tensor = problem.scale.new_zeros(0, 2, len(problem.scale))
        """The gain and offset that lead to each reading of the shift which was not chosen: one, or none."""
        self.correction: Correction | None = None
        self.used: set[str] = set()
        self.reasons: list[str] = []
        self.warnings: list[str] = []
        self._aligned = False

    def run(self) -> None:
        raise NotImplementedError

    def _can_adapt(self) -> bool:
        if not self.problem.adapts:
            self.reasons.append("Adaptation is switched off (model.adapt).")
        elif len(self.problem.target) < limits.FEWEST_ROWS or self._source_is_tiny():
            self.reasons.append("There are too few rows to measure a shift.")
        else:
            return True
        return False

    def _source_is_tiny(self) -> bool:
        return len(self.problem.source) < limits.FEWEST_ROWS

    def _offer(self, gain: Tensor, offset: Tensor) -> None:
        if (gain != 1).any() or offset.any():
            kept = self.problem.scale != 0
            self.other = torch.stack([gain * kept, offset * kept])[None]

    def _candidates(self, rows: Tensor) -> Tensor:
        """The classifier's outputs for each reading of the shift, the chosen one first."""
        views = [rows, *(rows * gain + offset for gain, offset in self.other)]
        outputs = [self.calibration(self.classifier.classify(self.classifier.embed(view))) for view in views]
        return widened(torch.stack(outputs), self.problem.data.schema.n_classes)

    def _corrected(self, noise: Tensor | None = None) -> Correction:
        problem = self.problem
        assert problem.answered is not None
        rows, labels = problem.target[problem.answered.rows], problem.answered.labels
        return Correction().fit(self._candidates(rows), rows, labels, problem.target, problem.is_table, noise)

    def _keep(self, correction: Correction) -> None:
        self.correction = correction
        self.used.add(ANSWERS)
        reason = f"The answers put {1 - correction.unchanged:.0%} of the weight on changing the model"
        opposite = "without" if self._aligned else "with"
        self.reasons.append(
            reason + f", and {correction.share_of(1):.0%} on the one {opposite} alignment" * len(self.other) + "."
        )

    def _warn_of_choice(self, share: float) -> None:
        """``share`` of the predictions hang on a choice that no unlabelled rows can settle."""
        if share >= limits.MATTERS:
            size = len(self.problem.data.target)
            taken, opposite = (MEASUREMENT, POPULATION) if self._aligned else (POPULATION, MEASUREMENT)
            self.warnings.append(
                f"Unlabelled rows cannot tell whether the instrument moved or the population did. This run assumes "
                f"data.shift={taken}. With data.shift={opposite}, about {round(share * size):,} of the {size:,} "
                "predictions would change. Set the one that you know to be true, or answer to_label.csv."
            )

    def _move(self, gain: Tensor, offset: Tensor) -> None:
        self.problem.target = self.problem.target * gain + offset
        self.gain, self.offset = self.gain * gain, self.offset * gain + offset
        self.used.add(ALIGNMENT)

    def _repair_columns(self) -> None:
        """Drop the columns that went dead, and convert the few that kept their shape in another unit."""
        problem = self.problem
        dead = [
            column
            for column in problem.columns
            if max(problem.gaps[column.span.start].item(), lost_share(problem.source, problem.target, column))
            >= limits.LOST
        ]
        if 0 < len(dead) < len(problem.columns):
            problem.drop(dead)
            self.used.add(DROPPED_COLUMNS)
            self.reasons.append(
                f"{listed([column.name for column in dead])}: left out, as in nearly all of the target "
                "the value is missing, stuck or unknown to the source."
            )
        distances = [distance(problem.source, problem.target, column) for column in problem.columns]
        many = sum(each > limits.STAYED for each in distances) > max(1, limits.FEW_COLUMNS * len(distances))
        if many or self.shift == POPULATION or len(distances) < 1 / limits.FEW_COLUMNS:
            return
        noise = 2 * (1 / len(problem.source) + 1 / len(problem.target)) ** 0.5
        for column, moved in zip(problem.columns, distances, strict=True):
            if column.levels is not None or moved <= limits.MOVED:
                continue
            found = Conversion.of(problem.source[:, column.span.start], problem.target[:, column.span.start])
            if found is None or found.misfit > max(noise, 0.05):
                continue
            if max(found.gain, 1 / found.gain) > limits.OTHER_UNIT or found.gap > limits.OTHER_ZERO:
                gain, offset = torch.ones_like(self.gain), torch.zeros_like(self.gain)
                gain[column.span], offset[column.span] = found.gain, found.offset
                self._move(gain, offset)
                self.reasons.append(
                    f'"{column.name}" has the source\'s shape in another unit or from another zero, so it is converted.'
                )


def evenly(length: int, at_most: int = 2000) -> slice:
    return slice(None, None, -(-length // at_most))
