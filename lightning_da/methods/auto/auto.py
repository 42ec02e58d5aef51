"""One setting for all data."""

from typing import Any

import torch
from torch import Tensor

from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.core.schema import SHIFT_KEY, SHIFTS, TARGET, UNKNOWN, Schema
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk
from lightning_da.inputs.encoding.words import Counts
from lightning_da.methods.auto import text
from lightning_da.methods.auto.adapters.correction import Corrections, widened
from lightning_da.methods.auto.base_policy import ADAPTERS, ANSWERS, NO_ADAPTATION, SELF_TRAINING, BasePolicy
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import ACCURACY, CRITERIA
from lightning_da.methods.auto.learners.base import CrossValidation, Learner, Outside
from lightning_da.methods.auto.learners.blend import Blend
from lightning_da.methods.auto.learners.ensemble import Ensemble, best_learner
from lightning_da.methods.auto.learners.linear import Linear, Sample
from lightning_da.methods.auto.learners.nearest_name import NearestName
from lightning_da.methods.auto.names_policy import NamesPolicy
from lightning_da.methods.auto.policy import Policy
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.source_free import Following
from lightning_da.methods.auto.values.learner import MEMBERS, OutsideValues, ValueEnsemble
from lightning_da.methods.auto.values.policy import ValuePolicy
from lightning_da.methods.base import Method
from lightning_da.methods.companions.spread import Spread
from lightning_da.methods.self_training.labelled_rows import LabelledRows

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
            but not saved or exported. For values: ``auto``, ``ridge``, ``pls``, ``trees``, or any regressor.
        choose_by: ``accuracy``, or for rare classes ``balanced_accuracy`` or ``auc``.
        shift: What has moved: ``measurement``, ``population`` or ``unknown``. By default what the data says.
        unknown: A row may be predicted as ``unknown``.
        class_names: With an image-text backbone, let the classes' names vote, as far as they prove right on the source.

    Attributes:
        adapters: After fitting, those that were used, from the least change to the greatest.
        choice: The last of them, or ``no_adaptation``.
        reasons: Why, in sentences.
        warnings: What the user should settle.
    """

    regresses = takes_answers = takes_names = follows = True
    scale: Tensor
    gain: Tensor
    offset: Tensor
    other: Tensor
    """Leads from the aligned rows to another reading of the shift, if the answers give that any weight."""

    def __init__(
        self,
        max_rows: int = 5000,
        adapt: bool = True,
        learner: Any = _BEST,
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
        self.unknown, self.class_names, self._learned = unknown, class_names, "blend"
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

    def check_task(self, schema: Schema) -> None:
        super().check_task(schema)
        named = isinstance(self.learner, str)
        for_values = self.learner in MEMBERS if named else _is_regressor(self.learner)
        if self.learner != _BEST and for_values != schema.is_regression:
            kind, names = ("values", MEMBERS) if schema.is_regression else ("classes", [_BEST, *LEARNERS])
            raise InputError(f"The learner {self.learner} does not predict {kind}. Choose from {', '.join(names)}.")
        if schema.is_regression and self.choose_by != ACCURACY:
            raise InputError("choose_by is for classes. For a regression, leave it out.")

    def build(self) -> None:
        for name in ("scale", "gain", "offset", "other"):
            self.register_buffer(name, torch.zeros(0))
        kind = ValueEnsemble if self.schema.is_regression else LEARNERS.get(self._learned, Blend)
        self.classifier: Learner = NearestName() if self.schema.from_names else kind()
        self.labelled_rows, self.calibration, self.corrections = LabelledRows(), Calibration(), Corrections()
        self.linear = Linear() if self._learned == _WORDS else None

    def solve(self, data: TrainingData) -> None:
        is_text = self.learner == _BEST and not data.schema.is_regression and text.takes(data)
        self._learned = _WORDS if is_text else "blend"
        self.build()
        if self.linear is not None:
            used, self.reasons = text.fit(
                self.linear, self.calibration, data, self.max_rows, self.adapt, self.choose_by
            )
            self.adapters, self.warnings = [SELF_TRAINING] * used + [ANSWERS] * bool(data.answers), []
            self.to(self.device)
            return
        problem = Problem.read(data, self.max_rows, self.adapt, self.device)
        policy = self._policy(problem, self.shift or data.schema.origin.get(SHIFT_KEY, UNKNOWN))
        policy.run()
        self.scale, self.gain, self.offset = policy.problem.scale, policy.gain, policy.offset
        self.labelled_rows, self.calibration = policy.labelled_rows, policy.calibration
        self.adapters = [name for name in ADAPTERS if name in policy.used]
        self.reasons, self.warnings = [policy.reasons[0], *problem.notes, *policy.reasons[1:]], policy.warnings
        if policy.correction is not None:
            self.corrections.append(policy.correction)
            self.other = policy.other if policy.correction.share_of(1) else self.other
        if SELF_TRAINING not in self.adapters:
            self.classifier = policy.classifier
            self._learned = next((name for name, kind in LEARNERS.items() if type(self.classifier) is kind), "blend")
        self.to(self.device, self.dtype)

    def fit_intervals(self, data: TrainingData) -> None:
        """The policy has, from held-out errors."""

    def follow(self, data: TrainingData) -> list[str]:
        with torch.no_grad():
            self.reasons, self.warnings = Following(self, data).run(), []
        return self.reasons

    def take_labelled_rows(self, rows: LabelledRows, calibration: Calibration) -> None:
        """In place of all that came after the alignment."""
        self._learned, self.classifier, self.other = "blend", Blend().to(self.scale), self.scale.new_zeros(0)
        self.labelled_rows, self.calibration, self.corrections = rows, calibration, Corrections()

    def _policy(self, problem: Problem, shift: str) -> BasePolicy:
        named = isinstance(self.learner, str)
        if self.schema.from_names:
            return NamesPolicy(problem, shift)
        if isinstance(self.doubt, Spread):
            return ValuePolicy(problem, (ValueEnsemble if named else OutsideValues)(self.learner), shift, self.doubt)
        return Policy(problem, self._learn, shift, self.choose_by, named, self.class_names)

    def _learn(self, problem: Problem) -> tuple[Learner, CrossValidation]:
        given = problem.source, problem.labels, problem.seed, self.choose_by
        if self.learner == _BEST:
            return best_learner(*given, problem.is_table, problem.has_categories)
        learner = LEARNERS[self.learner]() if isinstance(self.learner, str) else Outside(self.learner)
        return learner, learner.fit(*given)

    @property
    def _head(self) -> Learner | LabelledRows:
        return self.labelled_rows if SELF_TRAINING in self.adapters else self.classifier

    def aligned(self, rows: Tensor, domain: int) -> Tensor:
        rows = rows.flatten(1) * self.scale
        return rows * self.gain + self.offset if domain == TARGET else rows

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        if self.linear is not None:
            return rows
        return self.aligned(rows, domain) if self.corrections else self._head.embed(self.aligned(rows, domain))

    def classify(self, features: Tensor, words: "Counts | None" = None) -> Tensor:
        return self.classify_in(features, TARGET, words)

    def classify_in(self, features: Tensor, domain: int, words: "Counts | None" = None) -> Tensor:
        """The answers correct only the target's rows."""
        views = [features, *(features * gain + offset for gain, offset in self.other)]
        found = [
            self.calibration(self._uncorrected(view, words)) for view in (views if domain == TARGET else views[:1])
        ]
        outputs = widened(torch.stack(found), self.schema.n_classes)
        for correction in self.corrections if domain == TARGET else ():
            outputs = widened(correction(outputs, features)[None], self.schema.n_classes)
        return outputs[0]

    def _uncorrected(self, features: Tensor, words: "Counts | None") -> Tensor:
        if self.linear is None:
            return self._head.classify(self._head.embed(features) if self.corrections else features)
        if not text.has_text(self.pipeline):
            return self.linear.counted(features)
        if words is None and len(self.linear.idf):
            raise InputError("auto classifies a text by its words, which a tensor of rows lacks. Call model.predict.")
        return self.linear.logits(self.linear.inputs(Sample(features.cpu().numpy(), words))).to(features)

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        return self.classify_in(self.features(chunk.rows, domain), self.schema.domain_index(domain), chunk.words)

    def baseline(self) -> "Auto | None":
        return (
            self.sibling(Auto)(self.max_rows, False, self.learner, self.choose_by, unknown=self.unknown)
            if self.adapt
            else None
        )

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


def _is_regressor(learner: Any) -> bool:
    from sklearn.base import is_regressor

    return not isinstance(learner, type) and hasattr(learner, "__sklearn_tags__") and is_regressor(learner)
