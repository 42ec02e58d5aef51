"""A simulated CUDA device, so that a mix-up of devices fails on a machine that has only a CPU.

Tensors stay in main memory. Those that were moved or made there say that they are on ``cuda:0``, and an operation that
CUDA would refuse raises ``DeviceMixUp``. It says nothing about CUDA's kernels or rounding, and backward passes are
not checked.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("cuda", 0)
_SELF_DECIDES = {
    "copy_",
    "__deepcopy__",
    "__set__",
    "_has_compatible_shallow_copy_type",
    "view_as",
    "expand_as",
    "reshape_as",
}
"""These take tensors from any device, and give one on their first argument's."""
_NO_CPU_SCALARS = {"cat", "stack"}


class DeviceMixUp(RuntimeError):
    pass


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _names_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def _on_cpu(tree):
    return tree_map(lambda value: "cpu" if _names_cuda(value) else value, tree)


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.is_cuda = _names_cuda(device)


class SecondDevice(TorchFunctionMode):
    """Follows each tensor's memory, so that views and parameters are where their data is."""

    def __init__(self):
        super().__init__()
        self.operations = 0
        """How many have run on the device."""

    @staticmethod
    def _memory(tensor):
        return tensor if tensor.is_sparse else tensor.untyped_storage()

    def holds(self, tensor):
        return getattr(self._memory(tensor), "on_second_device", False)

    def _put(self, result):
        for tensor in _tensors(result):
            self._memory(tensor).on_second_device = True
        return result

    def _moved(self, tensor, there):
        tensor = tensor if self.holds(tensor) == there else tensor.clone()
        return self._put(tensor) if there else tensor

    def _wanted(self, arguments, default):
        """Whether the arguments of ``to`` name the device."""
        for value in tree_leaves(arguments):
            if isinstance(value, Tensor | str | torch.device):
                return self.holds(value) if isinstance(value, Tensor) else _names_cuda(value)
        return default

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name == "__get__":
            return self._attribute(func, args[0])
        if name == "device":
            return func(*args, **kwargs)
        if name == "_parse_to":
            parsed = func(*args, **kwargs)
            return (DEVICE, *parsed[1:]) if self._wanted((args, kwargs), False) else parsed
        if name in ("cpu", "cuda"):
            return self._moved(args[0], name == "cuda")
        if name == "to":
            there = self._wanted((args[1:], kwargs), self.holds(args[0]))
            return self._moved(func(*_on_cpu(args), **_on_cpu(kwargs)), there)

        there = self._check(name, args, kwargs)
        if kwargs.get("device") is not None:
            there, kwargs = _names_cuda(kwargs["device"]), _on_cpu(kwargs)
        if (generator := kwargs.get("generator")) is not None and getattr(generator, "is_cuda", False) != there:
            raise DeviceMixUp(f"{name} was given a generator of the other device.")
        result = func(*args, **kwargs)
        self.operations += there
        if name == "as_tensor":
            return self._moved(result, there)
        return self._put(result) if there else result

    def _attribute(self, getter, tensor):
        if not self.holds(tensor):
            return getter(tensor)
        name, told = getter.__self__.__name__, {"device": DEVICE, "is_cuda": True, "is_cpu": False}
        return told[name] if name in told else self._put(getter(tensor))

    def _check(self, name, args, kwargs):
        """Whether the result is on the device."""
        given = _tensors((args, kwargs))
        if name == "tensor" or not any(map(self.holds, given)):
            return False
        first = self.holds(given[0])
        if name in ("numpy", "__array__"):
            raise DeviceMixUp("A tensor on the device was turned into an array without .cpu().")
        if name in _SELF_DECIDES or name.startswith("new_") or name.endswith("_like"):
            return first
        if name in ("__getitem__", "__setitem__"):
            indices = [index for index in _tensors(args[1]) if index.ndim]
            if not first and any(map(self.holds, indices)):
                raise DeviceMixUp("A tensor on the CPU was indexed by one on the device.")
            if indices and any(value.ndim and self.holds(value) != first for value in _tensors(args[2:])):
                raise DeviceMixUp("Values were put at indices of a tensor on the other device.")
            return first
        in_place = name.endswith("_") and (not name.endswith("__") or name in ("__iadd__", "__isub__", "__imul__"))
        strays = [each for each in given if not self.holds(each) and (each.ndim or name in _NO_CPU_SCALARS)]
        if strays or (in_place and not first):
            raise DeviceMixUp(f"{name} was given tensors on both devices.")
        return True


@contextmanager
def second_device():
    memory = SimpleNamespace(total_memory=2**34)
    with (
        mock.patch("torch.Generator", _Generator),
        mock.patch("torch.cuda.get_device_properties", return_value=memory),
        SecondDevice() as mode,
    ):
        yield mode
