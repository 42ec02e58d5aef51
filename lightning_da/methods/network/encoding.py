"""The lower half of the network: choosing, building, feeding and storing its encoder."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from torch import Tensor, nn

from lightning_da.backbones import cnn1d
from lightning_da.backbones.augmentation import augment
from lightning_da.backbones.network import Network as Pretrained
from lightning_da.backbones.spec import parse_backbone
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.core.schema import TARGET, Schema
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.network.batch_norm import (
    BATCH_NORMS,
    BY_DOMAIN,
    FEWEST_MEASURED,
    FROZEN,
    SHARED,
    DomainStatistics,
    Pooling,
    batch_norm_layers,
)
from lightning_da.methods.network.encoder import IMAGES, SERIES, Encoder, SeriesSummaries, check_images, kind_of_rows
from lightning_da.methods.network.own_encoder import Described, EncoderLike, check_encoder
from lightning_da.methods.network.passes import encode_in_passes
from lightning_da.methods.records import summarise
from lightning_da.methods.source_summary import SourceSummary
from lightning_da.methods.stepped import Stepped

_STEPS, _TUNING_STEPS = 400, 1000
_MOST_SUMMARISED = 2**16


class Encoding(Stepped):
    """A method whose rows first pass an encoder, which may be empty. :class:`Network` documents the arguments."""

    trains_encoder = True
    # For models that were pickled without these.
    batch_norm = "auto"
    encoder_lr: float | None = None
    series_augmentation: float | None = None
    _given_encoder: tuple[EncoderLike | Described, ...] = ()
    _pooling = Pooling()
    _flat_summary: SourceSummary | None = None

    def __init__(
        self,
        backbone: str | Mapping[str, Any] | None,
        backbone_lr: float,
        backbone_warmup: float,
        tuned_blocks: int | None,
        mixed_precision: bool,
        min_crop: float,
        flip: bool,
        encoder: EncoderLike | Described | None,
        encoder_lr: float | None,
        batch_norm: str,
        series_augmentation: float | None,
    ) -> None:
        super().__init__()
        self.backbone, self.backbone_lr, self.min_crop, self.flip = backbone, backbone_lr, min_crop, flip
        self.backbone_warmup, self.tuned_blocks, self.mixed_precision = backbone_warmup, tuned_blocks, mixed_precision
        self.encoder_lr, self.batch_norm, self.series_augmentation = encoder_lr, batch_norm, series_augmentation
        self._given_encoder = () if encoder is None else (encoder,)  # in a tuple, or it would become a submodule
        self._saved_encoder: list[dict[str, Any]] | None = None
        check_flag("mixed_precision", mixed_precision)
        check_flag("flip", flip)
        if isinstance(self.backbone, nn.Module):
            raise InputError("backbone names one of the package's networks. Pass a module of your own as encoder=.")
        if self.backbone not in (None, "cnn1d"):
            parse_backbone(self.backbone)
        for given in self._given_encoder:
            check_encoder(given)
            if self.backbone is not None:
                raise InputError("encoder and backbone both say what lies beneath the hidden layers. Keep one.")
        for option in ("encoder_lr", "series_augmentation"):
            if getattr(self, option) is not None:
                check_number(option, getattr(self, option), at_least=0, at_most=1e30)
        check_choice("batch_norm", self.batch_norm, BATCH_NORMS)
        check_number("backbone_lr", self.backbone_lr, at_least=0, at_most=1e30)
        check_number("min_crop", self.min_crop, above=0, at_most=1)
        check_number("backbone_warmup", self.backbone_warmup, at_least=0, at_most=1)
        if self.tuned_blocks is not None:
            check_integer("tuned_blocks", self.tuned_blocks)

    @property
    def adapts(self) -> bool:
        """Whether training uses target rows at all."""
        return self.batch_norm == BY_DOMAIN

    def build(self) -> None:
        if self.tunes_backbone(self.schema):
            check_images(self.schema)
            saved = self._saved_encoder
            self.encoder = Encoder.rebuilt(saved) if saved else Encoder.pretrained(self.backbone, self.schema)
        else:
            given, is_series = next(iter(self._given_encoder), None), kind_of_rows(self.backbone, self.schema) == SERIES
            self.encoder = Encoder.new(given, is_series, self.schema, self.dtype, self.batch_norm == FROZEN)
        self.encoder.prepare(self.tuned_blocks, self.mixed_precision)
        is_frozen = self.batch_norm == FROZEN or (self.batch_norm == "auto" and self.networks)
        if batch_norm_layers(self.encoder) and not is_frozen:
            self.statistics = DomainStatistics(self.encoder, self.schema.n_sources + 1)
        elif self.batch_norm == BY_DOMAIN:
            raise InputError(
                "model.batch_norm=by_domain would do nothing, as no encoder with batch normalisation is trained here. "
                "Leave it out. For frozen features, data.preprocess=zscore scales each domain by itself."
            )

    def tunes_backbone(self, schema: Schema) -> bool:
        """Whether it trains a pretrained network for images."""
        return not self._given_encoder and kind_of_rows(self.backbone, schema) == IMAGES

    @property
    def own_encoder(self) -> nn.Module | None:
        """The trained copy of ``encoder``, or the ``cnn1d`` network. Its batch-norm statistics are the target's."""
        return self.encoder.own

    @property
    def _statistics(self) -> DomainStatistics | None:
        return getattr(self, "statistics", None)

    @property
    def networks(self) -> list[Pretrained]:
        """The backbones that are tuned."""
        return self.encoder.networks

    def begin_step(self) -> None:
        self.is_unsettled = self._statistics is not None

    def settle(self, data: TrainingData) -> None:
        """Measure the batch-norm statistics for prediction, on rows that are not augmented."""
        if self.is_unsettled and self._statistics is not None:
            self._statistics.measure_all(self.encoder, data, self._pooling, with_target=self.adapts)
        self.is_unsettled = False

    def attach(self, data: TrainingData) -> None:
        super().attach(data)
        by_domain = self._statistics is not None and self.batch_norm != SHARED and self.adapts
        self._pooling = Pooling.by_domain(data) if by_domain else Pooling()
        for network in self.networks:
            network.freeze_unused()

    def encode(self, rows: Tensor, domain: int) -> Tensor:
        """The encoder's features in prediction, with that domain's batch-norm statistics."""
        with nullcontext() if self._statistics is None else self._statistics.of_domain(domain):
            return self.encoder(rows)

    def _augmented(self, rows: Tensor, side: int) -> Tensor:
        if not self.training or not len(self.encoder):
            return rows
        # One entry longer than dropout's keys, so that the two never share a stream.
        key, kind = (self.schema.seed, self.global_step, 0, side, 1), kind_of_rows(self.backbone, self.schema)
        if kind == SERIES:
            given = self.series_augmentation
            return cnn1d.augment_series(
                rows, float(not self.schema.is_regression) if given is None else given, key, self.group
            )
        return augment(rows, self.min_crop, self.flip, key, self.group) if kind == IMAGES else rows

    @property
    def _encodes_jointly(self) -> bool:
        """Whether a row's features in training may depend on its place in the batch, or on the other rows."""
        return self._statistics is not None or self.own_encoder is not None

    def _encode_jointly(self, sides: dict[int, Tensor], domains: Tensor | None = None) -> dict[int, Tensor]:
        """The encoder's features in training, by side. Answered rows are normalised with the target's."""
        parts = [self._augmented(rows.to(self.dtype), side) for side, rows in sides.items()]
        sizes = [sum(map(len, parts))]
        if 0 in sides:
            sources = [len(sides[0])] if domains is None else domains.bincount(minlength=self.schema.n_sources).tolist()
            sizes = self._pooling.sizes(sources, sizes[0] - len(sides[0]) if len(sides) > 1 else None)
        key = (self.schema.seed, self.global_step, 0, min(sides), 2)
        encoded = encode_in_passes(self.encoder, self._statistics, parts, sizes, key, self.group)
        return dict(zip(sides, encoded, strict=True))

    def _encoder_rate(self, lr: float) -> float:
        if self.networks:
            return self.backbone_lr
        return (lr if self._given_encoder else cnn1d.LEARNING_RATE) if self.encoder_lr is None else self.encoder_lr

    def default_steps(self, data: TrainingData) -> int:
        if kind_of_rows(self.backbone, data.schema) == SERIES:
            return cnn1d.training_steps(sum(data.schema.source_sizes), data.batch_size)
        if not self.tunes_backbone(data.schema):
            return _STEPS
        check_images(data.schema)
        return _TUNING_STEPS

    def untuned_encoder(self) -> nn.Module | None:
        if kind_of_rows(self.backbone, self.schema) == SERIES:
            return SeriesSummaries()
        return Encoder.pretrained(self.backbone, self.schema).to(self.device) if self.networks else None

    @property
    def source_summary(self) -> SourceSummary | None:
        return super().source_summary or self._flat_summary

    def release_data(self) -> None:
        """Rows that are no vectors have no ``records``, but its own encoder can be adapted by a summary of them."""
        if (data := self._unrecorded) is not None and self.own_encoder is not None:
            is_summarised = len(self.schema.row_shape) > 1 and math.prod(self.schema.row_shape) <= _MOST_SUMMARISED
            self._flat_summary = summarise(data) if is_summarised else None
        super().release_data()

    def get_extra_state(self) -> dict[str, Any]:
        extra = super().get_extra_state() | {"networks": self.encoder.blueprints()}
        return extra if self._flat_summary is None else extra | {"flat_summary": self._flat_summary._asdict()}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        super().set_extra_state(state)
        self._flat_summary = SourceSummary(**state["flat_summary"]) if "flat_summary" in state else None

    def _build_saved(self, extra: dict[str, Any]) -> None:
        self._saved_encoder = extra["networks"]
        super()._build_saved(extra)

    def _follow_statistics(self, data: TrainingData) -> list[str]:
        """Measure a new target's batch-norm statistics, if it can have its own, and say so."""
        if self._statistics is None or self.batch_norm == SHARED or len(data.target) < FEWEST_MEASURED:
            return []
        self._statistics.measure(self.encoder, [TARGET], [data.target], data)
        return ["The encoder's batch normalisation takes the statistics of the new rows."]
