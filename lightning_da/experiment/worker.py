"""One rank of a job that ``launcher`` started: ``python -m lightning_da.experiment.worker FOLDER RANK SIZE``."""

import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from lightning_da.core.atomic import write_atomically
from lightning_da.core.failures import FAILED, INTERRUPTED, explain
from lightning_da.experiment.spec import JobSpec
from lightning_da.training.ranks import Ranks


def exit_with_launcher() -> None:
    """Exit once the launcher's end of stdin closes.

    On Windows, loading NumPy's or SciPy's libraries inspects stdin, and hangs while a thread is reading it. So the
    thread gets the pipe to itself, and stdin becomes the null device.
    """
    pipe = os.dup(sys.stdin.fileno())
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(FAILED)

    threading.Thread(target=wait, daemon=True).start()


def main(exchange: Path, rank: int, size: int) -> int:
    spec = JobSpec(**json.loads((exchange / "job.json").read_text()))
    ranks = Ranks(rank, size, rank, 1, f"file://{exchange / 'store'}")
    report: dict[str, Any]
    try:
        from lightning_da.experiment.runner import run_tasks

        exit_with_launcher()  # after the imports, for the same reason
        report = {"objective": run_tasks(spec, ranks, on_start=(exchange / "started").touch)}
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        report = {"message": explain(error), "traceback": traceback.format_exc(), "time": time.time()}
    write_atomically(exchange / f"report-{rank}.json", json.dumps(report))
    return 0 if "objective" in report else FAILED


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
