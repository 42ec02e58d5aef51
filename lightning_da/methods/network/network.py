"""The one network: an encoder, hidden layers, a head, and a list of terms."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from lightning_da.core.distributed import mean_over
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.core.outcome import Classes
from lightning_da.core.plain import settings_of
from lightning_da.core.schema import TARGET, Schema
from lightning_da.core.values import Values
from lightning_da.data.loaders import Batch
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import REGRESSORS
from lightning_da.methods.network.batch_norm import BY_DOMAIN
from lightning_da.methods.network.dropout import global_dropout
from lightning_da.methods.network.encoding import Encoding
from lightning_da.methods.network.head import Head
from lightning_da.methods.network.own_encoder import Described, EncoderLike, describe_encoder
from lightning_da.methods.network.source_free import fine_tune
from lightning_da.methods.terms.base import Term, Terms
from lightning_da.methods.terms.class_matching import ClassMatch
from lightning_da.methods.terms.described import TermsLike, as_terms, describe
from lightning_da.methods.terms.matching import Match, Matching, MetricLike, chosen_layers
from lightning_da.methods.terms.ramps import RAMPS, ramp_value
from lightning_da.methods.terms.shares import TargetShares
from lightning_da.methods.terms.step import OUTPUT, Shapes, Side, Step
from lightning_da.methods.terms.target import ClassConfusion, Conditional, Information
from lightning_da.metrics._none import NoDiscrepancy

_ACTIVATIONS = {"sigmoid": torch.sigmoid, "relu": torch.relu}
_TARGET_TERMS = {
    "information_weight": Information,
    "confusion_weight": ClassConfusion,
    "conditional_weight": Conditional,
}
_SHARE_INERTIA = 5.0
_ANSWERS_WEIGHT = 0.25


class Network(Encoding):
    """``loss = cross_entropy(source) + ramp * sum over terms of weight * term``, by default with DWMD as the one term.

    Beneath its hidden layers it can train an encoder: a module of your own, a 1-D network for series, or a pretrained
    backbone for RGB images in [0, 1]. The checkpoint holds the encoder's weights, and loads without a download.

    Args:
        hidden: Each hidden layer's width; ``"input"`` makes a layer as wide as the input.
        activation: ``sigmoid`` or ``relu``.
        metric: Matches hidden layers across the domains (Wei et al. 2020): a ``Discrepancy``, or any
            ``metric(source, target)``. By default ``DWMD()``.
        metric_weight: The paper's lambda; by default the metric's own ``default_weight``.
        matched_layers: Which hidden layers to match, counting from 0; by default all. ``"output"`` stands
            for the class probabilities, and presumes that the target has the class shares of the source batches.
        ramp: How the terms' weights rise from 0: ``linear``, ``sigmoid`` or ``none``.
        ramp_steps: The ramp's length; by default the whole of training.
        dropout: The rate after each hidden layer. A layer is matched before its dropout.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty. A backbone has none.
        schedule: ``cosine`` takes the learning rate to 0 at the last step; ``constant`` keeps it.
        information_weight: Adds information maximisation on the target.
        confusion_weight: Adds minimum class confusion on the target.
        conditional_weight: Adds the gap between each class's means in the last hidden layer, from pseudo-labels.
        label_shift: Estimate the target's class shares, and give the terms source rows in those shares.
        terms: More terms from ``lightning_da.terms``, or your own: a list, or a dict by name.
        by_class: Apply the metric within each class, from pseudo-labels. This extension is not the paper's.
        backbone: For images: ``resnet50``, ``alexnet``, ``dinov2_small``, ``timm:NAME``, ``hf:NAME`` or a
            ``backbone`` config. For series: ``cnn1d``. By default the one that the data was read for.
        backbone_lr: Adam's learning rate for the backbone.
        backbone_warmup: The share of training over which that rate rises from 0, while the new layers are untrained.
        tuned_blocks: Tune only this many of the backbone's last blocks; by default all of it.
        mixed_precision: Train the backbone in bfloat16 on a device that computes in it natively.
        unknown: A row may be predicted as ``unknown``.
        min_crop: The smallest share of an image's area that a random crop keeps; 1 turns cropping off.
        flip: Mirror half of the training images.
        encoder: Any ``nn.Module`` from a batch of rows to their features, or a class or function that makes one.
            A copy is trained. To load the checkpoint, give it again.
        encoder_lr: Adam's learning rate for that encoder, by default ``lr``; or for ``cnn1d``, by default 0.003.
        batch_norm: The statistics of the encoder's batch normalisation: ``by_domain``, ``shared`` by the domains, or
            ``frozen`` as they came. ``auto`` is frozen for a pretrained backbone; otherwise it is by domain, unless
            the network has no term.
        series_augmentation: How strongly series are warped in time and in gain; by default 1 for classes, and 0 for
            values, which may well be a rate or an amplitude.

    Examples:
        >>> from lightning_da import HiddenMatchingModule, PairedDataModule
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> data = PairedDataModule(X[::2], y[::2], target=X[1::2])
        >>> model = HiddenMatchingModule(hidden=32, lr=0.03).fit(data, steps=50)
        >>> model.predict(X[[1, 145]]).labels.tolist()
        [0, 2]
    """

    regresses = source_free = True
    takes_weights = True
    residual_speed: float | None = None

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
        *,
        terms: TermsLike | None = None,
        by_class: bool = False,
        backbone: str | Mapping[str, Any] | None = None,
        backbone_lr: float = 1e-5,
        backbone_warmup: float = 0.0,
        tuned_blocks: int | None = None,
        mixed_precision: bool = False,
        unknown: bool = False,
        min_crop: float = 0.5,
        flip: bool = True,
        encoder: EncoderLike | Described | None = None,
        encoder_lr: float | None = None,
        batch_norm: str = "auto",
        series_augmentation: float | None = None,
    ) -> None:
        super().__init__(
            backbone,
            backbone_lr,
            backbone_warmup,
            tuned_blocks,
            mixed_precision,
            min_crop,
            flip,
            encoder,
            encoder_lr,
            batch_norm,
            series_augmentation,
        )
        self.hidden = list(hidden) if isinstance(hidden, Sequence) and not isinstance(hidden, str) else [hidden]
        self.activation, self.ramp, self.ramp_steps, self.dropout = activation, ramp, ramp_steps, dropout
        self.lr, self.weight_decay, self.schedule, self.label_shift = lr, weight_decay, schedule, label_shift
        self.information_weight, self.confusion_weight = information_weight, confusion_weight
        self.conditional_weight, self.by_class = conditional_weight, by_class
        self.unknown = unknown
        self._check_settings(metric_weight)
        self.matched_layers = chosen_layers("matched_layers", matched_layers, len(self.hidden))
        self._total_steps, self._has_source = math.inf, True

        by_option: dict[str, Term] = {
            option: kind(weight) for option, kind in _TARGET_TERMS.items() if (weight := getattr(self, option))
        }
        by_option |= self.preset_terms()
        match = self.metric_term(metric, metric_weight)
        self.metric_weight = match.weight
        by_option |= {} if match.matching.is_off else {"metric_weight": match}
        self.adaptation, reserved = Terms(), ("step", "loss", Classes.loss_name, Values.loss_name, "answers", "ramp")
        self._named_by_option = {option: self.adaptation.append(term) for option, term in by_option.items()}
        self._added = [self.adaptation.append(term, name, reserved) for name, term in as_terms(terms)]
        if label_shift and not any(term.uses_shares for term in self.adaptation.each()):
            raise InputError("label_shift would do nothing here. Choose a metric, or set information_weight.")

    def _check_settings(self, metric_weight: float | None) -> None:
        if not self.hidden:
            raise InputError("hidden must list at least one layer's width, such as [256].")
        for width in self.hidden:
            if width != "input":
                check_integer("Each width in hidden", width)
        check_choice("activation", self.activation, _ACTIVATIONS)
        check_choice("ramp", self.ramp, RAMPS)
        if self.ramp_steps is not None:
            check_integer("ramp_steps", self.ramp_steps)
        check_number("dropout", self.dropout, at_least=0, below=1)
        check_number("lr", self.lr, above=0, at_most=1e30)
        check_choice("schedule", self.schedule, ("cosine", "constant"))
        if metric_weight is not None:
            check_number("metric_weight", metric_weight, at_least=0)
        for option in ("weight_decay", *_TARGET_TERMS):
            check_number(option, getattr(self, option), at_least=0)
        for option in ("label_shift", "by_class", "unknown"):
            check_flag(option, getattr(self, option))

    def preset_terms(self) -> dict[str, Term]:
        """A preset's own terms, by the argument that holds each one's weight."""
        return {}

    def metric_term(self, metric: MetricLike | None, weight: float | None) -> Match:
        return (ClassMatch if self.by_class else Match)(metric, weight, self.matched_layers)

    @property
    def matching(self) -> Matching:
        """The copies of ``metric``."""
        name = self._named_by_option.get("metric_weight")
        return Matching(NoDiscrepancy()) if name is None else cast(Match, self.adaptation[name]).matching

    @property
    def classifier(self) -> Head:
        """Another name for ``head``."""
        return self.head

    @property
    def input_width(self) -> int:
        return self.encoder.width or self.schema.n_features

    @property
    def shapes(self) -> Shapes:
        widths = [self.input_width if width == "input" else int(width) for width in self.hidden]
        return Shapes(widths, self.schema.outcome.width, self.schema.n_sources)

    @property
    def adapts(self) -> bool:
        """Whether training uses target rows at all."""
        return len(self.adaptation) > 0 or super().adapts

    @property
    def needs_source(self) -> bool:
        """Once fitted, it can go on with terms that read only the target."""
        fitted = self._schema is not None and len(self.adaptation) > 0 and not self.label_shift
        return not fitted or any(term.needs_source for term in self.adaptation.each())

    def settings(self) -> dict[str, Any]:
        added = {name: describe(cast(Term, self.adaptation[name])) for name in self._added}
        encoder = next(map(describe_encoder, self._given_encoder), None)
        return settings_of(self, metric=self.matching.describe(), terms=added or None, encoder=encoder)

    def build(self) -> None:
        super().build()
        shapes = self.shapes
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in itertools.pairwise([self.input_width, *shapes.layers]))
        self.head = Head(shapes.features, shapes.outputs, self.residual_speed)
        for term in self.adaptation.each():
            term.build(shapes)
        if self.label_shift:
            self.target_shares = TargetShares(shapes.outputs, _SHARE_INERTIA)

    def check_task(self, schema: Schema) -> None:
        super().check_task(schema)
        needing = [
            name for name, term in zip(self.adaptation, self.adaptation.each(), strict=True) if term.needs_classes
        ]
        if self.label_shift:
            needing.append("label_shift")
        if OUTPUT in self.matched_layers:
            needing.append("the matching of outputs")
        if needing:
            schema.outcome.require_classes(
                f"This network cannot predict values, as {needing[0]} needs classes. For a regression, leave that out, "
                f"or choose the model {REGRESSORS}."
            )

    def adapt_source_free(self, data: TrainingData) -> list[str]:
        if self.head.out_features < self.schema.n_classes:
            raise InputError(
                f'A network cannot take a new class, "{self.classes[-1]}", without its source. auto and dsf can.'
            )
        reasons = self._follow_statistics(data)
        optimizer = torch.optim.Adam([*self.layers.parameters(), *self.head.parameters()], self.lr)
        return reasons + fine_tune(self, partial(self.encode, domain=TARGET), self._outputs, optimizer, data)

    def _outputs(self, encoded: Tensor) -> Tensor:
        return self.classify_in(self._hidden(encoded), TARGET)

    def attach(self, data: TrainingData) -> None:
        super().attach(data)
        self._has_source = bool(data.sources)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return self._hidden(self.encode(rows, domain))

    def _hidden(self, rows: Tensor) -> Tensor:
        for layer in self.layers:
            rows = _ACTIVATIONS[self.activation](layer(rows))
        return rows

    def classify(self, features: Tensor) -> Tensor:
        return self.head(features)

    def drop(self, rows: Tensor, layer: int, side: int) -> Tensor:
        """Dropout after hidden layer ``layer``, for the source (``side`` 0), the target (1) or the answers (2)."""
        rate = self.dropout if self.training else 0
        return global_dropout(rows, rate, (self.schema.seed, self.global_step, layer, side), self.group)

    def activations(self, rows: Tensor, side: int) -> list[Tensor]:
        """Each hidden layer's output in training, before its own dropout."""
        if self._encodes_jointly:
            return self._layer_outputs(self._encode_jointly({side: rows})[side], side)
        return self._layer_outputs(self.encoder(self._augmented(rows, side)), side)

    def _layer_outputs(self, encoded: Tensor, side: int) -> list[Tensor]:
        outputs: list[Tensor] = []
        for index, layer in enumerate(self.layers):
            inputs = self.drop(outputs[-1], index - 1, side) if outputs else encoded.to(self.dtype)
            outputs.append(_ACTIVATIONS[self.activation](layer(inputs)))
        return outputs

    def matched(self, activations: list[Tensor]) -> list[Tensor]:
        """What the metric compares, for each of ``matched_layers``."""
        return [self._side(activations, 0).layer(layer) for layer in self.matched_layers]

    def source_loss(self, logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        losses = self.schema.outcome.loss(logits.to(self.dtype), labels)
        return mean_over(losses if weights is None else losses * weights.to(losses), self.group)

    def ramp_factor(self) -> float:
        return ramp_value(self.ramp, self.global_step, self.ramp_steps or self._total_steps)

    def _side(self, activations: list[Tensor], side: int) -> Side:
        return Side(activations, self.head, partial(self.drop, layer=len(self.layers) - 1, side=side), self.dtype)

    def objective(self, batch: Batch) -> dict[str, Tensor]:
        rows, answered = {0: batch.source}, self.answered_batch()
        if len(self.adaptation) or (answered is not None and self._pooling.target_apart):
            rows[1] = batch.target
        if answered is not None:
            rows[2] = answered[0]
        if self._encodes_jointly:
            encoded = self._encode_jointly(rows, batch.domains)
            activations = {side: self._layer_outputs(each, side) for side, each in encoded.items()}
        else:
            activations = {side: self.activations(each, side=side) for side, each in rows.items()}
        source, values = self._side(activations[0], 0), {}
        loss = source.features.new_zeros(())
        if self._has_source:
            outputs = self.head.for_source(source.dropped)
            weighting = {} if batch.weights is None else {"weights": batch.weights}  # a subclass need not take any
            loss = values[self.schema.outcome.loss_name] = self.source_loss(outputs, batch.labels, **weighting)
        if answered is not None:
            values["answers"] = self.source_loss(self.head(self._side(activations[2], 2).dropped), answered[1])
            loss = loss + _ANSWERS_WEIGHT * values["answers"]
        if not len(self.adaptation):
            return {"loss": loss, **values}
        target, ramp = self._side(activations[1], 1), self.ramp_factor()
        progress = min(1.0, self.global_step / self._total_steps)
        step = Step(source, target, batch.labels, batch.domains, self.shapes, progress, ramp, self.group)
        if self.label_shift:
            step.estimate = self.target_shares
            with torch.autocast(self.device.type, enabled=False):
                step.estimate.update(source.layer(OUTPUT), batch.labels, target.layer(OUTPUT), self.group)
        for option, name in self._named_by_option.items():  # a callback may schedule model.metric_weight
            cast(Term, self.adaptation[name]).weight = getattr(self, option)
        loss, terms = self.adaptation(loss, step)
        return {"loss": loss, **values, **terms, "ramp": torch.tensor(ramp)}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The new layers; then each part that has its own speed; then the backbone."""
        speeds = [(self.head.residual, self.residual_speed), *((term, term.speed) for term in self.adaptation.each())]
        groups: list[dict[str, Any]] = [
            {"params": _trained(part), "lr": speed * self.lr} for part, speed in speeds if part is not None and speed
        ]
        groups += [{"params": _trained(self.encoder), "lr": self._encoder_rate(self.lr), "weight_decay": 0.0}]
        apart = {id(parameter) for group in groups for parameter in group["params"]}
        rest = {"params": [parameter for parameter in _trained(self) if id(parameter) not in apart]}
        return [group for group in (rest, *groups) if group["params"]]

    def _lr_factor(self, step: int) -> float:
        return 1.0 if self.schedule == "constant" else (1 + math.cos(math.pi * min(1, step / self._total_steps))) / 2

    def _backbone_factor(self, step: int) -> float:
        return self._lr_factor(step) * ramp_value("linear", step, self.backbone_warmup * self._total_steps)

    def new_optimizer(self, data: TrainingData, total_steps: float) -> tuple[torch.optim.Adam, LambdaLR]:
        self._total_steps = total_steps
        optimizer = self.adam(self.parameter_groups(), self.lr, self.weight_decay)
        # Lambdas, because the scheduler would put a bound method's whole object into checkpoints.
        factors = [lambda step: self._lr_factor(step)] * len(optimizer.param_groups)
        if _trained(self.encoder):
            factors[-1] = lambda step: self._backbone_factor(step)
        return optimizer, LambdaLR(optimizer, factors)

    def baseline(self) -> "Network | None":
        """The same layers, initial weights and optimiser, with no term and no batch normalisation by domain."""
        if not self.adapts:
            return None
        kind = self.sibling(Network) if self.preset_terms() else type(self)
        kept = set(inspect.signature(kind).parameters) - {"label_shift", "terms", "by_class", *_TARGET_TERMS}
        settings = {name: value for name, value in self.settings().items() if name in kept}
        settings.update(metric=NoDiscrepancy(), metric_weight=None)
        if self.batch_norm == BY_DOMAIN:
            settings.pop("batch_norm", None)
        if self._given_encoder and "encoder" in kept:
            settings["encoder"] = self._given_encoder[0]
        return kind(**settings)


def _trained(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]
