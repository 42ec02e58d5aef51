"""What the scikit-learn faces share."""

import copy
import hashlib
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_X_y, column_or_1d, validate_data

from lightning_da.backbones.extraction import choose_device
from lightning_da.core.errors import InputError, check_choice, check_integer
from lightning_da.core.schema import TARGET, stated_shift
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain, for_task
from lightning_da.data.tabular import Prepared, prepare_matrices, prepare_tables
from lightning_da.estimators.presets import Preset, instantiate, preset, preset_names
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.encoding.guess import Hints, Names
from lightning_da.inputs.filling import fills_gaps
from lightning_da.inputs.rows import chunk_indices, take
from lightning_da.inputs.tables.memory import as_table
from lightning_da.inputs.wild import fills_wild
from lightning_da.methods.terms.matching import MetricLike
from lightning_da.training.fitting import fit_alone, needs_trainer
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.shell import Shell


class Adapting(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learns from labelled source rows to predict the rows of a target domain.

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
        missing: This and the remaining parameters are those of :class:`Files`. A DataFrame's columns may hold
            categories, dates and text, and are treated as a file's would be.

    Attributes:
        model_: The fitted module, which can be saved or exported.
    """

    # For estimators that were pickled without these.
    missing, backbone = "refuse", "none"  # type: str, str | Mapping[str, Any]
    wild = "fill"
    _answered: Mapping[bytes, Any] = MappingProxyType({})
    shift = "unknown"
    numeric = categorical = dates = text = date_order = cast(Any, None)
    __metadata_request__fit: ClassVar = {"X_target": True, "domains": True, "y_target": True}
    _task: ClassVar[str]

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
        missing: str = "auto",
        numeric: Names = None,
        categorical: Names = None,
        dates: Names = None,
        text: Names = None,
        date_order: str | None = None,
        backbone: str | Mapping[str, Any] = "none",
        wild: str = "fill",
        shift: str = "unknown",
    ) -> None:
        self.shift = shift
        self.model, self.metric, self.model_params = model, metric, model_params
        self.preprocess, self.batch_size, self.balanced = preprocess, batch_size, balanced
        self.max_steps, self.accelerator, self.random_state = max_steps, accelerator, random_state
        self.missing, self.numeric, self.categorical, self.dates = missing, numeric, categorical, dates
        self.text, self.date_order, self.backbone, self.wild = text, date_order, backbone, wild

    def fit(self, X: Any, y: Any, X_target: Any = None, domains: Any = None, y_target: Any = None) -> Self:
        """Fit on the source ``X`` and ``y``, adapting to ``X_target``.

        Args:
            X_target: The target's rows. Without them there is nothing to adapt to, and a warning says so.
            domains: For several sources, the name of the one that each row of ``X`` is from.
            y_target: Labels for some rows of ``X_target``, with ``None`` or NaN for the others.
        """
        self.__dict__.pop("model_", None)
        validate_data(self, X, y, skip_check_array=True)
        if _is_frame(X):
            y, self.n_features_in_ = column_or_1d(y, warn=True), X.shape[1]
            check_consistent_length(X, y)
        else:
            X, y = check_X_y(X, y, estimator=self, **self._array_rules())
            self.n_features_in_ = X.shape[1]
        y = self._checked_labels(y)
        if X_target is None and y_target is not None:
            raise InputError("y_target labels rows of X_target. Pass those too.")
        if X_target is None:
            warnings.warn("No X_target was given, so X stands in for it and nothing is adapted.", stacklevel=2)
        ready = self._prepared(for_task(self._task, _sources(X, y, domains)), X if X_target is None else X_target)
        target = ready.domains[-1]

        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seed))
            model, defaults = self._new_model()
            data = PairedDataModule(
                ready.sources,
                target=target,
                batch_size=defaults.batch_size if self.batch_size == "auto" else self.batch_size,  # type: ignore[arg-type]
                balanced=defaults.balanced if self.balanced is None else self.balanced,
                preprocess=ready.automatic_scaling()[0] if self.preprocess == "auto" else self.preprocess,
                seed=int(seed),
                origin=ready.origin | stated_shift("shift", self.shift),
                answers=y_target,
            )
            self._train(model, data)
        for warning in getattr(model, "warnings", []):
            warnings.warn(warning.replace("data.shift=", "shift="), stacklevel=2)
        self.model_, self._answered = model.cpu().eval(), _by_content(target, data.training.answers)
        model.records = model.records  # worked out now, so that the data can be freed
        self._n_features_out = model.transform(target.part(np.arange(1))).shape[1]
        return self

    def _prepared(self, sources: list[Domain], X_target: Any) -> Prepared:
        """The target's columns are matched by name if both sides have names."""
        request = Request(allow_missing=fills_gaps("missing", self.missing), in_python=True)
        hints = Hints.of(self.numeric, self.categorical, self.dates, self.text, self.date_order)
        names = sources[0].columns
        by_name = names is not None and _is_frame(X_target)
        X_target = X_target if by_name else self._checked(X_target, "X_target")
        domains = [*sources, Domain("target", as_table(X_target, "X_target"))]
        wild = fills_wild("wild", self.wild)
        if names is None and not hints.names_columns:
            ready = prepare_matrices(domains, len(sources), self.missing, wild, in_python=True)
        else:
            numbers = [str(number) for number in range(self.n_features_in_)]
            options = (self.missing, request, hints, self.backbone, names is None, wild)
            ready = prepare_tables(domains, len(sources), names or numbers, *options)
        ready.warn()
        return ready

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
        device = choose_device(self.accelerator, "accelerator")  # never Apple's MPS, which lacks float64
        if needs_trainer(model):
            fit_alone(model, data, steps, device.type)
        else:
            model.to(device).fit(data, steps)

    def _array_rules(self) -> dict[str, Any]:
        finite = "allow-nan" if self.missing != "refuse" else not hasattr(self, "feature_names_in_")
        return {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": finite}

    def _checked(self, X: Any, name: str) -> Any:
        """A DataFrame is left to the pipeline, which finds its columns by name. Arrays get scikit-learn's checks."""
        model = getattr(self, "model_", None)
        if model is not None and (model.pipeline.encoding is not None or (model.schema.columns and _is_frame(X))):
            return X
        try:
            return validate_data(self, X, reset=False, **self._array_rules())
        except ValueError as error:
            raise InputError(str(error) if name == "X" else f"In {name}: {error}") from None

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _predictions(self, X: Any, domain: str) -> tuple[Any, Answers]:
        """The model's, and the answers of those rows that were answered in ``fit``."""
        check_is_fitted(self, "model_")
        pipeline, index = self.model_.pipeline, self.model_.schema.domain_index(domain)
        encoded = pipeline.encode(self._checked(X, "X"), device=str(self.model_.device), domain=index)
        keys = _keys(encoded.rows) if self._answered and index == TARGET else ()
        found = {row: self._answered[key] for row, key in enumerate(keys) if key in self._answered}
        return self.model_.predict(encoded, domain), Answers(np.array([*found], int), np.array([*found.values()]))

    def transform(self, X: Any, domain: str = "target") -> np.ndarray:
        """The adapted features."""
        check_is_fitted(self, "model_")
        return self.model_.transform(self._checked(X, "X"), domain)

    def fit_transform(
        self, X: Any, y: Any = None, X_target: Any = None, domains: Any = None, y_target: Any = None
    ) -> np.ndarray:
        """Fit, and give the adapted features of ``X``, each row with its own source's statistics."""
        self.fit(X, y, X_target, domains, y_target)
        rows = cast(np.ndarray, self.model_.pipeline.encode(self._checked(X, "X"), "X").rows)
        names = np.full(len(rows), "source") if domains is None else np.asarray(domains).astype(str)
        features = np.empty((len(names), self._n_features_out), np.float32)
        for name in self.model_.schema.source_names:
            features[names == name] = self.model_.transform(Encoded(rows[names == name]), name)
        return features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing != "refuse"
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and hasattr(X, "columns")


def _sources(X: Any, y: np.ndarray, domains: Any) -> list[Domain]:
    if domains is None:
        return [Domain("source", as_table(X, "X"), y)]
    names = np.asarray(domains).astype(str)
    if names.shape != y.shape or "target" in names:
        raise InputError(f'domains must name a source, other than "target", for each of the {len(y)} rows of X.')
    return [Domain(name, X[names == name], y[names == name]) for name in np.unique(names).tolist()]


def _keys(rows: Any) -> Iterator[bytes]:
    for indices in chunk_indices(rows):
        yield from (
            hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in take(rows, indices).float().numpy()
        )


def _by_content(target: Domain, answers: Answers) -> dict[bytes, Any]:
    """The answers by their rows' values. A repeated row may have other labels, and is left to the model."""
    if not answers:
        return {}
    keys = list(_keys(target.rows))
    counts = Counter(keys)
    return {
        keys[row]: label
        for row, label in zip(answers.rows, answers.labels.tolist(), strict=True)
        if counts[keys[row]] == 1
    }
