"""What lies beneath a network's hidden layers, and is trained with them."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from lightning_da.backbones.blocks import keep_last_blocks
from lightning_da.backbones.cnn1d import CNN1D
from lightning_da.backbones.network import Network, load_network, rebuild_network
from lightning_da.backbones.spec import parse_backbone
from lightning_da.core.errors import InputError
from lightning_da.core.schema import Schema
from lightning_da.inputs.series_features.summaries import spectrograms, standardised, summaries
from lightning_da.methods.network.own_encoder import Described, EncoderLike, OwnEncoder, fresh_module, shape_as_given

IMAGES, SERIES = "images", "series"


def kind_of_rows(backbone: str | Mapping[str, Any] | None, schema: Schema) -> str | None:
    """Images or series, if the model's ``backbone`` or the data's says so. Their shape alone says nothing."""
    if backbone is not None:
        return SERIES if backbone == "cnn1d" else IMAGES
    if len(schema.row_shape) == 1:
        return None
    return SERIES if "windowing" in schema.origin else IMAGES if schema.origin.get("backbone") else None


class Encoder(nn.ModuleList):
    """Pretrained image backbones with their features side by side, or one module of any kind.

    With neither, the rows are frozen features, and pass unchanged.
    """

    mixed_precision = False

    @classmethod
    def pretrained(cls, backbone: str | Mapping[str, Any] | None, schema: Schema) -> Self:
        """``backbone``, or by default the one that the images were read for."""
        parts = parse_backbone(backbone or schema.origin.get("backbone", {})).parts
        if not parts:
            raise InputError('Fine-tuning needs a network, as in FineTuningModule("timm:resnet18.a1_in1k").')
        return cls(copy.deepcopy(load_network(part)) for part in parts)

    @classmethod
    def new(
        cls, given: EncoderLike | Described | None, is_series: bool, schema: Schema, dtype: torch.dtype, frozen: bool
    ) -> Self:
        """A fresh copy of the user's module; or else the 1-D network for series, and nothing for vectors."""
        shape = tuple(schema.row_shape)
        if is_series and len(shape) != 2:
            raise InputError(
                f"backbone=cnn1d needs windows of shape (channels, steps), but these rows have {shape}. "
                "Give an array of shape (windows, channels, steps) or a log, and read it with backbone=cnn1d too."
            )
        if given is not None:
            return cls([OwnEncoder(fresh_module(given), shape_as_given(schema), dtype, frozen)])
        if is_series:
            return cls([OwnEncoder(CNN1D(*shape), shape, dtype, frozen)])
        if len(shape) != 1:
            raise InputError(
                f"Rows of shape {shape} need an encoder. Give a module of your own as model.encoder, "
                "or a backbone: cnn1d for (channels, steps), or one such as resnet50 for RGB images."
            )
        return cls()

    @classmethod
    def rebuilt(cls, blueprints: list[dict[str, Any]]) -> Self:
        """With untrained weights, for a checkpoint to fill. Nothing is downloaded."""
        return cls(map(rebuild_network, blueprints))

    @property
    def networks(self) -> list[Network]:
        return [part for part in self if isinstance(part, Network)]

    @property
    def own(self) -> nn.Module | None:
        """The module, if it is no pretrained backbone."""
        return next((part.module for part in self if isinstance(part, OwnEncoder)), None)

    @property
    def width(self) -> int:
        return sum(part.width for part in self)  # type: ignore[misc]

    @property
    def has_dropout(self) -> bool:
        return any(isinstance(part, OwnEncoder) and part.has_dropout for part in self)

    def blueprints(self) -> list[dict[str, Any]]:
        return [network.blueprint._asdict() for network in self.networks]

    def prepare(self, tuned_blocks: int | None, mixed_precision: bool) -> None:
        self.mixed_precision = mixed_precision
        if tuned_blocks is not None:
            for network in self.networks:
                keep_last_blocks(network.model, tuned_blocks)

    def forward(self, rows: Tensor) -> Tensor:
        if not len(self):
            return rows
        lowered = self.mixed_precision and self.training and has_bfloat16(rows.device)
        with torch.autocast(rows.device.type, torch.bfloat16) if lowered else nullcontext():
            return torch.cat([network(rows) for network in self], dim=1)


class SeriesSummaries(nn.Module):
    """Features of windows that no training has shaped, by which a network on them is judged."""

    def forward(self, windows: Tensor) -> Tensor:
        return torch.cat([summaries(windows), spectrograms(standardised(windows))], dim=1)


def has_bfloat16(device: torch.device) -> bool:
    """Natively, since emulating it is slower than full precision. Unlike float16, it needs no loss scaling."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def check_images(schema: Schema) -> None:
    if len(schema.row_shape) != 3 or schema.row_shape[0] != 3:
        raise InputError(
            f"Fine-tuning needs RGB images of shape (3, height, width), but these rows have {tuple(schema.row_shape)}. "
            "Give images, read with backbone.finetune=true, or give vectors to a model such as dwmd."
        )
