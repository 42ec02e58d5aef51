"""The DataModule that pairs labelled source rows with unlabelled target rows."""

import math
import os
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, Trainer
from pytorch_lightning.strategies import ParallelStrategy
from torch import Tensor

from lightning_da.data.domain import Domain
from lightning_da.data.loaders import Loader, PairedBatches, TargetChunks
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.preprocessing import Preprocessor, as_steps
from lightning_da.data.sampling import PairedSampler
from lightning_da.data.schema import TARGET, Schema
from lightning_da.distributed import Group, world_group
from lightning_da.errors import InputError, check_flag, check_integer
from lightning_da.memory import check_memory


class PairedDataModule(LightningDataModule):
    """Yields a :class:`PairedBatch` for each training step. Under DDP each rank gets its part of it.

    Args:
        source: The labelled rows: a matrix, a ``Dataset``, a :class:`Domain`, or a list of Domains.
        labels: The source's labels, unless its Domain or Dataset holds them.
        target: The rows to adapt to: a matrix, a ``Dataset`` or a :class:`Domain`.
        target_labels: Only ever used by ``Trainer.test`` and for the final score.
        batch_size: Rows a side in the global batch, or ``None`` for all rows at every step.
        balanced: Draw the source's classes equally often. A full batch ignores it.
        preprocess: Any of ``l2``, ``row_sum``, ``zscore`` (per domain), ``standardize`` (by the source's
            statistics) and ``rescale`` (all columns by one factor), applied in the order given.
        steps_per_epoch: By default, enough for one pass over the larger side.
        num_workers: Processes that load batches; worthwhile for Datasets that decode files.
        seed: Decides the batches, and the models' initial weights and dropout. By default the one given
            to ``seed_everything``, or 0.
        dtype: The batches' type.
        origin: Plain data on how files became these rows, which the model's checkpoint keeps.
    """

    def __init__(
        self,
        source: Any,
        labels: Any = None,
        target: Any = None,
        target_labels: Any = None,
        *,
        batch_size: int | None = 256,
        balanced: bool = True,
        preprocess: str | list[str] | None = None,
        steps_per_epoch: int | None = None,
        num_workers: int = 0,
        seed: int | None = None,
        dtype: torch.dtype = torch.float32,
        origin: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        check_integer("seed", seed, at_least=0)
        check_integer("num_workers", num_workers, at_least=0)
        check_flag("balanced", balanced)
        if target is None:
            raise InputError("PairedDataModule needs target rows: PairedDataModule(source, labels, target).")
        several = isinstance(source, list | tuple) and len(source) > 0 and isinstance(source[0], Domain)
        sources = [_as_domain("source", part, labels) for part in (source if several else [source])]
        if batch_size is not None:
            check_integer("batch_size", batch_size, at_least=len(sources))
        if seed >= 2**32:
            raise InputError(f"seed must be below 2**32; got {seed}.")
        if steps_per_epoch is not None:
            check_integer("steps_per_epoch", steps_per_epoch)
        self.batch_size, self.balanced, self.num_workers = batch_size, balanced, num_workers
        self.steps_per_epoch = steps_per_epoch

        first, row_shape = sources[0], sources[0].row_shape
        domains = [*sources, _as_domain("target", target, target_labels)]
        domains = [domain.with_columns(first.columns, row_shape, first.name) for domain in domains]
        for domain in domains:
            domain.check_finite()
        *self.source_domains, self.target_domain = domains
        classes = _classes(self.source_domains)

        steps = as_steps(preprocess)
        self.preprocessor = Preprocessor(steps, len(sources), row_shape).fit([domain.rows for domain in domains])
        self.sources = [PreparedRows(part.rows, self.preprocessor, i, dtype) for i, part in enumerate(domains[:-1])]
        self.target = PreparedRows(self.target_domain.rows, self.preprocessor, TARGET, dtype)
        self.source_labels = [class_indices(domain.labels, classes) for domain in self.source_domains]
        self.schema = Schema(
            row_shape=list(row_shape),
            columns=first.columns,
            classes=classes,
            source_names=[domain.name for domain in sources],
            source_sizes=[len(domain) for domain in sources],
            target_name=self.target_domain.name,
            target_size=len(self.target_domain),
            preprocess=steps,
            signed=len(row_shape) != 1 or any(bool(rows.min() < 0) for s in self.sources for _, rows in s.chunks()),
            seed=int(seed),
            origin=origin or {},
        )

    def _current_step(self) -> int:
        # Batches rather than global_step, which stands still under gradient accumulation.
        return 0 if self.trainer is None else self.trainer.fit_loop.epoch_loop.batch_progress.total.ready

    def train_dataloader(self) -> Loader:
        schema = self.schema
        rows = self.batch_size or sum(schema.source_sizes) + schema.target_size
        needed = 2 * rows * math.prod(schema.row_shape) * self.target.dtype.itemsize
        kind = "full batch" if self.batch_size is None else "batch"
        check_memory(needed, f"A {kind} of {rows:,} rows", "Set data.batch_size=256, or less for large rows.")
        labels = [labels.numpy() for labels in self.source_labels]
        sampler = PairedSampler(labels, schema.target_size, self.batch_size, self.balanced, schema.seed)
        group = trainer_group(self.trainer)
        batches = PairedBatches(self.sources, self.source_labels, self.target, sampler, schema.seed, group)
        larger = max(sum(schema.source_sizes), schema.target_size)
        length = self.steps_per_epoch or math.ceil(larger / (self.batch_size or larger))
        return Loader(batches, length, self.num_workers, self._current_step, same=self.batch_size is None)

    def test_dataloader(self) -> Loader:
        if self.target_domain.labels is None:
            raise InputError("Testing needs the target's labels. Pass target_labels, or use predict.")
        return self._target_loader(class_indices(self.target_domain.labels, self.schema.classes))

    def predict_dataloader(self) -> Loader:
        return self._target_loader(None)

    def _target_loader(self, labels: Tensor | None) -> Loader:
        # The package's models carry their own preprocessing. Any other gets rows as it did in training.
        raw = self.trainer is not None and getattr(self.trainer.lightning_module, "takes_raw_rows", False)
        chunks = TargetChunks(self.target, labels, raw, trainer_group(self.trainer))
        return Loader(chunks, len(chunks.chunks), self.num_workers)


def trainer_group(trainer: Trainer | None) -> Group:
    """The ranks that share each of this Trainer's batches."""
    return world_group() if trainer is not None and isinstance(trainer.strategy, ParallelStrategy) else None


def class_indices(labels: np.ndarray, classes: list[Any]) -> Tensor:
    """Each label's position in ``classes``, or ``len(classes)`` if it is not there. 3 and "3" are the same."""
    position = {str(name): index for index, name in enumerate(classes)}
    names, inverse = np.unique(labels, return_inverse=True)
    return torch.tensor([position.get(str(name), len(classes)) for name in names.tolist()])[inverse]


def _as_domain(role: str, rows: Any, labels: Any) -> Domain:
    if not isinstance(rows, Domain):
        return Domain(role, rows, labels)
    if labels is not None:
        raise InputError(f"The {role} is a Domain, so give its labels there: Domain(name, rows, labels).")
    return rows


def _classes(sources: list[Domain]) -> list[Any]:
    for domain in sources:
        if domain.labels is None:
            raise InputError(f"{domain.name} has no labels. A source needs one for each row.")
    classes = np.unique(np.concatenate([domain.labels for domain in sources])).tolist()
    if len(classes) < 2:
        names = " and ".join(domain.name for domain in sources)
        raise InputError(f"Every row of {names} has the label {classes[0]!r}. A source needs at least two classes.")
    return classes
