"""The DataModule that pairs labelled source rows with unlabelled target rows, as a mixin for either namespace."""

import copy
import dataclasses
import logging
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from lightning_da.backbones.spec import takes_series
from lightning_da.core.distributed import Group, world_group
from lightning_da.core.errors import InputError, check_flag, check_integer, check_number
from lightning_da.core.python_wording import in_python, speaking_python
from lightning_da.core.schema import Schema
from lightning_da.data.answers import Answers
from lightning_da.data.domain import Domain, by_domain, for_task
from lightning_da.data.loaders import Chunks, Loader, PairedBatch
from lightning_da.data.preparation import prepare
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.series_in_memory import as_windows
from lightning_da.data.subsets import held_out
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.columns import listed
from lightning_da.inputs.datasets import as_dataset
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.options import DataOptions, Names, turns_off
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rows import chunk_indices
from lightning_da.inputs.rules import LATEST
from lightning_da.training.own_batches import OwnBatches

_AUTOMATIC_SHARE = 0.1


class _Default(int):
    """Tells an argument that was left out from the same number given on purpose."""


_BATCH_SIZE, _NUM_WORKERS = _Default(256), _Default(0)


class PairedData:
    """Yields a :class:`PairedBatch` for each training step. Under DDP each rank gets its part of it.

    Args:
        source: The labelled rows: an array, a DataFrame, a ``Dataset``, a ``DataLoader``, a :class:`Domain`, or a
            list of Domains. A DataFrame's categories, dates and text are encoded as :class:`Files` would.
        labels: The source's labels, unless its Domain or its items hold them.
        target: The rows to adapt to, in any of those forms but the list.
        target_labels: Only ever used by ``Trainer.test`` and for the final score.
        batch_size: Rows a side in the global batch, or ``None`` for all rows at every step. If it is left out, a
            DataLoader as the source brings its own, and its ``num_workers`` too.
        balanced: Draw the source's classes equally often. A full batch ignores it, and so do values.
        preprocess: Any of ``l2``, ``row_sum``, ``zscore`` (per domain), ``standardize`` (by the source's
            statistics) and ``rescale`` (all columns by one factor), applied in the order given; or ``auto``.
        steps_per_epoch: By default, enough for one pass over the larger side.
        num_workers: Processes that load batches; worthwhile for Datasets that decode files.
        seed: Decides the batches, and the models' initial weights and dropout. By default the one given
            to ``seed_everything``, or 0.
        dtype: The rows' type.
        origin: Plain data on how files became these rows, which the model's checkpoint keeps.
        missing: As for :class:`Files`. By default ``auto`` if the source's columns have names, and else ``refuse``.
        validation: Labelled rows from the source's domain to validate on: a share of the source to hold out, a
            pair of rows and labels, or a Dataset, DataLoader or Domain. By default a tenth is held out if a callback
            monitors a name with ``val`` in it, and otherwise nothing.
        own_labels: Whether a module of your own gets labels that are numbers as they were given, rather than as
            indices into ``schema.classes``. By default it does under :class:`LayerMatching`.
        keys: For items that are dicts, the keys of the row and of the label, where their names do not tell.
        wild: As for :class:`Files`.
        task: As for :class:`Files`.
        answers: Labels that you have for some target rows, to learn from: a label or a gap (``None`` or NaN) for each
            row, or a dict by row number. ``Trainer.test`` leaves those rows out.
        groups: What each source row is of, such as a patient, so that no fold parts such rows: a value for each row,
            or the name of a column, which is then no feature. By default they are inferred; ``none`` turns that off.
        weights: How much each source row counts, given in the same ways.
        guess_types: Also look for ids and codes in a DataFrame that holds numbers only, as :class:`Files` does.
        numeric: This and the remaining arguments are those of :class:`Files`.

    Examples:
        >>> from lightning_da import PairedDataModule
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> data = PairedDataModule(X[::2], y[::2], target=X[1::2], batch_size=30)
        >>> batch = next(iter(data.train_dataloader()))
        >>> batch.source.shape, batch.labels.shape, batch.target.shape
        (torch.Size([30, 4]), torch.Size([30]), torch.Size([30, 4]))
    """

    if TYPE_CHECKING:  # LightningDataModule's
        trainer: Any

    @speaking_python()
    def __init__(
        self,
        source: Any,
        labels: Any = None,
        target: Any = None,
        target_labels: Any = None,
        *,
        batch_size: int | None = _BATCH_SIZE,
        balanced: bool = True,
        preprocess: str | list[str] | None = None,
        steps_per_epoch: int | None = None,
        num_workers: int = _NUM_WORKERS,
        seed: int | None = None,
        dtype: torch.dtype = torch.float32,
        origin: dict[str, Any] | None = None,
        missing: str | None = None,
        validation: Any = None,
        own_labels: bool | None = None,
        keys: Sequence[str] | None = None,
        wild: str = "fill",
        task: str = "auto",
        answers: Any = None,
        groups: Any = None,
        weights: Any = None,
        guess_types: bool = False,
        numeric: Names = None,
        categorical: Names = None,
        dates: Names = None,
        text: Names = None,
        date_order: str | None = None,
        spellings: str = "auto",
        rules: int = LATEST,
        backbone: str | Mapping[str, Any] = "none",
        shift: str = "unknown",
    ) -> None:
        super().__init__()
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        if batch_size is _BATCH_SIZE:
            batch_size = source.batch_size if isinstance(source, DataLoader) else int(_BATCH_SIZE)
        if num_workers is _NUM_WORKERS:
            num_workers = source.num_workers if isinstance(source, DataLoader) else int(_NUM_WORKERS)
        check_integer("num_workers", num_workers, at_least=0)
        check_flag("balanced", balanced)
        if own_labels is not None:
            check_flag("own_labels", own_labels)
        if steps_per_epoch is not None:
            check_integer("steps_per_epoch", steps_per_epoch)
        if target is None:
            raise InputError("PairedDataModule needs target rows: PairedDataModule(source, labels, target).")
        several = isinstance(source, list | tuple) and len(source) > 0 and isinstance(source[0], Domain)
        if batch_size is not None:
            check_integer("batch_size", batch_size, at_least=len(source) if several else 1)
        self.batch_size, self.balanced, self.num_workers = batch_size, balanced, num_workers
        self.steps_per_epoch, self.own_labels = steps_per_epoch, own_labels
        self._supervised = False

        series_notes: list[str] = []
        if takes_series(backbone) and "windowing" not in (origin or {}):
            given = [*(source if several else [source]), target]
            names = [getattr(each, "name", "target" if each is target else "source") for each in given]
            given = [
                _as_domain(name, each, None, keys) if isinstance(each, Dataset | DataLoader) else each
                for name, each in zip(names, given, strict=True)
            ]
            (*found, target), read, series_notes = as_windows(names, given, missing, wild)
            source, origin, missing = found if several else found[0], read | (origin or {}), "refuse"
        if not several:
            source = [_as_domain("source", source, labels, keys)]
        elif labels is not None:
            raise InputError("The source is a Domain, so give its labels there: Domain(name, rows, labels).")
        roles = None if turns_off(groups) else groups, weights
        target = _as_domain("target", target, target_labels, keys)
        target = target.with_roles(*(role if isinstance(role, str) else None for role in roles), is_target=True)
        by_source = zip(source, *(by_domain(role, source) for role in roles), strict=True)
        *sources, target = for_task(task, [domain.with_roles(*own) for domain, *own in by_source], [target])
        options = DataOptions(
            task=task,
            missing=missing or ("auto" if sources[0].columns is not None and origin is None else "refuse"),
            wild=wild,
            preprocess=preprocess,
            numeric=numeric,
            categorical=categorical,
            dates=dates,
            text=text,
            date_order=date_order,
            spellings=spellings,
            rules=rules,
            guess_types=guess_types,
            backbone=backbone,
            infers_groups=not turns_off(groups),
            shift=shift,
            seed=seed,
            dtype=dtype,
            origin=origin or {},
        )
        self._training = prepare(sources, target, options, answers)
        self._training.notes[:0] = series_notes
        assert self._training.target_domain is not None
        self.target_domain = self._training.target_domain.labelled_as(target)
        self.source_domains = self._training.source_domains
        self.validation_domains: list[Domain] = []
        self._options, self._holds_out_if_monitored = options, validation is None
        for note in self._training.notes:
            logging.getLogger("lightning_da.data").info(in_python(note))
        for warning in self._training.warnings:
            warnings.warn(in_python(warning), stacklevel=3)
        if isinstance(validation, int | float):
            check_number("validation", validation, at_least=0, below=1)
            self._hold_out(validation)
        elif validation is not None:
            rows, own = validation if isinstance(validation, tuple) and len(validation) == 2 else (validation, None)
            self.validation_domains = [self._like_the_source(_as_domain("validation", rows, own, keys))]

    def _like_the_source(self, given: Domain) -> Domain:
        if given.labels is None and not given.labels_in_items:
            raise InputError("The validation rows have no labels. Pass validation=(rows, labels).")
        schema, pipeline = self.schema, self.preprocessor
        if pipeline.windowing is not None:
            return given.with_rows(pipeline.encode(given.windows or given.rows, given.name).rows)
        if pipeline.encoding is not None:
            given = given.encoded(given.features_for(pipeline), schema.columns, [], None)
        return given.with_columns(
            schema.columns, schema.row_shape, schema.source_names[0], pipeline.filling is not None
        )

    def _hold_out(self, share: float) -> None:
        """Each source gives its share. The scaling is fitted again without those rows, and the features stay."""
        if share == 0:
            return
        whole = self._training
        strata = torch.cat([each * len(whole.sources) + index for index, each in enumerate(whole.strata)]).numpy()
        groups = None if whole.source_groups is None else np.concatenate(whole.source_groups)
        masks = np.split(
            held_out(strata, groups, share, self.schema.seed), np.cumsum(self.schema.source_sizes[:-1], dtype=int)
        )
        if not any(mask.any() for mask in masks):
            raise InputError(
                f"validation={share} leaves no row to validate on. Raise it, or pass validation=(rows, labels)."
            )
        pairs = list(zip(whole.source_domains, masks, strict=True))
        self.validation_domains = [source.part(np.flatnonzero(mask)) for source, mask in pairs if mask.any()]
        options = (
            self._options.settled(whole.schema.origin, whole.schema.preprocess) if whole.columns else self._options
        )
        kept = [source.part(np.flatnonzero(~mask)) for source, mask in pairs]
        training = prepare(kept, self.target_domain, options, whole.answers)
        self._training = dataclasses.replace(
            training, notes=whole.notes, warnings=whole.warnings, columns=whole.columns
        )
        self.source_domains = training.source_domains

    @property
    def training(self) -> TrainingData:
        """What a method is given, which holds neither the target's labels nor the validation rows."""
        return dataclasses.replace(self._training, batch_size=self.batch_size, balanced=self.balanced)

    @property
    def schema(self) -> Schema:
        return self._training.schema

    @property
    def preprocessor(self) -> Pipeline:
        return self._training.pipeline

    @property
    def sources(self) -> list[PreparedRows]:
        return self._training.sources

    @property
    def source_labels(self) -> list[Tensor]:
        return self._training.source_labels

    @property
    def target(self) -> PreparedRows:
        return self._training.target

    def with_answers(self, answers: Answers) -> Self:
        """A cheap copy with these answers in place of its own."""
        other = copy.copy(self)
        other._training = self._training.with_answers(answers)
        return other

    def without_target_labels(self) -> Self:
        """For a Trainer whose callbacks must not be able to reach them."""
        blind = copy.copy(self)
        blind.target_domain = self.target_domain.unlabelled()
        return blind

    @property
    def _monitored(self) -> bool:
        monitors = (getattr(callback, "monitor", None) for callback in getattr(self.trainer, "callbacks", []))
        return self._holds_out_if_monitored and any("val" in str(name) for name in monitors)

    @property
    def validates(self) -> bool:
        """Whether the Trainer gets validation rows from here, and not from a subclass."""
        inherited = isinstance(getattr(type(self), "val_dataloader", None), property)
        return inherited and (bool(self.validation_domains) or self._monitored)

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.validates and not self.validation_domains:
            self._hold_out(_AUTOMATIC_SHARE)

    def serve_supervised(self) -> None:
        """From now on, give labels as a module needs them that was written with no thought of adaptation."""
        self._supervised = True

    def supervised_batch(self, batch: PairedBatch) -> Any:
        """The source's part of a training batch, in the form of the source's items."""
        return OwnBatches(self.source_domains[0], self.sources[0], None).joined(batch.source, batch.labels)

    @property
    def _for_ours(self) -> bool:
        """Whether the module at hand is one of the package's, which has its own pipeline and outcome."""
        return self.trainer is not None and getattr(self.trainer.lightning_module, "takes_raw_rows", False)

    @property
    def _gives_own_labels(self) -> bool:
        wanted = self._supervised if self.own_labels is None else self.own_labels
        numbers = all(domain.labels is None or domain.labels.dtype.kind in "biuf" for domain in self.source_domains)
        wanted = wanted or self.schema.is_regression
        return self._training.unfit is not None or (wanted and numbers and not self._for_ours)

    def _own(self, domain: Domain, prepared: PreparedRows) -> OwnBatches:
        if self._gives_own_labels:
            return OwnBatches(domain, prepared, None)
        classes = self.schema.classes
        numbers = self.trainer is not None and isinstance(classes[0], int)
        if numbers and self.own_labels is None and classes != list(range(len(classes))):
            warnings.warn(
                f"Your module gets the labels {listed(classes, 4)} as indices into data.schema.classes. "
                "Pass own_labels=True to get them as they are, or own_labels=False to keep this.",
                stacklevel=2,
            )
        return OwnBatches(domain, prepared, self.schema.outcome.encode(domain.labels))

    def _current_step(self) -> int:
        # Batches rather than global_step, which stands still under gradient accumulation.
        return 0 if self.trainer is None else self.trainer.fit_loop.epoch_loop.batch_progress.total.ready

    def train_dataloader(self) -> Loader:
        data, labelled = self.training, None
        if self._for_ours:
            data = self.trainer.lightning_module.known_part(data)
        else:
            parts = list(map(self._own, self.source_domains, self.sources))
            labelled = [part.parts if self._supervised else part.pair for part in parts]
            own = self.source_domains[0].own_labels()
            if self._gives_own_labels and own is not None and own.dtype.kind == "f" and self.schema.n_classes > 2:
                data = dataclasses.replace(data, balanced=False)  # whole numbers in floats are values too
        batches = data.batches(trainer_group(self.trainer), labelled)
        larger = max(sum(self.schema.source_sizes), self.schema.target_size)
        length = self.steps_per_epoch or math.ceil(larger / (self.batch_size or larger))
        return Loader(batches, length, self.num_workers, self._current_step, same=self.batch_size is None)

    @property
    def val_dataloader(self) -> Callable[[], Loader] | None:
        """``None`` without validation rows, which Lightning takes for a DataModule without this hook."""
        return self._validation_loader if self.validation_domains or self._monitored else None

    def _validation_loader(self) -> Loader:
        """Every rank gets every row, so that all log the same scores and stop at the same step."""
        names, chunks = self.schema.source_names, []
        for domain in self.validation_domains:
            index = names.index(domain.name) if domain.name in names else 0
            if (
                not self._gives_own_labels
                and not self.schema.is_regression
                and (self.schema.outcome.encode(domain.labels) == self.schema.n_classes).any()
            ):
                raise InputError("The validation rows have a class that the source lacks. Remove its rows.")
            if self._for_ours:
                make = partial(_raw, domain, self.schema.outcome.encode(domain.labels), (names[index],))
            else:
                make = self._own(domain, PreparedRows(domain.rows, self.preprocessor, index, self.target.dtype)).batch  # type: ignore[assignment]
            rows, size = np.arange(len(domain)), self.batch_size or len(domain)
            chunks += [(make, rows[start : start + size]) for start in range(0, len(rows), size)]
        return self._loader(Chunks(chunks, None))

    def test_dataloader(self) -> Loader:
        domain = self.target_domain
        if domain.labels is None and not (domain.labels_in_items and self._gives_own_labels):
            raise InputError("Testing needs the target's labels. Pass target_labels, or use predict.")
        left_out = np.union1d(self._training.answers.rows, domain.unscored)
        if self._for_ours:
            return self._target_loader(partial(_raw, domain, self.schema.outcome.encode(domain.labels), ()), left_out)
        return self._target_loader(self._own(domain, self.target).batch, left_out)

    def predict_dataloader(self) -> Loader:
        """Pairs of rows and ``None``; or the rows alone, where Lightning hands the batch straight to ``forward``."""
        if self._for_ours:
            return self._target_loader(partial(_raw, self.target_domain, None, ()))
        step = None if self.trainer is None else self.trainer.lightning_module.predict_step
        alone = getattr(step, "__qualname__", None) == "LightningModule.predict_step"
        return self._target_loader(partial(_prepared, self.target, alone))

    def on_exception(self, exception: BaseException) -> None:
        if (
            self.trainer.state.fn == "predict"
            and not self._for_ours
            and isinstance(exception, TypeError | AttributeError)
        ):
            exception.add_note("A PairedDataModule gives predict_step the pair (rows, None). Use batch[0] there.")

    def _target_loader(self, make: Callable[[np.ndarray], Any], without: Any = ()) -> Loader:
        parts = (indices[~np.isin(indices, without)] for indices in chunk_indices(self.target.rows))
        chunks = [(make, indices) for indices in parts if len(indices)]
        return self._loader(Chunks(chunks, trainer_group(self.trainer)))

    def _loader(self, chunks: Chunks) -> Loader:
        return Loader(chunks, len(chunks), self.num_workers)


def trainer_group(trainer: Any) -> Group:
    """The ranks that share each of this Trainer's batches. Each namespace has its own class of parallel strategy."""
    return world_group() if trainer is not None and hasattr(trainer.strategy, "parallel_devices") else None


def _raw(domain: Domain, labels: Tensor | None, more: tuple[Any, ...], indices: np.ndarray) -> tuple[Any, ...]:
    chunk = Encoded(domain.rows, domain.words).take(indices)
    return chunk.rows if chunk.words is None else chunk, None if labels is None else labels[indices], *more


def _prepared(rows: PreparedRows, alone: bool, indices: np.ndarray) -> Any:
    return rows.take(indices, indices) if alone else (rows.take(indices, indices), None)


def _as_domain(role: str, rows: Any, labels: Any, keys: Sequence[str] | None) -> Domain:
    if not isinstance(rows, Domain):
        return Domain(role, as_dataset(rows, role, keys) if isinstance(rows, Dataset | DataLoader) else rows, labels)
    if labels is not None:
        raise InputError(f"The {role} is a Domain, so give its labels there: Domain(name, rows, labels).")
    return rows
