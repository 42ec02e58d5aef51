"""What makes a method a LightningModule.

These are mixins that import no Lightning namespace, so that ``modules`` and ``unified`` can each put their own beneath.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, gather_rows, mean_over
from lightning_da.core.errors import InputError
from lightning_da.core.schema import UNKNOWN, Schema
from lightning_da.data.loaders import Batch
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.encoding import Chunk
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.base import Method, check_same
from lightning_da.methods.source_free import adapt_to_rows
from lightning_da.methods.stepped import CHECK_EVERY, Stepped
from lightning_da.storage import pickles
from lightning_da.storage.checkpoint import check_intact, description, state_of, write_tensors
from lightning_da.storage.upgrades import upgraded
from lightning_da.training.datamodule import PairedData, trainer_group
from lightning_da.training.released import ReleasedMembers

if TYPE_CHECKING:
    _Stepped = Stepped
else:  # the class that puts a mixin to use supplies the method
    _Stepped = object

M = TypeVar("M", bound=Method)


def _unwrapped(data: PairedData | TrainingData) -> TrainingData:
    return data.training if isinstance(data, PairedData) else data


class Shell(ReleasedMembers):
    """Hands the method its training data, and gives the Trainer testing, prediction and checkpoints."""

    takes_raw_rows = True
    """Tells the DataModule that this model passes the rows that it is tested on through its own pipeline."""

    _shells: ClassVar[dict[tuple[type, type], Any]] = {}
    """The public class of each method and Lightning namespace."""

    if TYPE_CHECKING:  # LightningModule's
        trainer: Any
        _trainer: Any
        log: Any
        log_dict: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if issubclass(cls, Method):
            method = next(base for base in cls.__mro__ if issubclass(base, Method) and not issubclass(base, Shell))
            Shell._shells.setdefault((method, cls._namespace()), cls)
            cls.__doc__ = cls.__doc__ or method.__doc__

    @classmethod
    def _namespace(cls) -> type:
        return next(base for base in reversed(cls.__mro__) if base.__name__ == "LightningModule")

    def sibling(self, kind: type[M]) -> type[M]:
        return Shell._shells[kind, self._namespace()]

    @property
    def data(self) -> PairedData:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, PairedData):
            raise InputError("Pass a PairedDataModule: trainer.fit(model, PairedDataModule(source, labels, target)).")
        return data

    @property
    def training_data(self) -> TrainingData:
        return self.known_part(self.data.training)

    @property
    def group(self) -> Group:
        return trainer_group(self._trainer)

    def attach(self, data: PairedData | TrainingData) -> None:
        super().attach(_unwrapped(data))

    def default_steps(self, data: PairedData | TrainingData) -> int:
        return super().default_steps(_unwrapped(data))

    def fit(self, data: PairedData | TrainingData, steps: int | None = None) -> Self:
        """Fit without a Trainer: in this process, on the model's device, and with none of Lightning's hooks."""
        self._trainer = None
        return super().fit(_unwrapped(data), steps)

    def adapted(self, rows: Any, answers: Any = None, shift: str = UNKNOWN) -> Self:
        """A copy that is adapted to new target rows, without the source.

        Args:
            rows: As for :meth:`predict`.
            answers: This and ``shift`` are as for :class:`PairedDataModule` and :class:`Files`.
        """
        return adapt_to_rows(self, rows, answers, shift)

    def baseline_for(self, schema: Schema, has_answers: bool = True) -> Method | None:
        """``baseline()``, or ridge regression if that cannot predict values. Only answers adapt an outside model."""
        baseline = None if self.needs_raw_rows and not has_answers else self.baseline()
        if baseline is not None and schema.is_regression and not baseline.regresses:
            return self.sibling(Auto)(adapt=False, learner="ridge")
        return baseline

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.attach(self.data)
        elif isinstance(data := getattr(self.trainer, "datamodule", None), PairedData):
            fields = ["row_shape", *(["columns"] if self.schema.columns and data.schema.columns else [])]
            fields += [] if stage == "predict" else ["classes", "quantity"]
            check_same(self.schema, data.schema, fields, "Use model.predict(rows), which matches columns by name.")
            own, other = (getattr(each.encoding, "digest", None) for each in (self.pipeline, data.preprocessor))
            if own != other:
                raise InputError("This model encodes its columns as other data taught it. Use model.predict(rows).")

    def _whole_chunk(self, rows: Tensor | Chunk) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return gather_rows(self._score_chunk(rows) if isinstance(rows, Chunk) else self(rows), self.group)

    def predict_step(self, batch: tuple[Tensor, None], batch_idx: int) -> Any:
        """Every rank returns the whole chunk's predictions, in order."""
        return self._decode(self._whole_chunk(batch[0]).cpu())

    def test_step(self, batch: tuple[Tensor, Tensor], batch_idx: int) -> None:
        activated, columns = self.heads.split(self._whole_chunk(batch[0]), self.outcome)
        self._log_means("target", self.outcome.row_scores(activated, gather_rows(batch[1], self.group), columns))

    @property
    def validation_step(self) -> Any:
        """``None`` unless there are rows to validate on, which Lightning takes for a model without this hook."""
        data = getattr(self._trainer, "datamodule", None)
        return self._validate if isinstance(data, PairedData) and data.validates and self._can_validate() else None

    def _can_validate(self) -> bool:
        return True

    def _validate(self, batch: tuple[Tensor | Chunk, Tensor, str], batch_idx: int) -> None:
        """Every rank has all the rows."""
        rows, labels, source = batch
        chunk, outcome = rows if isinstance(rows, Chunk) else Chunk(rows), self.schema.outcome
        with torch.autocast(self.device.type, enabled=False):
            outputs = self._infer_raw(chunk.rows, source, chunk.words).outputs
        self._log_means("val", {"loss": outcome.loss(outputs, labels)} | outcome.row_scores(outputs, labels))

    def _log_means(self, prefix: str, scores: dict[str, Tensor]) -> None:
        for name, values in scores.items():
            self.log(f"{prefix}_{name}", mean_over(values), batch_size=len(values), sync_dist=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(description(self))

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Lightning's, after checking a local file against its checksums."""
        if isinstance(checkpoint_path, str | Path) and Path(checkpoint_path).is_file():
            check_intact(Path(checkpoint_path))
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)  # type: ignore[misc]

    def save(self, path: str | Path) -> None:
        checkpoint = state_of(self)
        self.on_save_checkpoint(checkpoint)
        write_tensors(Path(path), checkpoint)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        own = {key.removeprefix(prefix): state_dict.pop(key) for key in list(state_dict) if key.startswith(prefix)}
        state_dict.update({prefix + key: value for key, value in self._expected(upgraded(own)).items()})
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def _expected(self, state: dict[str, Any]) -> dict[str, Any]:
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if pickles.is_format_1(state):
            pickles.revive(self, state)
        else:
            super().__setstate__(pickles.with_heads(state))
            pickles.gather_stages(self)


class SolvingShell(Shell):
    """For a method that is solved in one go. Every rank solves the whole problem, so no strategy changes the answer.

    Only a user's own Trainer needs this: the commands and the estimator call ``fit``.
    """

    automatic_optimization = False

    def solve(self, data: PairedData | TrainingData) -> None:
        super().solve(_unwrapped(data))

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":  # DDP refuses a module with nothing to train
            self.placeholder = nn.Parameter(torch.zeros(()))

    def teardown(self, stage: str) -> None:
        self._parameters.pop("placeholder", None)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.pop(f"{prefix}placeholder", None)

    def _expected(self, state: dict[str, Any]) -> dict[str, Any]:
        return state | dict(self.named_parameters(recurse=False))

    def _can_validate(self) -> bool:
        return self.trainer.state.fn != "fit"

    def configure_optimizers(self) -> None:
        return None

    def on_train_start(self) -> None:
        self._fit(self.training_data, None)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int:
        self.trainer.fit_loop.max_epochs = self.trainer.current_epoch + 1
        return -1  # ends the epoch, and with it the fit

    def training_step(self, batch: Any, batch_idx: int) -> None:
        """Never reached; the Trainer insists that it exists."""


class SteppingShell(Shell, _Stepped):
    """For a method that takes gradient steps."""

    @property
    def global_step(self) -> int:
        return super().global_step if self._trainer is None else self._trainer.global_step

    @property
    def training_device(self) -> torch.device:
        return self.device if self._trainer is None else self._trainer.strategy.root_device

    @property
    def clips_gradients(self) -> bool:
        return self._trainer is not None and bool(self._trainer.gradient_clip_val)

    def configure_optimizers(self) -> Any:
        steps = self.trainer.estimated_stepping_batches
        optimizer, scheduler = self.new_optimizer(self.data.training, steps if steps > 0 else math.inf)
        if scheduler is None:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        self.begin_step()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self.batch_loss(batch)

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # Only on logging steps, since self.log is slow.
        every = self.trainer.log_every_n_steps
        if self.terms and self.global_step % (every or CHECK_EVERY) == 0:
            self.check_loss()
            if every and self.trainer.loggers:
                self.log_dict(self.terms, batch_size=1)

    def on_validation_start(self) -> None:
        self._settle_if_fitting()

    def on_train_end(self) -> None:
        self.finish(self.training_data)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._settle_if_fitting():  # so that a checkpoint from the middle of training predicts too
            checkpoint["state_dict"] = self.state_dict()
        super().on_save_checkpoint(checkpoint)

    def _settle_if_fitting(self) -> bool:
        if stale := self.is_unsettled and self._trainer is not None:
            self.settle(self.training_data)
        return stale
