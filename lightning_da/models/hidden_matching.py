"""A classifier whose hidden layers are matched across domains (Wei et al. 2020)."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lightning_da.data.datamodule import PairedDataModule
from lightning_da.data.loaders import PairedBatch
from lightning_da.distributed import mean_over
from lightning_da.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.metrics._dwmd import DWMD
from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.models.dropout import global_dropout
from lightning_da.models.label_shift import TargetShares, batch_shares
from lightning_da.models.matching import MetricLike, by_source
from lightning_da.models.ramps import RAMPS, ramp_value
from lightning_da.models.target_terms import class_confusion, conditional_gap, information_loss
from lightning_da.models.trained import TrainedModule

OUTPUT = "output"
_ACTIVATIONS = {"sigmoid": torch.sigmoid, "relu": torch.relu}
_SHARE_INERTIA = 5.0


class HiddenMatchingModule(TrainedModule):
    """``loss = cross_entropy(source) + metric_weight * ramp * sum over layers of metric(H_source, H_target)``.

    Args:
        hidden: Each hidden layer's width; ``"input"`` makes a layer as wide as the input.
        activation: ``sigmoid`` or ``relu``.
        metric: A ``Discrepancy``, or any ``metric(source, target)``. By default ``DWMD()``.
        metric_weight: The paper's lambda; by default the metric's own ``default_weight``.
        matched_layers: Which hidden layers to match, counting from 0; by default all. ``"output"`` stands
            for the class probabilities, and presumes that the target has the class shares of the source batches.
        ramp: How the metric's weight rises from 0: ``linear``, ``sigmoid`` or ``none``.
        ramp_steps: The ramp's length; by default the whole of training.
        dropout: The rate after each hidden layer. A layer is matched before its dropout.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty.
        schedule: ``cosine`` takes the learning rate to 0 at the last step; ``constant`` keeps it.
        information_weight: Adds information maximisation on the target. This and the next two follow the ramp.
        confusion_weight: Adds minimum class confusion on the target.
        conditional_weight: Adds the gap between each class's means in the last hidden layer, from pseudo-labels.
        label_shift: Estimate the target's class shares, and give the metric source rows in those shares.
    """

    def __init__(
        self,
        hidden: int | str | Sequence[int | str] = (256,),
        activation: str = "sigmoid",
        metric: MetricLike | None = None,
        metric_weight: float | None = None,
        matched_layers: Sequence[int | str] | None = None,
        ramp: str = "sigmoid",
        ramp_steps: int | None = None,
        dropout: float = 0.5,
        lr: float = 1e-3,
        weight_decay: float = 1e-4,
        schedule: str = "cosine",
        information_weight: float = 0.0,
        confusion_weight: float = 0.0,
        conditional_weight: float = 0.0,
        label_shift: bool = False,
    ) -> None:
        super().__init__(DWMD() if metric is None else metric)
        self.hidden = list(hidden) if isinstance(hidden, Sequence) and not isinstance(hidden, str) else [hidden]
        if not self.hidden:
            raise InputError("hidden must list at least one layer's width, such as [256].")
        for width in self.hidden:
            if width != "input":
                check_integer("Each width in hidden", width)
        if matched_layers is not None:
            if not isinstance(matched_layers, Sequence) or not matched_layers:
                raise InputError(f"matched_layers must be a list of layers, such as [0]; got {matched_layers!r}.")
            for layer in matched_layers:
                check_choice("Each of matched_layers", layer, [*range(len(self.hidden)), OUTPUT])
        check_choice("activation", activation, _ACTIVATIONS)
        check_choice("ramp", ramp, RAMPS)
        if ramp_steps is not None:
            check_integer("ramp_steps", ramp_steps)
        check_number("dropout", dropout, at_least=0, below=1)
        check_number("lr", lr, above=0, at_most=1e30)
        check_number("weight_decay", weight_decay, at_least=0)
        check_choice("schedule", schedule, ("cosine", "constant"))
        self.metric_weight = self.weight_for_metric("metric_weight", metric_weight)
        self.matched_layers = list(dict.fromkeys(matched_layers or range(len(self.hidden))))
        self.activation, self.ramp, self.ramp_steps, self.dropout = activation, ramp, ramp_steps, dropout
        self.lr, self.weight_decay, self.schedule = lr, weight_decay, schedule
        self._total_steps = math.inf
        self.information_weight, self.confusion_weight = information_weight, confusion_weight
        self.conditional_weight, self.label_shift = conditional_weight, label_shift
        for name, weight in self._target_weights.items():
            check_number(f"{name}_weight", weight, at_least=0)
        check_flag("label_shift", label_shift)
        if label_shift and self.matching.is_off and not information_weight:
            raise InputError("label_shift would do nothing here. Choose a metric, or set information_weight.")

    @property
    def _target_weights(self) -> dict[str, float]:
        return {
            "information": self.information_weight,
            "confusion": self.confusion_weight,
            "conditional": self.conditional_weight,
        }

    @property
    def input_width(self) -> int:
        return self.schema.n_features

    @property
    def adapts(self) -> bool:
        """Whether training uses target rows at all."""
        return not self.matching.is_off or any(self._target_weights.values())

    def build(self) -> None:
        widths = [self.input_width if width == "input" else int(width) for width in ["input", *self.hidden]]
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in itertools.pairwise(widths))
        self.classifier = nn.Linear(widths[-1], self.schema.n_classes)
        self.matching.expand(len(self.matched_layers), self.schema.n_sources)
        if self.label_shift:
            self.target_shares = TargetShares(self.schema.n_classes, _SHARE_INERTIA)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        for layer in self.layers:
            rows = _ACTIVATIONS[self.activation](layer(rows))
        return rows

    def classify(self, features: Tensor) -> Tensor:
        return self.classifier(features)

    def drop(self, rows: Tensor, layer: int, side: int) -> Tensor:
        """Dropout after hidden layer ``layer``, for the source (``side`` 0) or the target (1)."""
        rate = self.dropout if self.training else 0
        return global_dropout(rows, rate, (self.schema.seed, self.global_step, layer, side), self.group)

    def activations(self, rows: Tensor, side: int) -> list[Tensor]:
        """Each hidden layer's output in training, before its own dropout."""
        outputs: list[Tensor] = []
        for index, layer in enumerate(self.layers):
            inputs = self.drop(outputs[-1], index - 1, side) if outputs else rows.to(self.dtype)
            outputs.append(_ACTIVATIONS[self.activation](layer(inputs)))
        return outputs

    def matched(self, activations: list[Tensor]) -> list[Tensor]:
        """What the metric compares, for each of ``matched_layers``."""
        return [
            self.classifier(activations[-1]).to(self.dtype).softmax(1) if layer == OUTPUT else activations[int(layer)]
            for layer in self.matched_layers
        ]

    def source_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return mean_over(cross_entropy(logits.to(self.dtype), labels, reduction="none"), self.group)

    def ramp_factor(self) -> float:
        return ramp_value(self.ramp, self.global_step, self.ramp_steps or self._total_steps)

    def objective(self, batch: PairedBatch) -> dict[str, Tensor]:
        source = self.activations(batch.source, side=0)
        logits = self.classifier(self.drop(source[-1], len(source) - 1, side=0))
        classification = self.source_loss(logits, batch.labels)
        if not self.adapts:
            return {"loss": classification, "classification": classification}
        target = self.activations(batch.target, side=1)
        terms = self._target_terms(source[-1], target[-1], batch)
        if not self.matching.is_off:
            sources = [self._for_metric(layer, batch) for layer in self.matched(source)]
            terms["discrepancy"] = self.matching(sources, self.matched(target), self.group)
        ramp, weights = self.ramp_factor(), self._target_weights | {"discrepancy": self.metric_weight}
        loss = sum((weights[name] * ramp * term for name, term in terms.items()), classification)
        return {"loss": loss, "classification": classification, **terms, "ramp": torch.tensor(ramp)}

    def _for_metric(self, rows: Tensor, batch: PairedBatch) -> list[Tensor]:
        sources = by_source(rows, batch.domains, self.schema.n_sources)
        if not self.label_shift:
            return sources
        labels = by_source(batch.labels, batch.domains, self.schema.n_sources)
        return [self.target_shares.resample(*pair, self.group) for pair in zip(sources, labels, strict=True)]

    def _target_terms(self, source: Tensor, target: Tensor, batch: PairedBatch) -> dict[str, Tensor]:
        """The terms that are switched on, from the last hidden layer. This also updates the estimated shares."""
        terms: dict[str, Tensor] = {}
        if not (self.label_shift or any(self._target_weights.values())):
            return terms
        with torch.autocast(self.device.type, enabled=False):
            source, target, group = source.to(self.dtype), target.to(self.dtype), self.group
            logits = self.classifier(target)
            if self.label_shift:
                self.target_shares.update(self.classifier(source).softmax(1), batch.labels, logits.softmax(1), group)
            if self.information_weight:
                shares = (
                    self.target_shares.shares
                    if self.label_shift
                    else batch_shares(batch.labels, self.schema.n_classes, group)
                )
                terms["information"] = information_loss(logits, shares, group)
            if self.confusion_weight:
                terms["confusion"] = class_confusion(logits, group)
            if self.conditional_weight:
                terms["conditional"] = conditional_gap(source, batch.labels, target, logits.softmax(1), group)
        return terms

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [parameter for parameter in self.parameters() if parameter.requires_grad]}]

    def _lr_factor(self, step: int) -> float:
        return 1.0 if self.schedule == "constant" else (1 + math.cos(math.pi * min(1, step / self._total_steps))) / 2

    def configure_optimizers(self) -> Any:
        steps = self.trainer.estimated_stepping_batches
        self._total_steps = steps if steps > 0 else math.inf
        optimizer = self.adam(self.parameter_groups(), self.lr, self.weight_decay)
        # A lambda, because the scheduler would put a bound method's whole object into checkpoints.
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self._lr_factor(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def default_steps(self, data: PairedDataModule) -> int:
        return 400

    def baseline(self) -> "HiddenMatchingModule | None":
        if not self.adapts:
            return None
        off = {"label_shift", *(f"{name}_weight" for name in self._target_weights)}
        settings = {name: value for name, value in self.settings().items() if name not in off}
        settings.update(metric=NoDiscrepancy(), metric_weight=None)
        return type(self)(**settings)
