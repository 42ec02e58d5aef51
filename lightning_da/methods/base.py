"""What every method shares: its data's description, its pipeline, and one way to be fitted, to predict and to load."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, gather_rows, shard
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import Classes, OpenClasses
from lightning_da.core.plain import plain, settings_of
from lightning_da.core.schema import UNKNOWN, Schema
from lightning_da.core.values import Values
from lightning_da.data.domain import Domain
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk, Encoded
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rows import chunk_indices
from lightning_da.methods.companions.novelty import Novelty, novelty_of
from lightning_da.methods.companions.records import Records
from lightning_da.methods.companions.spread import Spread, fit_spread
from lightning_da.methods.following import followed, next_data, records_of

FORMAT = 2
"""Of checkpoints. Raise it when an argument or a state key changes, and add a step to ``storage.upgrades``."""
REGRESSORS = "auto, dsf, or a network such as dwmd, dann or source_only"

M = TypeVar("M", bound="Method")


class Method(nn.Module):
    """A model that takes its shapes, its outcome and its pipeline from the data that it is fitted on.

    A subclass keeps each constructor argument in an attribute of the same name, and supplies ``build``, ``solve``,
    ``embed``, ``classify`` and ``baseline``. Buffers may change shape in fitting; loading follows them.
    """

    pipeline: Pipeline
    regresses: ClassVar[bool] = False
    """Whether it can predict values."""
    takes_answers: ClassVar[bool] = False
    """Whether ``solve`` has its own use for ``data.answers``. Otherwise they join the source."""
    takes_names: ClassVar[bool] = False
    """Whether it can be fitted on the classes' names in place of a source."""
    follows: ClassVar[bool] = False
    """Whether it supplies ``follow``."""
    unknown = False
    """Whether a row may be predicted as of no class. Such target rows are left out of the fit."""

    def __init__(self) -> None:
        super().__init__()
        self._schema: Schema | None = None
        self._like = torch.zeros(0)
        self.terms: dict[str, Tensor] = {}
        """The latest training step's loss and its parts."""
        self.doubt: Novelty | Spread | None = None
        """Gives one more number for each row: its unknown score, or half its interval."""
        self._records: Records | TrainingData | None = None
        self._known_rows: np.ndarray | None = None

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

    def classify_in(self, features: Tensor, domain: int) -> Tensor:
        """For a method whose outputs depend on the domain too."""
        return self.classify(features)

    def follow(self, data: TrainingData) -> list[str]:
        """Adapt the fitted model to another target, and say what was done. The source rows are stand-ins."""
        raise NotImplementedError

    def baseline(self) -> "Method | None":
        """An unfitted counterpart that sees no target row, or ``None`` if this model sees none itself."""
        raise NotImplementedError

    def untuned_encoder(self) -> nn.Module | None:
        """For a method that is given pixels, a network to read them with that its training has not shaped."""
        return None

    def baseline_for(self, schema: Schema) -> "Method | None":
        """For a method whose counterpart depends on the outcome."""
        return self.baseline()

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
    def outcome(self) -> Classes | Values:
        """What decodes its predictions."""
        return OpenClasses(self.classes) if self.unknown else self.schema.outcome

    @property
    def records(self) -> Records | None:
        """Worked out when first needed. ``None`` for rows that are no matrix, and for checkpoints of format 1."""
        if isinstance(self._records, TrainingData):
            self._records = Records.of(self._records)
        return self._records

    @records.setter
    def records(self, records: Records | None) -> None:
        self._records = records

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
        self._fit(self.known_part(data), steps)
        return self.eval()

    def _fit(self, data: TrainingData, steps: int | None) -> None:
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            self.solve(data if self.takes_answers else data.pooled())
            self.fit_intervals(data)

    def known_part(self, data: TrainingData) -> TrainingData:
        """``data``, which was attached, without the target rows that are of no class."""
        return data if self._known_rows is None else data.with_target_rows(self._known_rows)

    @torch.no_grad()
    def fit_intervals(self, data: TrainingData) -> None:
        """For values, from the errors on the source and on the answers."""
        if isinstance(self.doubt, Spread):
            with self._evaluating():
                fit_spread(self.doubt, data, self._as_predicted)

    def _as_predicted(self, rows: Tensor, domain: int) -> tuple[Tensor, Tensor]:
        features = self.embed(rows.to(self.device, self.dtype), domain)
        return features, self.classify_in(features, domain)[:, 0]

    def attach(self, data: TrainingData) -> None:
        """Adopt the data's description and pipeline. A model that is already built keeps its weights."""
        if data.unfit is not None:
            raise InputError(data.unfit)
        if not data.sources and self.needs_source:
            raise InputError(f"This {type(self).__name__} cannot be fitted without source rows. Give it a source.")
        self.check_task(data.schema)
        if self._schema is None:
            self._build(data.schema)
        self.check_suits(
            data.schema,
            ("row_shape", "columns", "classes", "quantity", "n_sources"),
            "Create a new model for this data.",
        )
        self._schema, self.pipeline = data.schema, copy.deepcopy(data.pipeline).to(self.device)
        if data.sources:
            self._records = data
            self.find_unknown(data)

    def retarget(self, data: TrainingData) -> None:
        """Adopt the description and the pipeline of another target for the same source."""
        self._schema, self.pipeline = data.schema, copy.deepcopy(data.pipeline).to(self.device)
        self.find_unknown(data)

    def adapted(self, rows: Any, answers: Any = None, shift: str = UNKNOWN) -> Self:
        """A copy that is adapted to new target rows, without the source.

        Args:
            rows: As for :meth:`predict`.
            answers: This and ``shift`` are as for :class:`PairedDataModule` and :class:`Files`.
        """
        records_of(self)
        encoded = rows.features_for(self.pipeline) if isinstance(rows, Domain) else self.pipeline.encode(rows)
        target = Domain("target", encoded.rows).encoded(encoded, self.schema.columns, [], None)
        return followed(self, next_data(self, target, answers, shift, self.schema.seed)).model

    def find_unknown(self, data: TrainingData) -> None:
        if self.unknown:
            novelty = novelty_of(data)
            known = np.concatenate([indices[(novelty(rows) <= 0.5).numpy()] for indices, rows in data.target.chunks()])
            self.doubt, self._known_rows = (
                copy.deepcopy(novelty).to(self.device, self.dtype),
                known if len(known) else None,
            )

    def check_task(self, schema: Schema) -> None:
        """Raise if this method cannot predict the schema's outcome."""
        if schema.is_regression and not self.regresses:
            raise InputError(
                f"{type(self).__name__.removesuffix('Module')} cannot predict values, only classes. For a regression, "
                f"choose the model {REGRESSORS}."
            )
        if schema.from_names and (self.unknown or not self.takes_names):
            raise InputError(
                "Only model=auto, without model.unknown, works from class names alone. Or give data.source."
            )
        if self.unknown and schema.is_regression:
            raise InputError("unknown=true is for classes. For values, an interval widens instead.")

    def check_suits(self, schema: Schema, fields: Sequence[str], remedy: str) -> None:
        for field in fields:
            if getattr(self.schema, field) != getattr(schema, field):
                raise InputError(f"This model was built for data with other {field}. {remedy}")

    def _build(self, schema: Schema) -> None:
        self._schema, self.pipeline = schema, Pipeline(schema)
        self.doubt = Spread() if schema.is_regression else Novelty() if self.unknown else None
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
        """Their class probabilities, or their standardised values; followed by the doubt, if the model has one."""
        return self.with_features(Chunk(rows), domain)[0]

    def with_features(self, chunk: Chunk, domain: str = "target") -> tuple[Tensor, Tensor]:
        """What ``forward`` gives, and the adapted features."""
        index, features = self.schema.domain_index(domain), self.features(chunk.rows, domain)
        outputs = self.classify_in(features, index) if chunk.words is None else self.outputs(chunk, domain)
        activated = self.schema.outcome.activate(outputs)
        if self.doubt is not None:
            doubt = self.doubt(self.pipeline(chunk.rows, index).to(self.dtype), features, outputs)
            activated = torch.cat([activated, doubt[:, None]], 1)
        return activated, features

    def outputs(self, chunk: Chunk, domain: str = "target") -> Tensor:
        """The class logits. A method that uses the words of a text overrides this."""
        return self.classify_in(self.features(chunk.rows, domain), self.schema.domain_index(domain))

    def probabilities(self, chunk: Chunk, domain: str = "target") -> Tensor:
        return self.forward(chunk.rows, domain) if chunk.words is None else self.with_features(chunk, domain)[0]

    def predict(self, rows: Any, domain: str = "target", group: Group = None) -> Any:
        """The :class:`Predictions` for raw rows; or :class:`ValuePredictions`, or :class:`OpenPredictions`.

        Args:
            rows: A matrix, DataFrame, ``Dataset`` or :class:`Domain`. Named columns are matched by name, and others
                are left out. Categories, dates, text and gaps are treated as in training.
            domain: Whose statistics to use: ``target``, ``source``, or a source's name.
            group: Ranks that all call this with the same rows, and share the work. Each gets every result.
        """
        return self.outcome.decode(
            self._map(partial(self.probabilities, domain=domain), self._encoded(rows, domain), group)
        )

    def predict_in_chunks(self, rows: Any, domain: str = "target") -> Iterator[Any]:
        """:meth:`predict` for some thousand rows at a time, so that their probabilities need not be held together."""
        encoded = self._encoded(rows, domain)
        for indices in chunk_indices(encoded.rows):
            found = self._map_chunk(partial(self.probabilities, domain=domain), encoded, indices, None)
            yield self.outcome.decode(found, first_row=int(indices[0]) + 1)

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
        """Into one tensor made at the start: small results kept between large temporaries would fragment the heap."""
        whole = torch.empty(0)
        for indices in chunk_indices(encoded.rows):
            part = self._map_chunk(function, encoded, indices, group)
            if indices[0] == 0:
                whole = part.new_empty(len(cast(Sized, encoded.rows)), *part.shape[1:])
            whole[indices[0] : indices[-1] + 1] = part
        return whole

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

    def forget_source_rows(self) -> Self:
        """Replace any stored source rows with means of at least five, or of a smaller class. Predictions may change."""
        for module in list(self.modules())[1:]:
            getattr(module, "forget_source_rows", tuple)()
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_records": self.records}  # and not the data

    def save(self, path: str | Path) -> None:
        """Write the whole model, without optimiser state, for :func:`load_model`."""
        from lightning_da.storage.checkpoint import write_model

        write_model(self, Path(path))

    def get_extra_state(self) -> dict[str, Any]:
        schema = plain(dataclasses.asdict(self.schema))
        records = self.records and self.records.plain()
        return {"format": FORMAT, "schema": schema, "float64": self.dtype == torch.float64, "records": records}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._schema, self._records = Schema(**state["schema"]), Records.stored(state.get("records"))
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
