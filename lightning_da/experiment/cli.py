"""The Hydra app behind ``python -m lightning_da``."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from unittest import mock

import hydra

from lightning_da.experiment.arguments import prepare, quote
from lightning_da.experiment.failures import run_command
from lightning_da.experiment.job import run_job
from lightning_da.experiment.ranks import ranks_from_environment
from lightning_da.locations import config_dir


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    return run_command(partial(_run, sys.argv[1:] if arguments is None else arguments))


def _run(arguments: Sequence[str]) -> None:
    app = hydra.main(config_path=str(config_dir()), config_name="config", version_base="1.3")(run_job)
    with (
        _folder_overrides() as overrides,
        mock.patch.object(sys, "argv", ["lightning_da", *prepare([*arguments, *overrides])]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # Hydra then leaves errors to us
        # Python 3.14's argparse rejects the help text of Hydra 1.3.
        mock.patch.object(argparse.ArgumentParser, "_check_help", create=True),
    ):
        app()


@contextmanager
def _folder_overrides() -> Iterator[list[str]]:
    """Under torchrun every rank runs Hydra. All but the first keep Hydra's folders out of the user's way."""
    ranks = ranks_from_environment()
    if ranks is None or ranks.rank == 0:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="lightning_da-") as folder:
        yield [f"hydra.run.dir={quote(folder)}", f"hydra.sweep.dir={quote(folder)}"]
