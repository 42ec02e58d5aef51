"""What every model shares: its data's description, one way to predict, and one way to be saved."""

import copy
import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from lightning_da.data.datamodule import PairedDataModule, trainer_group
from lightning_da.data.domain import Domain, chunk_indices, take
from lightning_da.data.preprocessing import Preprocessor
from lightning_da.data.schema import Schema
from lightning_da.distributed import Group, gather_rows, mean_over, shard
from lightning_da.errors import InputError
from lightning_da.models.checkpoint import HEADER, header, plain, write_tensors


class Predictions(NamedTuple):
    """One entry a row, in the input's order."""

    labels: np.ndarray
    """The predicted classes, as the source named them."""
    confidence: np.ndarray
    """The top class probability. It is not calibrated."""
    probabilities: np.ndarray
    """Of shape (rows, classes), with the classes in the order of ``model.classes``."""


class AdaptationModule(pl.LightningModule):
    """A model that takes its shapes, class names and preprocessing from a :class:`PairedDataModule`.

    A subclass keeps each constructor argument in an attribute of the same name, and supplies ``build``,
    ``embed``, ``classify`` and ``baseline``. Buffers may change shape in fitting; loading follows them.
    """

    takes_raw_rows = True
    """Tells the DataModule that this model preprocesses the rows that it is tested on."""

    if TYPE_CHECKING:
        dtype: torch.dtype  # Lightning's annotation also allows a string

    def __init__(self) -> None:
        super().__init__()
        self._schema: Schema | None = None
        self.terms: dict[str, Tensor] = {}
        """The latest training step's loss and its parts."""

    def build(self) -> None:
        """Create parameters and buffers for ``self.schema``. Torch's generator is seeded for this."""
        raise NotImplementedError

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        """The adapted features of preprocessed rows. Each row's result depends on that row alone."""
        raise NotImplementedError

    def classify(self, features: Tensor) -> Tensor:
        """Class logits from adapted features."""
        raise NotImplementedError

    def baseline(self) -> "AdaptationModule | None":
        """An unfitted counterpart that sees no target row, or ``None`` if this model sees none itself."""
        raise NotImplementedError

    def default_steps(self, data: PairedDataModule) -> int:
        """The ``max_steps`` that the defaults were tuned with."""
        raise NotImplementedError

    def allows_mixed_precision(self, data: PairedDataModule) -> bool:
        return True

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            raise InputError(f"This {type(self).__name__} is not fitted. Call Trainer.fit with a PairedDataModule.")
        return self._schema

    @property
    def classes(self) -> list[Any]:
        return self.schema.classes

    @property
    def group(self) -> Group:
        """The ranks that train this model together."""
        return trainer_group(self._trainer)

    @property
    def data(self) -> PairedDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, PairedDataModule):
            raise InputError("Pass a PairedDataModule: trainer.fit(model, PairedDataModule(source, labels, target)).")
        return data

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data."""
        names = inspect.signature(type(self)).parameters
        return {name: plain(getattr(self, name)) for name in names if hasattr(self, name)}

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.attach(self.data)
        elif isinstance(data := getattr(self.trainer, "datamodule", None), PairedDataModule):
            fields = ["row_shape", *(["columns"] if self.schema.columns and data.schema.columns else [])]
            fields += ["classes"] if stage == "test" else []
            self._check_suits(data, fields, "Use model.predict(rows), which matches columns by name.")

    def _check_suits(self, data: PairedDataModule, fields: Sequence[str], remedy: str) -> None:
        for field in fields:
            if getattr(self.schema, field) != getattr(data.schema, field):
                raise InputError(f"This model was built for data with other {field}. {remedy}")

    def attach(self, data: PairedDataModule) -> None:
        """Adopt the data's description and preprocessing. A model that is already built keeps its weights."""
        if self._schema is None:
            self._build(data.schema)
        self._check_suits(data, ("row_shape", "columns", "classes", "n_sources"), "Create a new model for this data.")
        self._schema = data.schema
        self.preprocessor = copy.deepcopy(data.preprocessor).to(self.device)

    def _build(self, schema: Schema) -> None:
        self._schema = schema
        self.preprocessor = Preprocessor(schema.preprocess, schema.n_sources, schema.row_shape)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(schema.seed)
            self.build()
        self.to(self.device)
        if self.dtype == torch.float64:
            self.double()

    def features(self, rows: Tensor, domain: str = "target") -> Tensor:
        """The adapted features of raw rows."""
        index = self.schema.domain_index(domain)
        return self.embed(self.preprocessor(rows, index).to(self.dtype), index)

    def forward(self, rows: Tensor, domain: str = "target") -> Tensor:
        """Class probabilities of raw rows."""
        return self.classify(self.features(rows, domain)).softmax(1)

    def predict(self, rows: Any, domain: str = "target", group: Group = None) -> Predictions:
        """Classify raw rows.

        Args:
            rows: A matrix, ``Dataset`` or :class:`Domain`. Named columns are matched by name.
            domain: Whose statistics to use: ``target``, ``source``, or a source's name.
            group: Ranks that all call this with the same rows, and share the work. Each gets every result.
        """
        return self._predictions(self._map(self.forward, rows, domain, group))

    def transform(self, rows: Any, domain: str = "target", group: Group = None) -> np.ndarray:
        """The adapted features of raw rows; the arguments are those of :meth:`predict`."""
        return self._map(self.features, rows, domain, group).numpy()

    @torch.no_grad()
    def _map(self, function: Any, rows: Any, domain: str, group: Group) -> Tensor:
        given = rows if isinstance(rows, Domain) else Domain("The input", rows)
        given = given.with_columns(self.schema.columns, self.schema.row_shape, "the model")
        given.check_finite()
        modes = [(module, module.training) for module in self.modules()]
        self.eval()
        try:
            results = []
            for indices in chunk_indices(given.rows):
                own = indices[shard(len(indices), group)]
                result = function(take(given.rows, own, seeds=own).to(self.device), domain)
                results.append(gather_rows(result, group).cpu())
            return torch.cat(results)
        finally:
            for module, training in modes:
                module.training = training

    def _predictions(self, probabilities: Tensor) -> Predictions:
        if not probabilities.isfinite().all():
            row = int(probabilities.isfinite().all(1).logical_not().nonzero()[0]) + 1
            raise InputError(f"The prediction for row {row} is not finite. Check that row for NaN or huge values.")
        confidence, indices = probabilities.max(1)
        return Predictions(np.asarray(self.classes)[indices.numpy()], confidence.numpy(), probabilities.numpy())

    def _whole_chunk(self, rows: Tensor) -> Tensor:
        with torch.autocast(rows.device.type, enabled=False):
            return gather_rows(self(rows), self.group)

    def predict_step(self, batch: tuple[Tensor, None], batch_idx: int) -> Predictions:
        """Every rank returns the whole chunk's predictions, in order."""
        return self._predictions(self._whole_chunk(batch[0]).cpu())

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        correct = self._whole_chunk(batch[0]).argmax(1) == gather_rows(batch[1], self.group)
        self.log("target_accuracy", 100 * mean_over(correct.double()), batch_size=len(correct), sync_dist=True)

    def get_extra_state(self) -> dict[str, Any]:
        return {"schema": plain(dataclasses.asdict(self.schema)), "float64": self.dtype == torch.float64}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._schema = Schema(**state["schema"])

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        if self._schema is None:
            if state_dict["_extra_state"]["float64"]:
                self.double()
            self._build(Schema(**state_dict["_extra_state"]["schema"]))
        for name, buffer in self.named_buffers():
            if name in state_dict and state_dict[name].shape != buffer.shape:
                owner, _, attribute = name.rpartition(".")
                # With the saved memory layout too, so that products round as they did before saving.
                resized = torch.empty_like(state_dict[name], dtype=buffer.dtype, device=buffer.device)
                setattr(self.get_submodule(owner), attribute, resized)
        return super().load_state_dict(state_dict, strict, assign)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[HEADER] = header(type(self).__name__)
        checkpoint["hyper_parameters"] = self.settings()

    def save(self, path: str | Path) -> None:
        """Write the whole model, without optimiser state, for :func:`load_model`."""
        state = {key: value.cpu() if isinstance(value, Tensor) else value for key, value in self.state_dict().items()}
        checkpoint = {"state_dict": state, "pytorch-lightning_version": pl.__version__}
        self.on_save_checkpoint(checkpoint)
        write_tensors(Path(path), checkpoint)
