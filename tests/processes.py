"""Real processes that start quickly: they are forked from a server that has imported torch and Lightning once."""

import multiprocessing
import os
import socket
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
TIMEOUT = 300

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytorch_lightning", "lightning", "torch._dynamo", "hydra", "sklearn.datasets", "wandb", "pytest"]
)


def environment(**extra):
    """For child processes: one thread each, and every connection over loopback."""
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    path = os.pathsep.join(filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")]))
    return dict(os.environ) | loopback | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"} | extra


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _child(function, arguments, variables, folder):
    import torch

    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    torch.set_num_threads(1)
    sys.exit(function(*arguments))


def start(function, *arguments, **variables):
    process = _CONTEXT.Process(target=_child, args=(function, arguments, environment(**variables), os.getcwd()))
    process.start()
    return process


def exit_code(process):
    process.join(TIMEOUT)
    if process.is_alive():
        process.kill()
        raise TimeoutError("the process did not end")
    return process.exitcode


def run_main(*arguments):
    from lightning_da.cli.main import main

    return main([str(argument) for argument in arguments])


def wait_until(condition, process=None):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert process is None or process.is_alive(), "the process ended too early"
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.005)
