"""What differs on Windows, checked on any system."""

import subprocess
import sys

import pytest

from lightning_da import InputError
from lightning_da.core.failures import FAILED
from lightning_da.training.cluster import choose_backend
from tests import processes

WORKER = """
import os, sys, time
from lightning_da.experiment.worker import exit_with_launcher

exit_with_launcher()
print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), flush=True)
time.sleep(600)
"""


def test_gloo_stands_in_where_torch_has_no_nccl(monkeypatch):
    monkeypatch.setattr("torch.distributed.is_nccl_available", lambda: True)
    assert [choose_backend("auto", on_gpus) for on_gpus in (True, False)] == ["nccl", "gloo"]
    monkeypatch.setattr("torch.distributed.is_nccl_available", lambda: False)
    assert choose_backend("auto", on_gpus=True) == "gloo"
    with pytest.raises(InputError, match=r"no NCCL.*strategy\.backend=gloo"):
        choose_backend("nccl", on_gpus=True)


def test_a_worker_watches_its_launcher_without_reading_stdin():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WORKER], env=processes.environment(), **pipes) as worker:
        assert worker.stdout.readline() == "True\n"
        assert worker.poll() is None
        worker.stdin.close()
        assert worker.wait(processes.TIMEOUT) == FAILED
