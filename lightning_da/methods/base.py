"""What every method shares: its data's description, its pipeline, and one way to be fitted, to predict and to load."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, gather_rows, shard
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Predictions
from lightning_da.core.plain import plain, settings_of
from lightning_da.core.schema import Schema
from lightning_da.data.domain import Domain
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk, Encoded
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rows import chunk_indices

FORMAT = 2
"""Of checkpoints. Raise it when an argument or a state key changes, and add a step to ``storage.upgrades``."""

M = TypeVar("M", bound="Method")


class Method(nn.Module):
    """A model that takes its shapes, its outcome and its pipeline from the data that it is fitted on.

    A subclass keeps each constructor argument in an attribute of the same name, and supplies ``build``, ``solve``,
    ``embed``, ``classify`` and ``baseline``. Buffers may change shape in fitting; loading follows them.
    """

    pipeline: Pipeline

    def __init__(self) -> None:
        super().__init__()
        self._schema: Schema | None = None
        self._like = torch.zeros(0)
        self.terms: dict[str, Tensor] = {}
        """The latest training step's loss and its parts."""

    def build(self) -> None:
        """Create parameters and buffers for ``self.schema``. Torch's generator is seeded for this."""
        raise NotImplementedError

    def solve(self, data: TrainingData) -> None:
        """Fill the buffers from ``data.sources``, ``data.source_labels`` and ``data.target``."""
        raise NotImplementedError

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        """The adapted features of rows that have passed the pipeline. Each row's result depends on that row alone."""
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        """The outcome's outputs, which are class logits, from adapted features."""
        raise NotImplementedError

    def baseline(self) -> "Method | None":
        """An unfitted counterpart that sees no target row, or ``None`` if this model sees none itself."""
        raise NotImplementedError

    def default_steps(self, data: TrainingData) -> int:
        """The ``max_steps`` that the defaults were tuned with."""
        return 1

    def allows_mixed_precision(self, data: TrainingData) -> bool:
        return True

    def check_storable(self) -> None:
        """Raise if the model has a part that neither a checkpoint nor ONNX can hold."""

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data."""
        return settings_of(self)

    def sibling(self, kind: type[M]) -> type[M]:
        """The class to make a baseline of the method ``kind`` with. A shell answers with a shell."""
        return kind

    @property
    def needs_source(self) -> bool:
        return True

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            raise InputError(f"This {type(self).__name__} is not fitted. Fit it on a PairedDataModule.")
        return self._schema

    @property
    def classes(self) -> list[Any]:
        return self.schema.classes

    @property
    def preprocessor(self) -> Pipeline:
        """Another name for ``pipeline``."""
        return self.pipeline

    @property
    def group(self) -> Group:
        """The ranks that train this model together."""
        return None

    @property
    def device(self) -> torch.device:
        return self._like.device

    @property
    def dtype(self) -> torch.dtype:
        return self._like.dtype

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._like = fn(self._like)  # so that a model knows where to build its parameters before it has any
        return super()._apply(fn, recurse)

    def fit(self, data: TrainingData, steps: int | None = None) -> Self:
        """Fit in this process, on the model's device, and leave it ready to predict.

        Args:
            steps: For a method that takes gradient steps, their number; by default its own.
        """
        self.attach(data)
        self._fit(data, steps)
        return self.eval()

    def _fit(self, data: TrainingData, steps: int | None) -> None:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            self.solve(data)

    def attach(self, data: TrainingData) -> None:
        """Adopt the data's description and pipeline. A model that is already built keeps its weights."""
        if data.unfit is not None:
            raise InputError(data.unfit)
        if not data.sources and self.needs_source:
            raise InputError(f"This {type(self).__name__} cannot be fitted without source rows. Give it a source.")
        if self._schema is None:
            self._build(data.schema)
        self.check_suits(
            data.schema, ("row_shape", "columns", "classes", "n_sources"), "Create a new model for this data."
        )
        self._schema, self.pipeline = data.schema, copy.deepcopy(data.pipeline).to(self.device)

    def check_suits(self, schema: Schema, fields: Sequence[str], remedy: str) -> None:
        for field in fields:
            if getattr(self.schema, field) != getattr(schema, field):
                raise InputError(f"This model was built for data with other {field}. {remedy}")

    def _build(self, schema: Schema) -> None:
        self._schema, self.pipeline = schema, Pipeline(schema)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(schema.seed)
            self.build()
        self.to(self.device)
        if self.dtype == torch.float64:
            self.double()

    def features(self, rows: Tensor, domain: str = "target") -> Tensor:
        """The adapted features of raw numbers in the model's columns."""
        index = self.schema.domain_index(domain)
        return self.embed(self.pipeline(rows, index).to(self.dtype), index)

    def forward(self, rows: Tensor, domain: str = "target") -> Tensor:
        """Their class probabilities."""
        return self.schema.outcome.activate(self.classify(self.features(rows, domain)))

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        """The class logits. A method that uses the words of a text overrides this."""
        return self.classify(self.features(chunk.rows, domain))

    def probabilities(self, chunk: Chunk, domain: str = "target") -> Tensor:
        if chunk.words is None:
            return self.forward(chunk.rows, domain)
        return self.schema.outcome.activate(self.outputs(chunk, domain))

    def predict(self, rows: Any, domain: str = "target", group: Group = None) -> Predictions:
        """Classify raw rows.

        Args:
            rows: A matrix, DataFrame, ``Dataset`` or :class:`Domain`. Named columns are matched by name, and others
                are left out. Categories, dates, text and gaps are treated as in training.
            domain: Whose statistics to use: ``target``, ``source``, or a source's name.
            group: Ranks that all call this with the same rows, and share the work. Each gets every result.
        """
        return self.schema.outcome.decode(
            self._map(partial(self.probabilities, domain=domain), self._encoded(rows, domain), group)
        )

    def predict_in_chunks(self, rows: Any, domain: str = "target") -> Iterator[Predictions]:
        """:meth:`predict` for some thousand rows at a time, so that their probabilities need not be held together."""
        encoded = self._encoded(rows, domain)
        for indices in chunk_indices(encoded.rows):
            found = self._map_chunk(partial(self.probabilities, domain=domain), encoded, indices, None)
            yield self.schema.outcome.decode(found, first_row=int(indices[0]) + 1)

    def transform(self, rows: Any, domain: str = "target", group: Group = None) -> np.ndarray:
        """The adapted features of raw rows; the arguments are those of :meth:`predict`."""
        return self._map(lambda part: self.features(part.rows, domain), self._encoded(rows, domain), group).numpy()

    def _encoded(self, given: Any, domain: str) -> Encoded:
        if isinstance(given, Domain):
            return given.features_for(self.pipeline, str(self.device))
        if isinstance(given, Encoded):
            return given
        return self.pipeline.encode(given, device=str(self.device), domain=self.schema.domain_index(domain))

    def _map(self, function: Callable[[Chunk], Tensor], encoded: Encoded, group: Group) -> Tensor:
        return torch.cat(
            [self._map_chunk(function, encoded, indices, group) for indices in chunk_indices(encoded.rows)]
        )

    @torch.no_grad()
    def _map_chunk(
        self, function: Callable[[Chunk], Tensor], encoded: Encoded, indices: np.ndarray, group: Group
    ) -> Tensor:
        with self._evaluating():
            chunk = encoded.take(indices[shard(len(indices), group)])
            return gather_rows(function(chunk._replace(rows=chunk.rows.to(self.device))), group).cpu()

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        try:
            yield
        finally:
            for module, training in modes:
                module.training = training

    def save(self, path: str | Path) -> None:
        """Write the whole model, without optimiser state, for :func:`load_model`."""
        from lightning_da.storage.checkpoint import write_model

        write_model(self, Path(path))

    def get_extra_state(self) -> dict[str, Any]:
        schema = plain(dataclasses.asdict(self.schema))
        return {"format": FORMAT, "schema": schema, "float64": self.dtype == torch.float64}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._schema = Schema(**state["schema"])
        self.pipeline = Pipeline(self._schema).to(self.device)

    def _build_saved(self, extra: dict[str, Any]) -> None:
        if extra["float64"]:
            self.double()
        self._build(Schema(**extra["schema"]))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if self._schema is None:
            self._build_saved(state_dict[f"{prefix}_extra_state"])
        for name, buffer in self.named_buffers():
            if (saved := state_dict.get(prefix + name, buffer)).shape != buffer.shape:
                owner, _, attribute = name.rpartition(".")
                # With the saved memory layout too, so that products round as they did before saving.
                setattr(
                    self.get_submodule(owner),
                    attribute,
                    torch.empty_like(saved, dtype=buffer.dtype, device=buffer.device),
                )
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
