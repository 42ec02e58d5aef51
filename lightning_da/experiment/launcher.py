"""Starts one worker for each device, and sees that they all end together."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.core.termination import TERMINATED, Terminated, on_sigterm
from lightning_da.experiment.results import mark_failed
from lightning_da.experiment.spec import JobSpec

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5


def run_workers(spec: JobSpec, size: int) -> float:
    """Run the job on ``size`` ranks of this machine and return its objective."""
    with tempfile.TemporaryDirectory(prefix="lightning_da-") as name:
        exchange = Path(name)
        (exchange / "job.json").write_text(json.dumps(dataclasses.asdict(spec)))
        workers: list[subprocess.Popen[bytes]] = []
        signalled = []

        def forward(*signal_arguments: Any) -> None:
            signalled.append(True)
            for worker in workers:
                worker.terminate()

        try:
            with on_sigterm(forward):
                for rank in range(size):
                    command = [sys.executable, "-m", "lightning_da.experiment.worker", name, str(rank), str(size)]
                    # A worker exits when this pipe closes, so none outlives a launcher that was killed.
                    workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, env=_environment(size)))
                codes = _wait(workers)
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()

        if all(code == 0 for code in codes):
            return _report(exchange, 0)["objective"]
        if signalled or any(code in (TERMINATED, -signal.SIGTERM) for code in codes):
            raise Terminated
        error = _first_cause(codes, [_report(exchange, rank) for rank in range(size)])
        if (exchange / "started").exists():
            mark_failed(spec.folder, str(error))
        raise error


def _environment(size: int) -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    defaults = {"OMP_NUM_THREADS": str(max(1, cores // size))}
    if sys.platform == "linux":
        defaults["GLOO_SOCKET_IFNAME"] = "lo"
    # The same import path, so that a user's own classes are found as they are here.
    return defaults | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(path or os.getcwd() for path in sys.path)}


def _wait(workers: list["subprocess.Popen[bytes]"]) -> list[int | None]:
    """Exit codes, once all have ended or soon after one has failed. ``None`` for those still running."""
    deadline = None
    while True:
        codes = [worker.poll() for worker in workers]
        if deadline is None and any(codes):
            deadline = time.monotonic() + _GRACE_SECONDS
        if None not in codes or (deadline is not None and time.monotonic() > deadline):
            return codes
        time.sleep(_POLL_SECONDS)


def _report(exchange: Path, rank: int) -> dict[str, Any]:
    path = exchange / f"report-{rank}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _first_cause(codes: list[int | None], reports: list[dict[str, Any]]) -> Exception:
    """The failure that began it, rather than the lost connections that followed."""
    for rank, (code, report) in enumerate(zip(codes, reports, strict=True)):
        if code and not report:
            how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
            return InputError(f"Rank {rank} {how}, so the job was stopped. Continue it with resume=true.")
    first = min((report for report in reports if "time" in report), key=lambda r: (r["message"] is None, r["time"]))
    return InputError(first["message"]) if first["message"] else RuntimeError(f"A rank failed:\n{first['traceback']}")
