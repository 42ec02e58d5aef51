"""Adds adaptation terms at a named layer of a module that was written without them. A mixin for either namespace."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.core.distributed import Group, global_sum
from lightning_da.core.errors import InputError, check_choice, check_number, suggestion
from lightning_da.data.loaders import PairedBatch
from lightning_da.methods.terms.base import Term, Terms
from lightning_da.methods.terms.described import TermsLike, as_terms
from lightning_da.methods.terms.matching import Match
from lightning_da.methods.terms.ramps import RAMPS, ramp_value
from lightning_da.methods.terms.step import Shapes, Side, Step
from lightning_da.training.callback_terms import CallbackTerms
from lightning_da.training.datamodule import PairedData, trainer_group


class MatchesLayer:
    """Makes an ordinary supervised LightningModule adapt, when it is fitted on a :class:`PairedDataModule`.

    The module's ``training_step`` gets the source's rows with their own labels or values, and returns their mean
    loss, as it always did. This callback passes the target rows through ``module(rows)``, and adds the discrepancy
    between the two outputs of ``layer``, or any other terms, to that loss. Under DDP the sum equals that of one process
    on the global batch.

    Args:
        layer: A name from ``module.named_modules()``. Its output, or the first tensor of a tuple or dict, is
            flattened to one vector a row.
        metric: A ``Discrepancy``, any ``metric(source, target)``, or a ``Term``. Without ``terms``, by default DWMD.
        weight: Of ``metric``; by default its own.
        ramp: How the weights rise from 0 over the fit: ``sigmoid``, ``linear`` or ``none``.
        terms: Terms from ``lightning_da.terms``, or your own: a list, or a dict by name. They see the layer's output as
            the features, and what ``forward`` returns as the logits. Their own parameters, such as a discriminator's,
            are trained by Adam at the module's learning rate, and are saved in the callback's state.

    Examples:
        >>> import pytorch_lightning as pl, torch
        >>> from lightning_da import Digits, LayerMatching, metrics
        >>> class Mine(pl.LightningModule):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.body, self.head = torch.nn.Linear(64, 16), torch.nn.Linear(16, 10)
        ...
        ...     def forward(self, rows):
        ...         return self.head(self.body(rows).relu())
        ...
        ...     def training_step(self, batch):
        ...         return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])
        ...
        ...     def configure_optimizers(self):
        ...         return torch.optim.Adam(self.parameters())
        >>> trainer = pl.Trainer(max_steps=5, callbacks=LayerMatching("body", metrics.MMD()), barebones=True)
        >>> trainer.fit(Mine(), Digits().datamodule())
        >>> trainer.global_step
        5
    """

    _generate_state_key: Callable[..., str]  # Callback's

    def __init__(
        self,
        layer: str,
        metric: Callable[[Tensor, Tensor], Tensor] | Term | None = None,
        weight: float | None = None,
        ramp: str = "sigmoid",
        *,
        terms: TermsLike | None = None,
    ) -> None:
        check_choice("ramp", ramp, RAMPS)
        given = as_terms(terms)
        if metric is not None or not given:
            given.insert(0, (None, metric if isinstance(metric, Term) else Match(metric, weight)))
        elif weight is not None:
            raise InputError("weight is that of metric. Give each of terms its own, as in Entropy(weight=0.1).")
        self.terms = Terms()
        for name, term in given:
            self.terms.append(term, name)
        self.layer, self.ramp, self.weight = layer, ramp, given[0][1].weight if weight is None else weight
        check_number("weight", self.weight, at_least=0)
        self._trained = CallbackTerms(self.terms)

    @property
    def matching(self) -> nn.Module:
        """The copies of ``metric``."""
        return self.terms.each()[0].get_submodule("matching")

    @property
    def state_key(self) -> str:
        return self._generate_state_key(layer=self.layer)

    def state_dict(self) -> dict[str, Any]:
        return self._trained.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if "terms" not in state_dict:  # as the releases wrote it, with the state of the one metric
            terms = {f"discrepancy.matching.{key}": value for key, value in state_dict.items()}
            state_dict = {"terms": terms, "optimizer": None}
        self._trained.load_state_dict(state_dict)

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
        for name, term in self.terms.items():
            if term.needs_classes:
                data.schema.outcome.require_classes(f"The term {name} needs classes. For values, leave it out.")

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if "training_step" in vars(pl_module):
            raise InputError("Use one LayerMatching a module. It takes several terms, all at one layer.")
        supervised_step, data = pl_module.training_step, trainer.datamodule
        self.terms.to(pl_module.device)

        @functools.wraps(supervised_step)
        def training_step(batch: Any, *arguments: Any, **options: Any) -> Any:
            if not isinstance(batch, PairedBatch):  # such as one that validation_step hands on
                return supervised_step(batch, *arguments, **options)
            supervised = functools.partial(supervised_step, data.supervised_batch(batch), *arguments, **options)
            return self._step(pl_module, supervised, batch)

        pl_module.training_step = training_step

    def on_before_optimizer_step(self, trainer: Any, pl_module: Any, optimizer: Any) -> None:
        scale = 1.0 if trainer.scaler is None else trainer.scaler.get_scale()
        self._trained.step(optimizer.param_groups[0]["lr"], scale, trainer_group(trainer))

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
            outputs = _first_tensor(module(batch.target))
        if len(sources) != 1 or len(targets) != 1:
            raise InputError(
                f"{self.layer} must run once in training_step and once in forward; "
                f"it ran {len(sources)} and {len(targets)} times. Choose another layer."
            )
        group, done, total = trainer_group(trainer), trainer.global_step, trainer.estimated_stepping_batches
        loss = _global_mean(result["loss"] if isinstance(result, dict) else result, len(batch.source), group)
        # Few terms read the source's logits, and training_step need not have called forward.
        source = self._side(sources[0], lambda: _first_tensor(module(batch.source)))
        target, schema = self._side(targets[0], lambda: outputs), trainer.datamodule.schema
        width = schema.outcome.width if outputs is None else math.prod(outputs.shape[1:])
        shapes = Shapes([target.features.shape[1]], width, schema.n_sources)
        if self._trained.shapes is None:
            self._trained.build(shapes, schema.seed, target.features)
        ramp, progress = ramp_value(self.ramp, done, total), min(1.0, done / max(1, total))
        step = Step(source, target, batch.labels, batch.domains, shapes, progress, ramp, group)
        self.terms.each()[0].weight = self.weight  # which another callback may schedule
        loss, values = self.terms(loss, step)
        if trainer.loggers and trainer.log_every_n_steps:
            module.log_dict({name: value.detach() for name, value in values.items()}, batch_size=1)
        return result | {"loss": loss} if isinstance(result, dict) else loss

    def _side(self, output: Tensor | None, forward: Callable[[], Tensor | None]) -> Side:
        rows = _as_rows(output, self.layer, "Choose another layer.")
        dtype, remedy = torch.promote_types(rows.dtype, torch.float32), "These terms need it to return the logits."
        return Side([rows], lambda _: _as_rows(forward(), "forward", remedy).to(dtype), nn.Identity(), dtype)


def _as_rows(output: Tensor | None, place: str, remedy: str) -> Tensor:
    if output is None or output.ndim == 0:
        raise InputError(f"{place} gives no tensor with an entry for each row. {remedy}")
    return output[:, None] if output.ndim == 1 else output.flatten(1)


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
