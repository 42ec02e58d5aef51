"""What ``auto`` asks of a learner, and any scikit-learn classifier as one."""

import copy
import inspect
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.neighbours import NeighbourBank

_LEAST_PROBABILITY = 1e-12


class CrossValidation(NamedTuple):
    held_out: Tensor
    """Each source row's class probabilities or value, from a model that did not see it."""
    halves: list["Learner"]
    """For classes, the classifiers that were fitted on each half of the source."""
    members: Tensor = torch.zeros(0)
    """For values, the ``held_out`` of each of the ensemble's members."""

    def probabilities(self, rows: Tensor) -> Tensor:
        """Each row's class probabilities from one of the halves in turn, so that they compare with ``held_out``."""
        found = rows.new_empty(len(rows), self.held_out.shape[1])
        for index, half in enumerate(self.halves[: len(rows)]):
            found[index :: len(self.halves)] = half(rows[index :: len(self.halves)])
        return found


class Learner(nn.Module):
    """A classifier that is fitted on the source alone. A subclass supplies ``learn`` and ``probabilities``.

    One that keeps what it learns in buffers, and predicts with torch, goes into checkpoints and ONNX.
    """

    takes_all_rows = False
    """Whether ``fit`` is to get the whole of a source that is larger than ``max_rows``."""

    def __init__(self) -> None:
        super().__init__()
        self.bank = NeighbourBank()

    def learn(self, rows: Tensor, labels: Tensor, seed: int) -> None:
        """``labels`` are class indices, and every class occurs. For row weights, add a parameter ``weights``."""
        raise NotImplementedError

    def probabilities(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def describe(self) -> str:
        """Completes "The source's classifier is"."""
        return type(self).__name__

    def embed(self, rows: Tensor) -> Tensor:
        return rows

    def cross_validate(self, source: Labelled, seed: int, criterion: str) -> CrossValidation:
        """Fit a copy on each half of the source, and predict the other half. A learner may tune itself here."""
        halves, held_out = [], source.rows.new_zeros(len(source.rows), int(source.labels.max()) + 1)
        for known, held in source.folds(2, seed):
            halves.append(half := copy.deepcopy(self))
            half.fit(source.part(known), seed, is_fold=True)
            held_out[held] = half(source.rows[held])
        return CrossValidation(held_out, halves)

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        """Learn from ``source``. The fit for a fold is only judged by, so it may be rougher."""
        if source.weights is None:
            self.learn(source.rows, source.labels, seed)
        elif "weights" in inspect.signature(self.learn).parameters:
            self.learn(source.rows, source.labels, seed, weights=source.weights)  # type: ignore[call-arg]
        else:
            raise cannot_weigh(self)

    def forward(self, rows: Tensor) -> Tensor:
        """The class probabilities of rows."""
        return self.probabilities(self.embed(rows))

    def classify(self, features: Tensor) -> Tensor:
        return self.probabilities(features).clamp(min=_LEAST_PROBABILITY).log()


class Outside(Learner):
    """Any object with ``fit(X, y)`` and ``predict_proba(X)``. It is copied for each fit, and seeded if it is not."""

    n_classes = 0

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "predict_proba")):
            raise InputError(
                f"A learner needs fit and predict_proba, as RandomForestClassifier() has; got {estimator!r}."
            )
        self.estimator = estimator

    def fit(self, source: Labelled, seed: int, is_fold: bool = False) -> None:
        self.estimator, self.n_classes = fitted_clone(self.estimator, source, seed), int(source.labels.max()) + 1

    def probabilities(self, features: Tensor) -> Tensor:
        if len(features) == 0:  # a rank's share may be empty, which scikit-learn refuses
            return features.new_zeros(0, self.n_classes or len(self.bank.class_sizes))
        return features.new_tensor(self.estimator.predict_proba(features.cpu().numpy()))

    def describe(self) -> str:
        return type(self.estimator).__name__


def fitted_clone(estimator: Any, source: Labelled, seed: int) -> Any:
    """A copy of a scikit-learn estimator, seeded if it is not, and fitted on ``source``."""
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    own = clone(estimator, safe=False)
    last = own[-1] if isinstance(own, Pipeline) else own
    if last is (estimator[-1] if isinstance(own, Pipeline) else estimator):
        raise InputError(
            "The learner is frozen, but auto must fit it, on rescaled columns and on folds of the source. "
            "To judge a model that you have fitted, use lightning_da.assess(model, source, target). "
            "To have auto fit it anew, pass the estimator itself, without FrozenEstimator."
        )
    for name, value in getattr(own, "get_params", dict)().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            own.set_params(**{name: seed})
    weights = {}
    if source.weights is not None:
        if not has_fit_parameter(last, "sample_weight"):
            raise cannot_weigh(last)
        weights["sample_weight" if last is own else f"{own.steps[-1][0]}__sample_weight"] = source.weights.cpu().numpy()
    own.fit(source.rows.cpu().numpy(), source.labels.cpu().numpy(), **weights)
    return own


def cannot_weigh(learner: object) -> InputError:
    return InputError(
        f"The learner {type(learner).__name__} takes no row weights. Leave data.weights out, or use another learner."
    )
