"""The scikit-learn face of any model."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lightning_da.data.columns import ColumnIndex
from lightning_da.data.datamodule import PairedDataModule
from lightning_da.data.domain import Domain
from lightning_da.data.preprocessing import scaling_for
from lightning_da.errors import InputError, check_integer
from lightning_da.experiment.building import build
from lightning_da.experiment.presets import compose_for_files, preset_names
from lightning_da.experiment.quiet import quiet_lightning
from lightning_da.models.base import AdaptationModule
from lightning_da.models.matching import MetricLike

_ARRAYS: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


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

    Attributes:
        model_: The fitted module, which can be saved or exported.
        classes_: The classes, in the order of ``predict_proba``'s columns.
    """

    __metadata_request__fit: ClassVar = {"X_target": True, "domains": True}

    def __init__(
        self,
        model: str | AdaptationModule | None = None,
        *,
        metric: str | MetricLike | None = None,
        model_params: Mapping[str, Any] | None = None,
        preprocess: str | list[str] | None = "auto",
        batch_size: int | str | None = "auto",
        balanced: bool | None = None,
        max_steps: int | None = None,
        accelerator: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model, self.metric, self.model_params = model, metric, model_params
        self.preprocess, self.batch_size, self.balanced = preprocess, batch_size, balanced
        self.max_steps, self.accelerator, self.random_state = max_steps, accelerator, random_state

    def fit(self, X: Any, y: Any, X_target: Any = None, domains: Any = None) -> Self:
        """Fit on the source ``X`` and ``y``, adapting to ``X_target``.

        Args:
            X_target: The target's rows. Without them there is nothing to adapt to, and a warning says so.
            domains: For several sources, the name of the one that each row of ``X`` is from.
        """
        X, y = validate_data(self, X, y, **_ARRAYS)
        check_classification_targets(y)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y has one class, {classes[0]}. A source needs at least two.")
        if X_target is None:
            warnings.warn("No X_target was given, so X stands in for it and nothing is adapted.", stacklevel=2)
        columns = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        sources = _sources(X, y, domains, columns)
        target = Domain("target", X if X_target is None else self._checked(X_target, "X_target"), columns=columns)

        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            model, preset = self._new_model()
            data = PairedDataModule(
                sources,
                target=target,
                batch_size=preset["batch_size"] if self.batch_size == "auto" else self.batch_size,  # type: ignore[arg-type]
                balanced=preset["balanced"] if self.balanced is None else self.balanced,
                preprocess=scaling_for([s.rows for s in sources])[0] if self.preprocess == "auto" else self.preprocess,
                seed=int(seed),
            )
            self._train(model, data)
        self.model_, self.classes_ = model, classes
        self._n_features_out = model.transform(target.rows[:1]).shape[1]
        return self

    def _new_model(self) -> tuple[AdaptationModule, dict[str, Any]]:
        """An unfitted model, and its preset's data settings."""
        if isinstance(self.model, AdaptationModule):
            if self.metric is not None or self.model_params:
                raise InputError("metric and model_params change a preset. With a module, pass them to the module.")
            name = type(self.model).__name__.removesuffix("Module").lower()
            config = compose_for_files({"model": name} if name in preset_names("model") else {})
            return copy.deepcopy(self.model, memo={id(self.model._trainer): None}), config["data"]

        choices = {} if self.model is None else {"model": self.model}
        config = compose_for_files(choices | ({"metric": self.metric} if isinstance(self.metric, str) else {}))
        if self.metric is not None:
            if "metric" not in config["model"] or (self.model is not None and not _takes_metric(self.model)):
                name = self.model or "auto"
                raise InputError(f"metric would do nothing with model={name!r}. Leave it out, or choose dwmd.")
            if not isinstance(self.metric, str):
                config["model"]["metric"] = copy.deepcopy(self.metric)
        config["model"] |= self.model_params or {}
        return build(config, "model"), config["data"]

    def _train(self, model: AdaptationModule, data: PairedDataModule) -> None:
        if self.max_steps is not None:
            check_integer("max_steps", self.max_steps)
        data.steps_per_epoch = self.max_steps or model.default_steps(data)
        with quiet_lightning():
            Trainer(
                accelerator=self.accelerator,
                devices=1,
                max_steps=data.steps_per_epoch,
                plugins=[LightningEnvironment()],  # one process, even inside a SLURM job
                barebones=True,
            ).fit(model, data)
        model.trainer = None  # type: ignore[assignment]
        model.cpu().eval()

    def _checked(self, X: Any, name: str) -> Any:
        if hasattr(self, "feature_names_in_") and hasattr(X, "iloc") and hasattr(X, "columns"):
            wanted = self.feature_names_in_.tolist()
            positions = ColumnIndex([str(column) for column in X.columns], name).find_all(wanted, "the source")
            X = X.iloc[:, positions].set_axis(wanted, axis=1)
        try:
            return validate_data(self, X, reset=False, **_ARRAYS)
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
        rows = self._checked(X, "X")
        names = np.full(rows.shape[0], "source") if domains is None else np.asarray(domains).astype(str)
        features = np.empty((len(names), self._n_features_out), np.float32)
        for name in self.model_.schema.source_names:
            features[names == name] = self.model_.transform(rows[names == name], name)
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _takes_metric(model: str) -> bool:
    """Whether the preset's metric follows ``metric=``, which that of ``source_only`` does not."""
    config = compose_for_files({"model": model, "metric": "mmd"})
    return config["model"]["metric"] == config["metric"]


def _sources(X: Any, y: np.ndarray, domains: Any, columns: list[str] | None) -> list[Domain]:
    if domains is None:
        return [Domain("source", X, y, columns=columns)]
    names = np.asarray(domains).astype(str)
    if names.shape != y.shape or "target" in names:
        raise InputError(f'domains must name a source, other than "target", for each of the {len(y)} rows of X.')
    return [Domain(name, X[names == name], y[names == name], columns=columns) for name in np.unique(names).tolist()]


class _AdaptationPipeline(Pipeline):
    """``transform_input`` needs metadata routing, which is switched on for the fit alone."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        with config_context(enable_metadata_routing=True):
            return super().fit(X, y, **params)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        with config_context(enable_metadata_routing=True):
            return super().fit_transform(X, y, **params)


def adaptation_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Like ``make_pipeline``, but in ``fit(X, y, X_target=...)`` the target passes through the earlier steps too.

    Those steps are fitted on ``X`` alone. A plain Pipeline would hand ``X_target`` to the classifier untransformed.
    """
    named = make_pipeline(*steps).steps
    return _AdaptationPipeline(named, transform_input=["X_target"], memory=memory, verbose=verbose)
