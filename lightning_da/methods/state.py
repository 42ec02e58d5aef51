"""What a method holds beside its own weights, and how all of it is saved and loaded."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.expectation import Expectation
from lightning_da.core.plain import plain, settings_of
from lightning_da.core.schema import Schema
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.methods.buffers import resize_buffers
from lightning_da.methods.heads.base import Model
from lightning_da.methods.heads.registry import HEADS, Heads
from lightning_da.methods.records import Records
from lightning_da.methods.source_summary import SourceSummary

FORMAT = 3
"""Of checkpoints. Raise it when an argument or a state key changes, and add a step to ``storage.upgrades``."""


class Storable(nn.Module):
    """A module that is built for its data's schema. Its ``state_dict`` holds that schema, so it can be built again.

    A subclass keeps each constructor argument in an attribute of the same name. Buffers may change shape in fitting.
    """

    pipeline: Pipeline
    unknown = False
    """Whether a row may be predicted as of no class. Such target rows are left out of the fit."""
    expected: Expectation | None = None
    """What its run estimated. ``None`` if no run has judged it, as for checkpoints before format 3."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = Heads()
        self._schema: Schema | None = None
        self._like = torch.zeros(0)
        self._records: Records | None = None
        self._unrecorded: TrainingData | None = None

    def build(self) -> None:
        """Create parameters and buffers for ``self.schema``. Torch's generator is seeded for this."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data."""
        return settings_of(self)

    def check_storable(self) -> None:
        """Raise if the model has a part that neither a checkpoint nor ONNX can hold."""

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            raise InputError(f"This {type(self).__name__} is not fitted. Fit it on a PairedDataModule.")
        return self._schema

    @property
    def records(self) -> Records | None:
        """Summaries of the training data. ``None`` for rows that are no matrix, and for checkpoints of format 1."""
        self.release_data()
        return self._records

    @records.setter
    def records(self, records: Records | None) -> None:
        self._records, self._unrecorded = records, None

    @property
    def source_summary(self) -> SourceSummary | None:
        """What stands in for the source when the model is adapted without it."""
        return None if self.records is None else self.records.source

    def release_data(self) -> None:
        """Compute ``records`` now, and let go of the training data. A model that is never saved need not do so."""
        if self._unrecorded is not None:
            self.records = Records.of(self._unrecorded)

    @property
    def device(self) -> torch.device:
        return self._like.device

    @property
    def dtype(self) -> torch.dtype:
        return self._like.dtype

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._like = fn(self._like)  # so that a model knows where to build its parameters before it has any
        return super()._apply(fn, recurse)

    def _build(self, schema: Schema) -> None:
        self._schema, self.pipeline = schema, Pipeline(schema)
        self.heads = Heads(name for name, kind in HEADS.items() if kind.applies_to(cast(Model, self)))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(schema.seed)
            self.build()
        self.to(self.device)
        if self.dtype == torch.float64:
            self.double()

    def _build_saved(self, extra: dict[str, Any]) -> None:
        if extra["float64"]:
            self.double()
        self._build(Schema(**extra["schema"]))

    def __getstate__(self) -> dict[str, Any]:
        self.release_data()
        return super().__getstate__()

    def get_extra_state(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "schema": plain(dataclasses.asdict(self.schema)),
            "float64": self.dtype == torch.float64,
            "records": None if self.records is None else self.records.plain(),
            "heads": list(self.heads),
            "expected": self.expected and self.expected._asdict(),
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._schema, self.records = Schema(**state["schema"]), Records.stored(state.get("records"))
        self.pipeline = Pipeline(self._schema).to(self.device)
        self.expected = Expectation(**state["expected"]) if state.get("expected") else None

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if self._schema is None:
            self._build_saved(state_dict[f"{prefix}_extra_state"])
        if (extra := state_dict.get(f"{prefix}_extra_state")) is not None and extra["heads"] != list(self.heads):
            self.heads = Heads(extra["heads"]).to(self.device, self.dtype).train(self.training)
        resize_buffers(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
