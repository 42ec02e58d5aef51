"""Any module as a network's encoder."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self, TypeAlias

import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.core.schema import Schema
from lightning_da.methods.network.batch_norm import batch_norm_layers

EncoderLike: TypeAlias = nn.Module | Callable[[], nn.Module]
"""A module; or a class or function that makes one without arguments."""
Described: TypeAlias = Mapping[str, str]
"""What a checkpoint holds in an encoder's place: a name, which is only ever shown."""


def check_encoder(given: object) -> None:
    if not callable(given) and not (isinstance(given, Mapping) and set(given) == {"not_saved"}):
        raise InputError(
            "encoder must be an nn.Module, or a class or function that makes one; in a config, a node with its "
            f"_target_. Got {given!r}. A built-in network is chosen by name, as in backbone=cnn1d."
        )


def describe_encoder(given: EncoderLike | Described) -> Described:
    if isinstance(given, Mapping):
        return given
    named = given if hasattr(given, "__qualname__") else type(given)
    return {"not_saved": f"{named.__module__}.{named.__qualname__}"}


def fresh_module(given: EncoderLike | Described) -> nn.Module:
    """A copy with the same weights, or a new one. ``given`` is never trained."""
    if isinstance(given, Mapping):
        raise InputError(
            f"This model has an encoder of your own, {given['not_saved']}. A checkpoint holds its weights but not its "
            "code, so supply that: in Python, pass the class or an instance as encoder=; for a command, add "
            "encoder=my_module.MyEncoder, or encoder=FILE.yaml with its _target_ and arguments."
        )
    try:
        made = given if isinstance(given, nn.Module) else given()
    except TypeError as error:
        raise InputError(
            f"The encoder cannot be made without arguments ({error}). Give an instance, or for a command a YAML file "
            "with its _target_ and arguments."
        ) from error
    if not isinstance(made, nn.Module):
        raise InputError(f"The encoder must be an nn.Module, and what was given makes a {type(made).__name__}.")
    return made if isinstance(given, type) else copy.deepcopy(made)  # a function may hand out one module


def shape_as_given(schema: Schema) -> list[int]:
    """A row's shape in the user's array, which reading a file flattens."""
    shape = schema.origin.get("files", {}).get("layout", {}).get("shape") or schema.row_shape
    if math.prod(shape) != math.prod(schema.row_shape):
        raise InputError(
            f"The encoder takes rows of shape {tuple(shape)}, and the flags for their gaps do not fit in it. "
            "Fill the gaps without flags: data.missing=median."
        )
    return shape


class OwnEncoder(nn.Module):
    """Gives ``module`` rows of shape (n, *row_shape), even if they come flat, and flattens its output to (n, width).

    Args:
        frozen: Keep its batch-norm layers in evaluation mode.
    """

    def __init__(self, module: nn.Module, row_shape: Sequence[int], dtype: torch.dtype, frozen: bool) -> None:
        super().__init__()
        self.module, name = module.to("cpu", dtype), type(module).__name__
        self.row_shape, self.frozen = tuple(row_shape), frozen
        self.has_dropout = any(isinstance(layer, nn.Dropout) for layer in module.modules())
        self.eval()
        try:
            with torch.no_grad():
                output = module(torch.zeros(2, *row_shape, dtype=dtype))  # which also sizes any lazy layer
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError) as error:
            raise InputError(
                f"The encoder {name} fails on a float tensor of shape {(2, *row_shape)}, which is two rows of this "
                f"data: {str(error).strip().rstrip('.')}. Change it, or reshape or cast the rows in its forward."
            ) from error
        if not isinstance(output, Tensor) or output.shape[:1] != (2,):
            given = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise InputError(
                f"The encoder {name} must return one tensor with an entry for each row, and for 2 rows it gives "
                f"{given}. Pick the features in its forward."
            )
        self.width = output[0].numel()
        for layer in batch_norm_layers(module):
            if layer.running_mean is None:  # or a row's prediction would depend on the rows beside it
                layer.track_running_stats, layer.num_batches_tracked = True, torch.tensor(0)
                layer.running_mean = torch.zeros(layer.num_features, dtype=dtype)
                layer.running_var = torch.ones(layer.num_features, dtype=dtype)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in batch_norm_layers(self):
            if self.frozen or isinstance(layer, nn.SyncBatchNorm):  # which would reduce over the ranks by itself
                layer.eval()
        return self

    def forward(self, rows: Tensor) -> Tensor:
        if rows.shape[0] == 0:  # a rank without rows still needs a graph, and many modules refuse an empty batch
            return self(rows.new_zeros(2, *rows.shape[1:]))[:0]
        return self.module(rows.reshape(-1, *self.row_shape)).reshape(-1, self.width)
