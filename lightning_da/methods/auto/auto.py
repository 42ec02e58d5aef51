"""One setting for all data."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.core.schema import SHIFT_KEY, SHIFTS, TARGET, UNKNOWN, Schema
from lightning_da.data.answers import LeftOut
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.words import Counts
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import ACCURACY, CRITERIA
from lightning_da.methods.auto.fitting.classes import LEARNERS as LEARNERS
from lightning_da.methods.auto.learners.base import Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.linear import Linear
from lightning_da.methods.auto.learners.nearest_name import NearestName
from lightning_da.methods.auto.learners.views import ViewVote
from lightning_da.methods.auto.problem import BEST, Problem
from lightning_da.methods.auto.solving import solve, solve_without_source
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.auto.values.learner import MEMBERS, ValueEnsemble
from lightning_da.methods.base import Method
from lightning_da.methods.chunks import evaluating
from lightning_da.methods.heads.base import Inference
from lightning_da.methods.heads.interval import Interval
from lightning_da.methods.self_training.labelled_rows import LabelledRows
from lightning_da.methods.self_training.teacher import FEWEST_ROWS

NO_ADAPTATION = "no_adaptation"
_PREDICTORS: dict[str, type[Learner | LabelledRows | Linear]] = {
    "values": ValueEnsemble,
    "words": Linear,
    "names": NearestName,
    "views": ViewVote,
    "labelled_rows": LabelledRows,
}
"""Beside the ``LEARNERS``, by the names that checkpoints give them."""


class Auto(Method):
    """Fits the best classifier that the source allows, and adapts it as far as the unlabelled target gives evidence.

    Several sources are pooled. With three or more, trials among them choose the adapters.
    Text and wide sparse rows get a linear learner of their own, and the views of a series vote.

    Args:
        max_rows: From a larger source or target, a seeded sample of about this many rows is all that the choices,
            1-NN and self-training see. Trees and their regression learn from the whole source.
        adapt: ``False`` keeps to the classifier that sees no target row.
        learner: The classifier to adapt: ``auto``; ``blend``, of logistic regression and 1-NN; ``ensemble``, of
            logistic regression and trees; or any object with ``fit`` and ``predict_proba``. A model with such an
            object can be pickled, but not saved or exported. For values: ``auto``, ``ridge``, ``pls``, ``trees``, or
            any regressor.
        choose_by: ``accuracy``, or for rare classes ``balanced_accuracy`` or ``auc``.
        shift: What has moved: ``measurement``, ``population`` or ``unknown``. By default what the data says.
        unknown: A row may be predicted as ``unknown``.
        class_names: With an image-text backbone, let the classes' names vote, as far as they prove right on the source.

    Attributes:
        adapters: After fitting, those that were used, in order.
        choice: The last of them, or ``no_adaptation``.
        reasons: Why, in sentences.
        why: The decisive reason, as a clause.
        dropped_columns: The names of the columns that went dead in the target, and are left out.
        warnings: What the user should settle.
        left_out: With answers, the predictions for their rows without any of them, and without each one's own.

    Examples:
        >>> from lightning_da import AutoModule, PairedDataModule
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> data = PairedDataModule(X[::2], y[::2], target=X[1::2])
        >>> model = AutoModule().fit(data)
        >>> model.predict(X[[1, 145]]).labels.tolist()
        [0, 2]
    """

    # For models that were pickled without these.
    left_out: LeftOut | None = None
    why = ""
    dropped_columns: Sequence[str] = ()

    regresses = takes_answers = takes_names = takes_weights = source_free = True

    def __init__(
        self,
        max_rows: int = 5000,
        adapt: bool = True,
        learner: Any = BEST,
        choose_by: str = ACCURACY,
        shift: str | None = None,
        unknown: bool = False,
        class_names: bool = False,
    ) -> None:
        super().__init__()
        check_integer("max_rows", max_rows, at_least=10)
        check_flag("adapt", adapt)
        check_choice("choose_by", choose_by, CRITERIA)
        if shift is not None:
            check_choice("shift", shift, SHIFTS)
        if isinstance(learner, str):
            check_choice("learner", learner, [*MEMBERS, *LEARNERS])
        elif not _is_regressor(learner):
            Outside(learner)
        self.max_rows, self.adapt, self.learner, self.choose_by, self.shift = max_rows, adapt, learner, choose_by, shift
        check_flag("unknown", unknown)
        check_flag("class_names", class_names)
        self.unknown, self.class_names = unknown, class_names
        self.adapters: list[str] = []
        self.reasons: list[str] = []
        self.warnings: list[str] = []

    @property
    def choice(self) -> str:
        return self.adapters[-1] if self.adapters else NO_ADAPTATION

    def summary(self) -> dict[str, Any]:
        """What was chosen and why, as plain data."""
        return {"choice": self.choice, "adapters": self.adapters, "reasons": self.reasons, "why": self.why}

    def check_storable(self) -> None:
        if not isinstance(self.learner, str):
            raise InputError(
                f"A checkpoint or ONNX file cannot hold this model's learner, {type(self.learner).__name__}. "
                "Pickle the model or its estimator, or use the built-in learner."
            )

    def check_task(self, schema: Schema) -> None:
        super().check_task(schema)
        named = isinstance(self.learner, str)
        for_values = self.learner in MEMBERS if named else _is_regressor(self.learner)
        if self.learner != BEST and for_values != schema.is_regression:
            kind, names = ("values", MEMBERS) if schema.is_regression else ("classes", [BEST, *LEARNERS])
            raise InputError(f"The learner {self.learner} does not predict {kind}. Choose from {', '.join(names)}.")
        if schema.is_regression and self.choose_by != ACCURACY:
            raise InputError("choose_by is for classes. For a regression, leave it out.")

    def build(self) -> None:
        self.stages = Stages(Blend(), torch.zeros(0))

    def solve(self, data: TrainingData) -> None:
        self.adapters, self.dropped_columns = [], []
        self._adopt(solve(self._problem(data)))

    def fit_heads(self, data: TrainingData) -> None:
        """All but the interval, which ``solve`` has fitted to held-out errors."""
        with evaluating(self):
            for head in self.heads.each():
                if not isinstance(head, Interval):
                    head.fit(self, data)

    @torch.no_grad()
    def adapt_source_free(self, data: TrainingData) -> list[str]:
        assert self.records is not None
        summary, last = self.records.source, self.records.target
        has_moved = last.size < FEWEST_ROWS or bool(last.moved(data.target.rows, data.pipeline))
        problem = dataclasses.replace(self._problem(data), adapt=True, summary=summary, has_moved=has_moved)
        self._adopt(solve_without_source(problem, self.stages, getattr(self.heads, "interval", None)))
        return self.reasons

    def _problem(self, data: TrainingData) -> Problem:
        shift = self.shift or data.schema.origin.get(SHIFT_KEY, UNKNOWN)
        return Problem(
            data, self.device, self.max_rows, self.adapt, self.learner, self.choose_by, shift, self.class_names
        )

    def _adopt(self, chosen: Candidate) -> None:
        self.stages = copy.deepcopy(chosen.stages)  # the candidate may serve the next round of answers too
        if chosen.interval is not None:
            self.heads["interval"] = copy.deepcopy(chosen.interval)
        self.adapters = [*(name for name in self.adapters if name not in chosen.adapters), *chosen.adapters]
        self.reasons, self.warnings = [each.sentence for each in chosen.evidence], list(chosen.warnings)
        self.why = f"{len(chosen.left_out.rows):,} rows are answered" if chosen.left_out else chosen.why
        self.dropped_columns = [*self.dropped_columns, *chosen.dropped_columns]
        self.left_out = None if self.unknown else chosen.left_out  # which would count only the known rows
        self.to(self.device, self.dtype)

    def aligned(self, rows: Tensor, domain: int) -> Tensor:
        """Rows that have passed the pipeline, with their columns scaled and, for the target, moved."""
        return self.stages.aligned(rows, domain)

    def corrected_columns(self, rows: Tensor, domain: int) -> Tensor:
        return self.aligned(rows, domain) / self.stages.scale if len(self.stages.scale) else rows  # 0 / 0 if dropped

    def take_labelled_rows(self, rows: LabelledRows, calibration: Calibration) -> None:
        """Predict from ``rows``, in place of every stage after the columns' map."""
        self.stages = self.stages.predicting_with(rows, calibration)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return self.stages.embed(rows, domain)

    def classify(self, features: Tensor, words: "Counts | None" = None) -> Tensor:
        return self.classify_in(features, TARGET, words)

    def classify_in(self, features: Tensor, domain: int, words: "Counts | None" = None) -> Tensor:
        return self.stages.outputs(features, self.schema.outcome.width, domain, words)

    def infer(self, rows: Tensor, domain: int, words: "Counts | None" = None) -> Inference:
        features = self.embed(rows, domain)
        return Inference(rows, features, self.classify_in(features, domain, words))

    def baseline(self) -> "Auto | None":
        return (
            self.sibling(Auto)(self.max_rows, False, self.learner, self.choose_by, unknown=self.unknown)
            if self.adapt
            else None
        )

    def get_extra_state(self) -> dict[str, Any]:
        kinds = {kind: name for name, kind in (LEARNERS | _PREDICTORS).items()}
        own = {
            "predictor": kinds.get(type(self.stages.predictor)),
            "adapters": self.adapters,
            "reasons": self.reasons,
            "warnings": self.warnings,
            "why": self.why,
            "dropped_columns": list(self.dropped_columns),
            "left_out": self.left_out and [torch.tensor(part) for part in self.left_out],
        }
        return super().get_extra_state() | own

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self.adapters, self.reasons, self.warnings = (list(state[key]) for key in ("adapters", "reasons", "warnings"))
        self.why, self.dropped_columns = state.get("why", ""), state.get("dropped_columns", [])
        self.left_out = LeftOut(*(part.cpu().numpy() for part in saved)) if (saved := state.get("left_out")) else None

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        extra = state_dict.get(f"{prefix}_extra_state", {})
        if self._schema is None:
            self._build_saved(extra)
        if (kind := (LEARNERS | _PREDICTORS).get(extra.get("predictor"))) is not None:
            self.stages.predictor = kind().to(self.device, self.dtype)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def _is_regressor(learner: Any) -> bool:
    from sklearn.base import is_regressor

    return not isinstance(learner, type) and hasattr(learner, "__sklearn_tags__") and is_regressor(learner)
