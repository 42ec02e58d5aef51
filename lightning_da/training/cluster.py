"""A job's devices and process group, and how Lightning is told of them."""

import atexit
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from lightning_da.core.distributed import global_sum, world_group
from lightning_da.core.errors import InputError
from lightning_da.core.failures import explain
from lightning_da.training.ranks import Ranks

T = TypeVar("T")


class _StartedElsewhere(LightningEnvironment):
    """Tells Lightning that the ranks are running already, so that it launches nothing."""

    def __init__(self, ranks: Ranks) -> None:
        super().__init__()
        self.ranks = ranks

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.ranks.local_rank

    def node_rank(self) -> int:
        return self.ranks.rank // self.ranks.per_node

    def teardown(self) -> None:
        """The environment is the launcher's, and the next job needs it unchanged."""


class Cluster:
    """The processes of one job; with ``ranks=None``, this process alone."""

    def __init__(self, ranks: Ranks | None, trainer: dict[str, Any], strategy: dict[str, Any]) -> None:
        self.ranks = ranks
        self.size, self.is_first = (1, True) if ranks is None else (ranks.size, ranks.rank == 0)
        self.per_node = 1 if ranks is None else ranks.per_node
        self.gpus = _choose_gpus(trainer, self.per_node)
        self.device = torch.device("cpu")
        if self.gpus:
            self.device = torch.device("cuda", self.gpus[0 if ranks is None else ranks.local_rank])
            torch.cuda.set_device(self.device)
        self.backend = choose_backend(strategy["backend"], bool(self.gpus))
        if ranks is not None and not dist.is_initialized():
            timeout = timedelta(minutes=strategy["timeout_minutes"])
            dist.init_process_group(self.backend, ranks.rendezvous, timeout, ranks.size, ranks.rank)
            atexit.register(_leave)
        self.group = None if ranks is None else world_group()

    def trainer_arguments(self) -> dict[str, Any]:
        arguments = {"accelerator": "cuda" if self.gpus else "cpu", "devices": self.gpus or self.per_node}
        if self.ranks is None:
            return arguments | {"num_nodes": 1, "plugins": [LightningEnvironment()]}
        # Buffers come from reduced values, so they are equal already.
        strategy = DDPStrategy(process_group_backend=self.backend, broadcast_buffers=False)
        plugins = [_StartedElsewhere(self.ranks)]
        return arguments | {"num_nodes": self.ranks.nodes, "strategy": strategy, "plugins": plugins}

    def on_first(self, function: Callable[[], T]) -> T:
        """Run ``function`` on the first rank. Every rank gets its result, or its error."""
        if self.group is None:
            return function()
        outcome: list[Any] = [None, None]
        if self.is_first:
            try:
                outcome[0] = function()
            except Exception as error:
                if (message := explain(error)) is None:
                    raise
                outcome[1] = message
        dist.broadcast_object_list(outcome, src=0, group=self.group)
        if outcome[1] is not None:
            raise InputError(outcome[1])
        return outcome[0]

    def any(self, flag: bool) -> bool:
        return bool(global_sum(torch.tensor(int(flag), device=self.device), self.group))

    def describe(self) -> dict[str, Any]:
        device = torch.cuda.get_device_name(self.device) if self.gpus else "cpu"
        return {"device": device, "processes": self.size, "threads": torch.get_num_threads()}


def choose_backend(given: str, on_gpus: bool) -> str:
    """``strategy.backend``, where ``auto`` is NCCL for GPUs if torch has it, and else gloo."""
    has_nccl = dist.is_available() and dist.is_nccl_available()
    if given == "nccl" and not on_gpus:
        raise InputError("strategy.backend=nccl needs GPUs. Use gloo on CPUs.")
    if given == "nccl" and not has_nccl:
        raise InputError("This build of torch has no NCCL, as none for Windows has. Set strategy.backend=gloo.")
    return given if given != "auto" else "nccl" if on_gpus and has_nccl else "gloo"


def _choose_gpus(trainer: dict[str, Any], count: int) -> list[int]:
    devices, present = trainer["devices"], torch.cuda.device_count()
    if trainer["accelerator"] == "cpu" or (trainer["accelerator"] == "auto" and not present):
        if isinstance(devices, list):
            raise InputError(f"trainer.devices={devices} names GPUs, but the job runs on the CPU. Give a number.")
        return []
    gpus = devices if isinstance(devices, list) else list(range(count))
    if max(gpus) >= present:
        raise InputError(
            f"The job needs GPU {max(gpus)} (counting from 0), but this machine shows {present}. "
            "Lower trainer.devices, or set trainer.accelerator=cpu."
        )
    return gpus


def _leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()
