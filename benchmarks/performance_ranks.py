"""Two ranks against one, in wall time, and the bytes that a rank puts into all-reduces at each step."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import torch
import torch.distributed as dist
from performance_timing import Row, fit
from pytorch_lightning import Callback

import lightning_da as da
from lightning_da.metrics import MMD
from lightning_da.training.cluster import Cluster
from lightning_da.training.quiet import quiet_lightning
from lightning_da.training.ranks import Ranks


class _Meter(Callback):
    """Counts the package's own all-reduces. DDP's one for the gradients does not pass through Python."""

    def __init__(self) -> None:
        self.calls = self.bytes = self.evaluations = 0
        self.all_reduce = dist.all_reduce

    def count(self, tensor: torch.Tensor, **options: Any) -> None:
        self.calls, self.bytes = self.calls + 1, self.bytes + tensor.nbytes
        self.all_reduce(tensor, **options)

    def on_train_start(self, *arguments: Any) -> None:
        dist.all_reduce, self.start = self.count, time.perf_counter()

    def on_after_backward(self, *arguments: Any) -> None:
        self.evaluations += 1

    def on_train_end(self, *arguments: Any) -> None:
        dist.all_reduce, self.seconds = self.all_reduce, time.perf_counter() - self.start


def _measure(rank: int, folder: Path) -> None:
    """The first rank also runs each case alone, while the second waits."""
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    ranks = Ranks(rank, 2, rank, 1, f"file://{folder}/store")
    cluster = Cluster(ranks, {"devices": 2, "accelerator": "cpu"}, {"backend": "gloo", "timeout_minutes": 10})
    cases = {
        "Network, DWMD": (da.HiddenMatchingModule, 256, 50),
        "Network, MMD": (lambda: da.HiddenMatchingModule(metric=MMD()), 256, 50),
        "DSF, full batch": (da.DSFModule, None, 2),
    }
    lines = []
    for name, (new_model, batch_size, steps) in cases.items():
        data = da.Benchmark("office31", source="amazon", target="webcam", batch_size=batch_size).datamodule()
        milliseconds: dict[int, list[float]] = {1: [], 2: []}
        for size in (1, 2) * 3:
            if size == 2 or rank == 0:
                meter, options = _Meter(), cluster.trainer_arguments() if size == 2 else {}
                with quiet_lightning():
                    model = fit(new_model(), data, steps, callbacks=meter, **options)
                milliseconds[size].append(1e3 * meter.seconds / meter.evaluations)
            dist.barrier()
        if rank == 0:
            one, two = map(median, milliseconds.values())
            gradients = sum(parameter.nbytes for parameter in model.parameters())
            lines.append(
                [
                    *(name, f"{one:.0f} ms", f"{two:.0f} ms", f"{one / two:.2f}", f"{gradients / 1e3:,.0f} kB"),
                    *(f"{meter.bytes / meter.evaluations / 1e3:,.0f} kB", f"{meter.calls / meter.evaluations:.1f}"),
                ]
            )
    (folder / f"{rank}.json").write_text(json.dumps(lines))


def two_ranks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        torch.multiprocessing.spawn(_measure, (Path(name),), nprocs=2)
        yield from json.loads((Path(name) / "0.json").read_text())
