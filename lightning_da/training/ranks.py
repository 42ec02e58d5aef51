"""A process's place in a distributed job, whoever started it."""

import os
from dataclasses import dataclass
from typing import Any

from lightning_da.core.errors import InputError, check_integer


@dataclass(frozen=True)
class Ranks:
    rank: int
    size: int
    local_rank: int
    nodes: int
    rendezvous: str
    """torch.distributed's ``init_method``."""

    @property
    def per_node(self) -> int:
        return self.size // self.nodes


def ranks_from_environment() -> Ranks | None:
    """The place that torchrun, srun or submitit gave this process, if one of them started it."""
    env = os.environ
    if "LOCAL_RANK" in env and "RANK" in env and "WORLD_SIZE" in env:
        size = int(env["WORLD_SIZE"])
        nodes = size // int(env.get("LOCAL_WORLD_SIZE", size))
        return Ranks(int(env["RANK"]), size, int(env["LOCAL_RANK"]), nodes, "env://")
    if (size := int(env.get("SUBMITIT_LOCAL_NTASKS", 1))) > 1:
        rank = int(env["SUBMITIT_LOCAL_GLOBALID"])
        return Ranks(rank, size, rank, 1, _meeting_point("127.0.0.1", env["SUBMITIT_LOCAL_JOB_ID"]))
    # Only srun sets the step's variables: a batch script that asked for several tasks is still one process.
    if (size := int(env.get("SLURM_STEP_NUM_TASKS", 1))) > 1 and not _in_a_slurm_shell():
        from pytorch_lightning.plugins.environments import SLURMEnvironment

        nodes = int(env["SLURM_STEP_NUM_NODES"])
        if size % nodes:
            raise InputError(f"srun started {size} tasks on {nodes} nodes. Give each the same --ntasks-per-node.")
        host = "127.0.0.1" if nodes == 1 else SLURMEnvironment.resolve_root_node_address(env["SLURM_STEP_NODELIST"])
        address = _meeting_point(host, env["SLURM_JOB_ID"], env.get("SLURM_STEP_ID", "0"))
        return Ranks(int(env["SLURM_PROCID"]), size, int(env["SLURM_LOCALID"]), nodes, address)
    return None


def _in_a_slurm_shell() -> bool:
    """Under ``srun --pty bash`` only one task has a shell, so no other rank would ever come."""
    return os.environ.get("SLURM_JOB_NAME") == "bash" or ("SLURM_PTY_PORT" in os.environ and os.isatty(0))


def _meeting_point(host: str, job_id: str, step_id: str = "0") -> str:
    """Every rank works out the same port from the numbers of the job and its step, unless the user has named one."""
    port = os.environ.get("MASTER_PORT") or 15000 + (int(job_id) + 997 * int(step_id)) % 10000
    return f"tcp://{os.environ.get('MASTER_ADDR') or host}:{port}"


def count_devices(trainer: dict[str, Any]) -> int:
    """How many processes ``trainer.devices`` asks for on this node."""
    devices = trainer["devices"]
    if devices in ("auto", -1):
        import torch

        return 1 if trainer["accelerator"] == "cpu" else max(1, torch.cuda.device_count())
    if not isinstance(devices, list):
        check_integer("trainer.devices", devices)
        return devices
    for index in devices:
        check_integer("Each GPU in trainer.devices", index, at_least=0)
    if not devices or len(set(devices)) < len(devices):
        raise InputError(f"trainer.devices must list at least one GPU, and none twice; got {devices}.")
    return len(devices)
