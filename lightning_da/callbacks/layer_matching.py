"""Adds feature matching to a named layer of a module that was written without it."""

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from lightning_da.data.datamodule import PairedDataModule, trainer_group
from lightning_da.data.loaders import PairedBatch
from lightning_da.distributed import global_sum
from lightning_da.errors import InputError, check_choice, check_number, suggestion
from lightning_da.metrics._dwmd import DWMD
from lightning_da.models.matching import Matching, by_source
from lightning_da.models.ramps import RAMPS, ramp_value


class LayerMatching(Callback):
    """Makes an ordinary supervised LightningModule adapt, when it is fitted on a :class:`PairedDataModule`.

    The module's ``training_step`` gets ``(source rows, labels)`` and returns their mean loss, as it always did.
    This callback passes the target rows through ``module(rows)``, and adds the discrepancy between the two
    outputs of ``layer`` to that loss. Under DDP the sum equals that of one process on the global batch.

    Args:
        layer: A name from ``module.named_modules()``. Its output is flattened to one vector a row.
        metric: A ``Discrepancy``, or any ``metric(source, target)`` without parameters. By default ``DWMD()``.
        weight: By default the metric's own ``default_weight``.
        ramp: How the weight rises from 0 over the fit: ``sigmoid``, ``linear`` or ``none``.
    """

    def __init__(
        self,
        layer: str,
        metric: Callable[[Tensor, Tensor], Tensor] | None = None,
        weight: float | None = None,
        ramp: str = "sigmoid",
    ) -> None:
        self.layer, self.ramp, self.matching = layer, ramp, Matching(DWMD() if metric is None else metric)
        self.weight = self.matching.metric.default_weight if weight is None else weight
        check_number("weight", self.weight, at_least=0)
        check_choice("ramp", ramp, RAMPS)
        if any(parameter.requires_grad for parameter in self.matching.parameters()):
            raise InputError("LayerMatching cannot train a metric's own parameters. Call it in your training_step.")

    @property
    def state_key(self) -> str:
        return self._generate_state_key(layer=self.layer)

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.matching.state_dict())

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.matching.load_state_dict(state_dict)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        layers = [name for name, _ in pl_module.named_modules() if name]
        if self.layer not in layers:
            raise InputError(f"The module has no layer {self.layer!r}.{suggestion(self.layer, layers)}")
        data = getattr(trainer, "datamodule", None)
        if not isinstance(data, PairedDataModule):
            raise InputError("LayerMatching needs target rows. Fit on a PairedDataModule.")
        if not pl_module.automatic_optimization:
            raise InputError("LayerMatching needs automatic optimisation. Call the metric in your training_step.")
        self.matching.expand(1, data.schema.n_sources)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if "training_step" in vars(pl_module):
            raise InputError("Use one LayerMatching a module. For more layers, call the metric in your training_step.")
        supervised_step = pl_module.training_step
        self.matching.to(pl_module.device)

        def training_step(batch: PairedBatch, *index: int) -> Any:
            # Lightning passes the batch's index only if the class's own method takes it.
            return self._step(pl_module, lambda pair: supervised_step(pair, *index), batch)

        pl_module.training_step = functools.wraps(supervised_step)(training_step)  # type: ignore[method-assign]

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        vars(pl_module).pop("training_step", None)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)

    def _step(self, module: LightningModule, supervised_step: Callable[[Any], Any], batch: PairedBatch) -> Any:
        trainer, layer = module.trainer, module.get_submodule(self.layer)
        group = trainer_group(trainer)
        with _outputs_of(layer) as source:
            result = supervised_step((batch.source, batch.labels))
        with _outputs_of(layer) as target:
            module(batch.target)
        if len(source) != 1 or len(target) != 1 or not isinstance(source[0], Tensor):
            raise InputError(
                f"{self.layer} must give one tensor in training_step and one in forward; "
                f"it ran {len(source)} and {len(target)} times. Choose another layer."
            )
        sources = by_source(source[0].flatten(1), batch.domains, self.matching.n_sources)
        discrepancy = self.matching([sources], [target[0].flatten(1)], group)
        if trainer.loggers and trainer.log_every_n_steps:  # type: ignore[attr-defined]
            module.log("discrepancy", discrepancy.detach(), batch_size=1)

        loss = result["loss"] if isinstance(result, dict) else result
        if group is not None:  # the mean over the global batch, however unevenly it is split
            rows = len(batch.source)
            local = loss.float() if loss.dtype in (torch.float16, torch.bfloat16) else loss
            loss = global_sum(local * rows if rows else local.nan_to_num() * 0, group)
            loss = loss / global_sum(loss.new_tensor(rows), group)
        ramp = ramp_value(self.ramp, trainer.global_step, trainer.estimated_stepping_batches)
        loss = loss + self.weight * ramp * discrepancy
        return result | {"loss": loss} if isinstance(result, dict) else loss


@contextmanager
def _outputs_of(layer: nn.Module) -> Iterator[list[Any]]:
    outputs: list[Any] = []

    def keep(module: nn.Module, inputs: Any, output: Any) -> None:
        # A copy, since an in-place activation may follow.
        outputs.append(output.clone() if isinstance(output, Tensor) else output)

    with layer.register_forward_hook(keep):
        yield outputs
