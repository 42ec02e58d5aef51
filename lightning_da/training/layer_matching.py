"""Adds feature matching to a named layer of a module that was written without it. A mixin for either namespace."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, global_sum
from lightning_da.core.errors import InputError, check_choice, suggestion
from lightning_da.data.loaders import PairedBatch
from lightning_da.methods.terms.base import Terms
from lightning_da.methods.terms.matching import Match
from lightning_da.methods.terms.ramps import RAMPS, ramp_value
from lightning_da.methods.terms.step import Shapes, Side, Step
from lightning_da.training.datamodule import PairedData, trainer_group


class MatchesLayer:
    """Makes an ordinary supervised LightningModule adapt, when it is fitted on a :class:`PairedDataModule`.

    The module's ``training_step`` gets the source's rows with their own labels or values, and returns their mean
    loss, as it always did. This callback passes the target rows through ``module(rows)``, and adds the discrepancy
    between the two outputs of ``layer`` to that loss. Under DDP the sum equals that of one process on the global batch.

    Args:
        layer: A name from ``module.named_modules()``. Its output, or the first tensor of a tuple or dict, is
            flattened to one vector a row.
        metric: A ``Discrepancy``, or any ``metric(source, target)`` without parameters. By default ``DWMD()``.
        weight: By default the metric's own ``default_weight``.
        ramp: How the weight rises from 0 over the fit: ``sigmoid``, ``linear`` or ``none``.
    """

    _generate_state_key: Callable[..., str]  # Callback's

    def __init__(
        self,
        layer: str,
        metric: Callable[[Tensor, Tensor], Tensor] | None = None,
        weight: float | None = None,
        ramp: str = "sigmoid",
    ) -> None:
        check_choice("ramp", ramp, RAMPS)
        self._term = Match(metric, weight)
        self.layer, self.ramp, self.matching, self.weight = layer, ramp, self._term.matching, self._term.weight
        if any(parameter.requires_grad for parameter in self.matching.parameters()):
            raise InputError("LayerMatching cannot train a metric's own parameters. Call it in your training_step.")

    @property
    def state_key(self) -> str:
        return self._generate_state_key(layer=self.layer)

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.matching.state_dict())

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.matching.load_state_dict(state_dict)

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        data = getattr(trainer, "datamodule", None)
        if isinstance(data, PairedData):
            data.serve_supervised()
        if stage != "fit":
            return
        layers = [name for name, _ in pl_module.named_modules() if name]
        if self.layer not in layers:
            raise InputError(f"The module has no layer {self.layer!r}.{suggestion(self.layer, layers)}")
        if not isinstance(data, PairedData):
            raise InputError("LayerMatching needs target rows. Fit on a PairedDataModule.")
        if data.training.source_weights is not None:
            raise InputError(
                "LayerMatching cannot use row weights, as your training_step returns one mean loss. Leave them out, "
                "or drop the callback and use batch.weights in your training_step."
            )
        if getattr(pl_module.forward, "__qualname__", "") == "LightningModule.forward":
            raise InputError(
                f"LayerMatching passes the target's rows through forward, and {type(pl_module).__name__} has none. "
                f"Add a method forward(self, rows) that runs the module at least as far as {self.layer}."
            )
        if not pl_module.automatic_optimization:
            raise InputError("LayerMatching needs automatic optimisation. Call the metric in your training_step.")
        self._term.build(_shapes(data))

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if "training_step" in vars(pl_module):
            raise InputError("Use one LayerMatching a module. For more layers, call the metric in your training_step.")
        supervised_step, data = pl_module.training_step, trainer.datamodule
        self.matching.to(pl_module.device)

        @functools.wraps(supervised_step)
        def training_step(batch: Any, *arguments: Any, **options: Any) -> Any:
            if not isinstance(batch, PairedBatch):  # such as one that validation_step hands on
                return supervised_step(batch, *arguments, **options)
            supervised = functools.partial(supervised_step, data.supervised_batch(batch), *arguments, **options)
            return self._step(pl_module, supervised, batch)

        pl_module.training_step = training_step

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        vars(pl_module).pop("training_step", None)

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)

    def _step(self, module: Any, supervised: Callable[[], Any], batch: PairedBatch) -> Any:
        trainer, layer = module.trainer, module.get_submodule(self.layer)
        with _outputs_of(layer) as sources:
            result = supervised()
        if result is None:  # the module skips this batch
            return None
        with _outputs_of(layer) as targets:
            module(batch.target)
        if len(sources) != 1 or len(targets) != 1:
            raise InputError(
                f"{self.layer} must run once in training_step and once in forward; "
                f"it ran {len(sources)} and {len(targets)} times. Choose another layer."
            )
        group, done, total = trainer_group(trainer), trainer.global_step, trainer.estimated_stepping_batches
        loss = _global_mean(result["loss"] if isinstance(result, dict) else result, len(batch.source), group)
        source, target = (self._side(*outputs) for outputs in (sources, targets))
        ramp, progress = ramp_value(self.ramp, done, total), min(1.0, done / max(1, total))
        step = Step(source, target, batch.labels, batch.domains, _shapes(trainer.datamodule), progress, ramp, group)
        self._term.weight = self.weight
        loss, values = Terms({"discrepancy": self._term})(loss, step)
        if trainer.loggers and trainer.log_every_n_steps:
            module.log("discrepancy", values["discrepancy"].detach(), batch_size=1)
        return result | {"loss": loss} if isinstance(result, dict) else loss

    def _side(self, output: Tensor | None) -> Side:
        if output is None or output.ndim == 0:
            raise InputError(f"{self.layer} gives no tensor with an entry for each row. Choose another layer.")
        rows = output[:, None] if output.ndim == 1 else output.flatten(1)
        return Side([rows], nn.Identity(), nn.Identity(), torch.promote_types(rows.dtype, torch.float32))


def _shapes(data: PairedData) -> Shapes:
    """Matching needs only the numbers of layers and of sources."""
    return Shapes([0], data.schema.n_classes, data.schema.n_sources)


def _global_mean(loss: Tensor, rows: int, group: Group) -> Tensor:
    """From each rank's mean loss to the mean over the global batch, however unevenly that is split."""
    if group is None:
        return loss
    local = loss.float() if loss.dtype in (torch.float16, torch.bfloat16) else loss
    total = global_sum(local * rows if rows else local.nan_to_num() * 0, group)
    return total / global_sum(total.new_tensor(rows), group)


def _first_tensor(output: Any) -> Tensor | None:
    if isinstance(output, Tensor):
        return output
    parts = output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    return next((found for found in map(_first_tensor, parts) if found is not None), None)


@contextmanager
def _outputs_of(layer: nn.Module) -> Iterator[list[Tensor | None]]:
    outputs: list[Tensor | None] = []

    def keep(module: nn.Module, inputs: Any, output: Any) -> None:
        first = _first_tensor(output)
        if first is not None and first.ndim == 3 and getattr(module, "batch_first", True) is False:
            first = first.transpose(0, 1)  # recurrent and attention layers put the time first by default
        outputs.append(None if first is None else first.clone())  # a copy, since an in-place activation may follow

    with layer.register_forward_hook(keep):
        yield outputs
