"""The scikit-learn face of any model."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from lightning_da.backbones.extraction import choose_device
from lightning_da.core.errors import InputError, check_choice, check_integer
from lightning_da.data.domain import Domain
from lightning_da.estimators.presets import Preset, instantiate, preset, preset_names
from lightning_da.inputs.contents import Request
from lightning_da.inputs.filling import fills_gaps
from lightning_da.inputs.scaling import scaling_for
from lightning_da.inputs.selection import select_rows
from lightning_da.methods.terms.matching import MetricLike
from lightning_da.training.fitting import fit_alone, needs_trainer
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.shell import Shell


class DomainAdaptationClassifier(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):
    """Learns from labelled source rows to classify the rows of a target domain.

    Args:
        model: A ``model=`` preset such as ``dwmd`` or ``dsf``, or a module, which is copied for each fit.
            By default ``auto``, as for ``data=files``.
        metric: Replaces the preset's metric: a ``metric=`` preset such as ``mmd``, or any ``metric(source, target)``.
        model_params: Replaces settings of the preset, as in ``{"lr": 0.01}``.
        preprocess: As for :class:`PairedDataModule`, or ``auto``, which scales columns whose scales call for it.
        batch_size: Rows a side, ``None`` for all, or ``auto`` for the preset's.
        balanced: Draw the source's classes equally often; by default as the preset does.
        max_steps: By default the model's own number.
        accelerator: ``cpu``, ``cuda`` or ``auto``, for fitting. The fitted model is kept on the CPU.
        random_state: Decides the initial weights, batches and dropout.
        missing: ``refuse``, or fill each gap with its column's ``median`` or ``mean`` in its own domain.

    Attributes:
        model_: The fitted module, which can be saved or exported.
        classes_: The classes, in the order of ``predict_proba``'s columns.
    """

    missing = "refuse"  # for estimators that were pickled without it
    __metadata_request__fit: ClassVar = {"X_target": True, "domains": True}

    def __init__(
        self,
        model: str | Shell | None = None,
        *,
        metric: str | MetricLike | None = None,
        model_params: Mapping[str, Any] | None = None,
        preprocess: str | list[str] | None = "auto",
        batch_size: int | str | None = "auto",
        balanced: bool | None = None,
        max_steps: int | None = None,
        accelerator: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
        missing: str = "refuse",
    ) -> None:
        self.model, self.metric, self.model_params = model, metric, model_params
        self.preprocess, self.batch_size, self.balanced = preprocess, batch_size, balanced
        self.max_steps, self.accelerator, self.random_state = max_steps, accelerator, random_state
        self.missing = missing

    def fit(self, X: Any, y: Any, X_target: Any = None, domains: Any = None) -> Self:
        """Fit on the source ``X`` and ``y``, adapting to ``X_target``.

        Args:
            X_target: The target's rows. Without them there is nothing to adapt to, and a warning says so.
            domains: For several sources, the name of the one that each row of ``X`` is from.
        """
        validate_data(self, X, y, skip_check_array=True)
        columns = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        rows, y = check_X_y(X if columns is None else Domain("X", X).rows, y, estimator=self, **self._array_rules())
        self.n_features_in_ = rows.shape[1]
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y has one class, {classes[0]}. A source needs at least two.")
        if X_target is None:
            warnings.warn("No X_target was given, so X stands in for it and nothing is adapted.", stacklevel=2)
        sources = _sources(rows, y, domains, columns)
        request = Request(allow_missing=fills_gaps("missing", self.missing), in_python=True)
        given = rows if X_target is None else self._checked(X_target, "X_target")
        target = Domain("target", select_rows(given, "X_target", columns, rows.shape[1:], request), columns=columns)

        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            model, defaults = self._new_model()
            data = PairedDataModule(
                sources,
                target=target,
                batch_size=defaults.batch_size if self.batch_size == "auto" else self.batch_size,  # type: ignore[arg-type]
                balanced=defaults.balanced if self.balanced is None else self.balanced,
                preprocess=scaling_for([s.rows for s in sources])[0] if self.preprocess == "auto" else self.preprocess,
                seed=int(seed),
                missing=self.missing,
            )
            self._train(model, data)
        self.model_, self.classes_ = model.cpu().eval(), classes
        self._n_features_out = model.transform(target.rows[:1]).shape[1]
        return self

    def _new_model(self) -> tuple[Shell, Preset]:
        """An unfitted model, and the preset whose data settings suit it."""
        if isinstance(self.model, Shell):
            if self.metric is not None or self.model_params:
                raise InputError("metric and model_params change a preset. With a module, pass them to the module.")
            name = type(self.model).__name__.removesuffix("Module").lower()
            return copy.deepcopy(self.model), preset(name if name in preset_names("model") else None)

        chosen = preset(self.model, self.metric if isinstance(self.metric, str) else None)
        if self.metric is not None and not chosen.takes_metric:
            raise InputError(
                f"metric would do nothing with model={self.model or 'auto'!r}. Leave it out, or choose dwmd."
            )
        own_metric = {} if self.metric is None or isinstance(self.metric, str) else {"metric": self.metric}
        return instantiate(chosen.model | copy.deepcopy(own_metric | dict(self.model_params or {})), "model"), chosen

    def _train(self, model: Shell, data: PairedDataModule) -> None:
        if self.max_steps is not None:
            check_integer("max_steps", self.max_steps)
        check_choice("accelerator", self.accelerator, ("cpu", "cuda", "gpu", "auto"))
        steps = self.max_steps or model.default_steps(data)
        if needs_trainer(model):
            fit_alone(model, data, steps, self.accelerator)
        else:
            model.to(choose_device(self.accelerator, "accelerator")).fit(data, steps)

    def _array_rules(self) -> dict[str, Any]:
        finite = "allow-nan" if self.missing != "refuse" else not hasattr(self, "feature_names_in_")
        return {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": finite}

    def _checked(self, X: Any, name: str) -> Any:
        """A DataFrame is left to the pipeline, which finds its columns by name. Arrays get scikit-learn's checks."""
        if hasattr(self, "feature_names_in_") and hasattr(X, "iloc") and hasattr(X, "columns"):
            return X
        try:
            return validate_data(self, X, reset=False, **self._array_rules())
        except ValueError as error:
            raise InputError(str(error) if name == "X" else f"In {name}: {error}") from None

    def predict_proba(self, X: Any, domain: str = "target") -> np.ndarray:
        """Class probabilities, which are not calibrated. ``domain`` is ``target``, ``source`` or a source's name."""
        check_is_fitted(self, "model_")
        return self.model_.predict(self._checked(X, "X"), domain).probabilities

    def predict(self, X: Any, domain: str = "target") -> np.ndarray:
        """The most probable classes."""
        best = self.predict_proba(X, domain).argmax(1)
        return self.classes_[best]

    def transform(self, X: Any, domain: str = "target") -> np.ndarray:
        """The adapted features."""
        check_is_fitted(self, "model_")
        return self.model_.transform(self._checked(X, "X"), domain)

    def fit_transform(self, X: Any, y: Any = None, X_target: Any = None, domains: Any = None) -> np.ndarray:
        """Fit, and give the adapted features of ``X``, each row with its own source's statistics."""
        self.fit(X, y, X_target, domains)
        rows = cast(np.ndarray, self.model_.pipeline.select(self._checked(X, "X"), "X"))
        names = np.full(len(rows), "source") if domains is None else np.asarray(domains).astype(str)
        features = np.empty((len(names), self._n_features_out), np.float32)
        for name in self.model_.schema.source_names:
            features[names == name] = self.model_.transform(rows[names == name], name)
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing != "refuse"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _sources(X: Any, y: np.ndarray, domains: Any, columns: list[str] | None) -> list[Domain]:
    if domains is None:
        return [Domain("source", X, y, columns=columns)]
    names = np.asarray(domains).astype(str)
    if names.shape != y.shape or "target" in names:
        raise InputError(f'domains must name a source, other than "target", for each of the {len(y)} rows of X.')
    return [Domain(name, X[names == name], y[names == name], columns=columns) for name in np.unique(names).tolist()]
