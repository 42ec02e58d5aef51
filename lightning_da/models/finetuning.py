"""The hidden-layer network on top of an image backbone that is trained with it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lightning_da.backbones.augmentation import augment
from lightning_da.backbones.network import Network, load_network, rebuild_network
from lightning_da.backbones.spec import parse_backbone
from lightning_da.data.datamodule import PairedDataModule
from lightning_da.data.schema import Schema
from lightning_da.errors import InputError, check_flag, check_number
from lightning_da.models.hidden_matching import HiddenMatchingModule
from lightning_da.models.matching import MetricLike


class FineTuningModule(HiddenMatchingModule):
    """:class:`HiddenMatchingModule` on images of shape (3, height, width), RGB in [0, 1].

    The backbone's batch-norm statistics are frozen and its own dropout is off, so several ranks compute what
    one would. Its checkpoint holds the backbone, and loads without a download.

    Args:
        backbone: ``resnet50``, ``alexnet``, ``dinov2_small``, ``timm:NAME``, ``hf:NAME`` or a ``backbone``
            config. By default the one that the images were read for.
        backbone_lr: Adam's learning rate for the backbone; ``lr`` and ``weight_decay`` are for the new layers.
        min_crop: The smallest share of an image's area that a random crop keeps; 1 turns cropping off.
        flip: Mirror half of the training images.

    The other arguments are those of :class:`HiddenMatchingModule`.
    """

    def __init__(
        self,
        backbone: str | Mapping[str, Any] | None = None,
        *,
        backbone_lr: float = 1e-5,
        min_crop: float = 0.5,
        flip: bool = True,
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
    ) -> None:
        super().__init__(
            hidden=hidden,
            activation=activation,
            metric=metric,
            metric_weight=metric_weight,
            matched_layers=matched_layers,
            ramp=ramp,
            ramp_steps=ramp_steps,
            dropout=dropout,
            lr=lr,
            weight_decay=weight_decay,
            schedule=schedule,
        )
        if backbone is not None:
            parse_backbone(backbone)
        check_number("backbone_lr", backbone_lr, at_least=0, at_most=1e30)
        check_number("min_crop", min_crop, above=0, at_most=1)
        check_flag("flip", flip)
        self.backbone, self.backbone_lr, self.min_crop, self.flip = backbone, backbone_lr, min_crop, flip
        self._saved_blueprints: list[dict[str, Any]] | None = None

    @property
    def networks(self) -> list[Network]:
        return list(self.encoder)  # type: ignore[arg-type]

    @property
    def input_width(self) -> int:
        return sum(network.width for network in self.networks)

    def build(self) -> None:
        _check_images(self.schema)
        if self._saved_blueprints is not None:
            self.encoder = nn.ModuleList(map(rebuild_network, self._saved_blueprints))
        else:
            parts = parse_backbone(self.backbone or self.schema.origin.get("backbone", {})).parts
            if not parts:
                raise InputError('Fine-tuning needs a network, as in FineTuningModule("timm:resnet18.a1_in1k").')
            self.encoder = nn.ModuleList(copy.deepcopy(load_network(part)) for part in parts)
        super().build()

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            for network in self.networks:
                network.freeze_unused()

    def _encode(self, images: Tensor) -> Tensor:
        return torch.cat([network(images) for network in self.networks], dim=1)

    def embed(self, rows: Tensor, domain: int) -> Tensor:
        return super().embed(self._encode(rows), domain)

    def activations(self, rows: Tensor, side: int) -> list[Tensor]:
        if self.training:
            # One entry longer than dropout's keys, so that the two never share a stream.
            key = (self.schema.seed, self.global_step, 0, side, 1)
            rows = augment(rows, self.min_crop, self.flip, key, self.group)
        return super().activations(self._encode(rows), side)

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = [(name, parameter) for name, parameter in self.named_parameters() if parameter.requires_grad]
        new = [parameter for name, parameter in trained if not name.startswith("encoder.")]
        pretrained = [parameter for name, parameter in trained if name.startswith("encoder.")]
        return [{"params": new}, {"params": pretrained, "lr": self.backbone_lr, "weight_decay": 0.0}]

    def default_steps(self, data: PairedDataModule) -> int:
        _check_images(data.schema)
        return 1000

    def get_extra_state(self) -> dict[str, Any]:
        return super().get_extra_state() | {"networks": [network.blueprint._asdict() for network in self.networks]}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        self._saved_blueprints = state_dict.get("_extra_state", {}).get("networks")
        return super().load_state_dict(state_dict, strict, assign)


def _check_images(schema: Schema) -> None:
    if len(schema.row_shape) != 3 or schema.row_shape[0] != 3:
        raise InputError(
            f"Fine-tuning needs RGB images of shape (3, height, width), but these rows have {tuple(schema.row_shape)}. "
            "Give images, read with backbone.finetune=true, or choose a model for features, such as dwmd."
        )
