"""What the scikit-learn faces share."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_X_y, column_or_1d, validate_data

from lightning_da.backbones.spec import takes_series
from lightning_da.core.errors import InputError
from lightning_da.core.python_wording import in_python, speaking_python
from lightning_da.core.schema import TARGET
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain
from lightning_da.data.series_in_memory import as_windows
from lightning_da.estimators.configs import IN_MEMORY, job_config
from lightning_da.estimators.job import Job
from lightning_da.estimators.presets import job_defaults
from lightning_da.estimators.recipe import Recipe, chosen_model
from lightning_da.evaluation.result import Fitting, Result, Setup
from lightning_da.inputs.options import Names
from lightning_da.inputs.row_domains import OWN, DomainChoice, RowDomains
from lightning_da.inputs.rows import chunk_indices, take
from lightning_da.inputs.rules import LATEST, NUMBERS_ONLY, TYPED
from lightning_da.inputs.series.arrays import as_one_input
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.tables.memory import as_frame, as_table
from lightning_da.methods.network.network import Network
from lightning_da.methods.terms.matching import MetricLike
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.shell import Shell

if TYPE_CHECKING:
    import pandas as pd

_DATA_OPTIONS = (
    *("preprocess", "missing", "numeric", "categorical", "dates", "text", "date_order", "backbone", "wild", "shift"),
    *("spellings", "rules"),
)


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
        result_: The :class:`Result` for ``X_target``: the estimate, the shifted columns and the rows to label. It is
            worked out when first asked for, from the data of the fit. A pickle holds neither it nor that data.
    """

    # For estimators that were pickled without these.
    missing, backbone = "refuse", "none"  # type: str, str | Mapping[str, Any]
    wild = "fill"
    _answered: Mapping[bytes, Any] = MappingProxyType({})
    shift, spellings, rules = "unknown", "auto", TYPED
    _domain_column: str | None = None
    _unassessed: tuple[Job, Fitting] | None = None
    numeric = categorical = dates = text = date_order = cast(Any, None)
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("X_target", "domains", "y_target", "groups", "sample_weight"), True
    )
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
        spellings: str = "auto",
        rules: int = LATEST,
    ) -> None:
        self.shift, self.spellings, self.rules = shift, spellings, rules
        self.model, self.metric, self.model_params = model, metric, model_params
        self.preprocess, self.batch_size, self.balanced = preprocess, batch_size, balanced
        self.max_steps, self.accelerator, self.random_state = max_steps, accelerator, random_state
        self.missing, self.numeric, self.categorical, self.dates = missing, numeric, categorical, dates
        self.text, self.date_order, self.backbone, self.wild = text, date_order, backbone, wild

    def fit(
        self,
        X: Any,
        y: Any,
        X_target: Any = None,
        domains: Any = None,
        y_target: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit on the source ``X`` and ``y``, adapting to ``X_target``.

        Args:
            X_target: The target's rows. Without them there is nothing to adapt to, and a warning says so.
            domains: For several sources, the name of the one that each row of ``X`` is from. If it is a named
                Series, later DataFrames with a column of that name have each row treated as its own domain's.
            y_target: Labels for some rows of ``X_target``, with ``None`` or NaN for the others.
            groups: What each row of ``X`` is of, such as a patient, so that no fold parts such rows; or the name of
                that column. By default groups are inferred; ``none`` turns that off.
            sample_weight: How much each row of ``X`` counts, given in the same ways.
        """
        for name in ("model_", "_unassessed", "result_"):
            self.__dict__.pop(name, None)
        with speaking_python(weights="sample_weight"):
            job = self._job(
                as_frame(X), y, as_frame(X_target), domains, y_target, {"groups": groups, "weights": sample_weight}
            )
            model, fitting = job.fit()
        for warning in getattr(model, "warnings", []):
            warnings.warn(in_python(warning).replace("the rows to label", "the rows of result_.to_label"), stacklevel=2)
        target = job.data.target_domain
        self.model_, self._answered = model, _by_content(target, job.data.training.answers)
        self._n_features_out = model.transform(target.part(np.arange(1))).shape[1]
        self._unassessed, self._domain_column = (job, fitting), getattr(domains, "name", None)
        self._note_labels()
        return self

    def _job(self, X: Any, y: Any, X_target: Any, domains: Any, y_target: Any, roles: dict[str, Any]) -> Job:
        X, y = self._checked_source(as_one_input(X, "X") if takes_series(self.backbone) else X, y)
        if X_target is None and y_target is not None:
            raise InputError("y_target labels rows of X_target. Pass those too.")
        if X_target is None:
            warnings.warn("No X_target was given, so X stands in for it and nothing is adapted.", stacklevel=3)
        rows = X if X_target is None else X_target
        rows = rows if _is_frame(X) and _is_frame(rows) else self._checked(rows, "X_target")
        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        node, chosen = chosen_model(self.model, self.metric, self.model_params)
        recipe = Recipe(node, int(seed), self.max_steps, self.accelerator)
        is_windows = self.backbone == "cnn1d"
        batch_size = job_defaults(chosen, self.backbone)[1]["data"]["batch_size"] if is_windows else chosen.batch_size
        options: dict[str, Any] = {name: getattr(self, name) for name in _DATA_OPTIONS} | {
            "batch_size": batch_size if self.batch_size == "auto" else self.batch_size,
            "balanced": chosen.balanced if self.balanced is None else self.balanced,
            "task": self._task,
        }
        origin, notes = None, list[str]()
        if takes_series(self.backbone):
            (X, rows), origin, notes = as_windows(("X", "X_target"), (X, rows), self.missing, self.wild)
        elif X.ndim > 2:  # such rows have no columns to fill
            options["missing"] = "refuse"
            assert_all_finite(X, input_name="X")
            assert_all_finite(rows, input_name="X_target")
        target = Domain("target", _as_rows(rows, "X_target"))
        target.index = _index_of(X if X_target is None else X_target)
        sources, by_source = _sources(X, y, domains, roles)
        own: dict[str, Any] = options | by_source | ({} if origin is None else {"origin": origin, "missing": "refuse"})
        data = PairedDataModule(sources, target=target, seed=recipe.seed, answers=y_target, guess_types=True, **own)
        data.training.notes[:0] = notes
        given = options | roles | dict.fromkeys(("source", "target", "label"), IN_MEMORY)
        found, columns = data.training, [{"column": name} | each for name, each in data.training.columns.items()]
        setup = Setup(*job_config(recipe, chosen, given), notes=found.notes, warnings=found.warnings, columns=columns)
        return Job(recipe, data, setup, target.index)

    def _checked_source(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        validate_data(self, X, y, skip_check_array=True)
        if _is_frame(X):
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = check_X_y(X, y, estimator=self, **self._array_rules())
        self.n_features_in_ = X.shape[1]
        return X, self._checked_labels(y)

    @cached_property
    def result_(self) -> Result:
        check_is_fitted(self, "model_")
        if self._unassessed is None:
            raise AttributeError(
                "result_ needs the data of the fit, which a pickle or a copy leaves out. "
                "Fit again, or keep the result with result_.save(folder) before pickling."
            )
        job, fitting = self._unassessed
        with speaking_python():
            return job.with_fingerprints().result(self.model_, fitting)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in ("_unassessed", "result_")}

    def __dir__(self) -> list[str]:
        """scikit-learn reads every listed attribute to show an estimator, which would work the result out."""
        return [name for name in object.__dir__(self) if name != "result_" and hasattr(self, name)]

    @property
    def _fills_gaps(self) -> bool:
        return self.missing != "refuse" and (self.missing != "auto" or self.rules != NUMBERS_ONLY)

    def _array_rules(self) -> dict[str, Any]:
        finite = "allow-nan" if self._fills_gaps else not hasattr(self, "feature_names_in_")
        rules = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": finite}
        return rules | {"allow_nd": self._takes_any_shape}

    @property
    def _takes_any_shape(self) -> bool:
        """Whether rows may be other than vectors, as they may for a series backbone or a network with an encoder."""
        settings = self.model.settings() if isinstance(self.model, Network) else self.model_params or {}
        return takes_series(self.backbone) or any(settings.get(name) is not None for name in ("encoder", "backbone"))

    def _checked(self, X: Any, name: str) -> Any:
        """A DataFrame is left to the pipeline, which finds its columns by name. Arrays get scikit-learn's checks."""
        model, X = getattr(self, "model_", None), as_frame(X)
        if takes_series(self.backbone):  # series may differ in length, and the pipeline checks their channels
            return as_one_input(X, name)
        if model is not None and (model.pipeline.encoding is not None or (model.schema.columns and _is_frame(X))):
            return X
        try:
            return validate_data(self, X, reset=False, **self._array_rules())
        except ValueError as error:
            raise InputError(str(error) if name == "X" else f"In {name}: {error}") from None

    def _checked_labels(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _note_labels(self) -> None:
        """Set any attributes that describe the fitted model's labels."""

    def _domain(self, X: Any, domain: DomainChoice) -> DomainChoice:
        """One name, or that of each row's domain."""
        check_is_fitted(self, "model_")
        if (own := RowDomains.given(X, domain, self.model_.pipeline, self._domain_column)) is None:
            return domain
        for note in own.notes:
            warnings.warn(note, stacklevel=3)
        return own.names

    def _predictions(self, X: Any, domain: DomainChoice, level: float | None = None) -> tuple[Any, Answers]:
        """The model's, and the answers of those rows that were answered in ``fit``."""
        domain, model = self._domain(X, domain), self.model_
        index = model.schema.domain_index(domain) if isinstance(domain, str) else TARGET
        encoded = model.pipeline.encode(self._checked(X, "X"), device=str(model.device), domain=index)
        predictions = model.predict(encoded, domain, level=level)
        keys = _keys(encoded.rows) if self._answered and index == TARGET else ()
        found = {
            row: self._answered[key]
            for row, key in enumerate(keys)
            if key in self._answered and (isinstance(domain, str) or domain[row] == "target")
        }
        return predictions, Answers(np.array([*found], int), np.array([*found.values()]))

    def transform(self, X: Any, domain: DomainChoice = OWN) -> np.ndarray:
        """The adapted features. ``domain`` is as for ``predict``."""
        domain = self._domain(X, domain)
        return self.model_.transform(self._checked(X, "X"), domain)

    def correct(self, X: Any, domain: DomainChoice = OWN) -> "pd.DataFrame":
        """``X`` with its numbers as the source would have measured them, under their own names and in its units."""
        domain = self._domain(X, domain)
        return self.model_.correct(self._checked(X, "X"), domain)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns' own names if the model adapts each column alone, and otherwise numbered ones."""
        numbered = super().get_feature_names_out(input_features)
        return np.array(self.model_.feature_columns() or numbered, object)

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        X_target: Any = None,
        domains: Any = None,
        y_target: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
    ) -> np.ndarray:
        """Fit, and give the adapted features of ``X``, each row with its own source's statistics."""
        self.fit(X, y, X_target, domains, y_target, groups=groups, sample_weight=sample_weight)
        names = "source" if domains is None else np.asarray(domains).astype(str)
        return self.model_.transform(self._checked(X, "X"), names)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._fills_gaps
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and hasattr(X, "columns")


def _as_rows(X: Any, name: str) -> Any:
    return X if isinstance(X, Windows) or getattr(X, "ndim", 2) > 2 else as_table(X, name)


def _index_of(X: Any) -> Any:
    return X.index if _is_frame(X) else None


def _sources(X: Any, y: np.ndarray, domains: Any, roles: dict[str, Any]) -> tuple[list[Domain], dict[str, Any]]:
    """The sources, and the groups and weights with a part for each."""
    if domains is None:
        return [Domain("source", _as_rows(X, "X"), y)], roles
    names = np.asarray(domains).astype(str)
    if names.shape != y.shape or "target" in names:
        raise InputError(f'domains must name a source, other than "target", for each of the {len(y)} rows of X.')
    masks = {name: names == name for name in np.unique(names).tolist()}
    by_row = {role: np.asarray(values) for role, values in roles.items() if np.ndim(values)}
    check_consistent_length(y, *by_row.values())
    parts = {role: [values[mask] for mask in masks.values()] for role, values in by_row.items()}
    take_rows = X.part if isinstance(X, Windows) else X.__getitem__
    return [Domain(name, take_rows(mask), y[mask]) for name, mask in masks.items()], roles | parts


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
