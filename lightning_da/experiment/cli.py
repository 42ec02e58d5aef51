"""The Hydra app behind ``python -m lightning_da``."""

import argparse
import os
import sys
from collections.abc import Sequence
from unittest import mock

import hydra

from lightning_da.experiment.arguments import prepare
from lightning_da.experiment.failures import run_command
from lightning_da.experiment.job import run_job
from lightning_da.locations import config_dir


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    argv = ["lightning_da", *prepare(sys.argv[1:] if arguments is None else arguments)]
    app = hydra.main(config_path=str(config_dir()), config_name="config", version_base="1.3")(run_job)
    with (
        mock.patch.object(sys, "argv", argv),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # Hydra then leaves errors to us
        # Python 3.14's argparse rejects the help text of Hydra 1.3.
        mock.patch.object(argparse.ArgumentParser, "_check_help", create=True),
    ):
        return run_command(app)
