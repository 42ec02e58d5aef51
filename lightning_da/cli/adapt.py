"""``python -m lightning_da.adapt``: adapt a saved model to new rows."""

import sys
from collections.abc import Sequence
from functools import partial

from lightning_da.cli.exits import run_command
from lightning_da.experiment.hydra_app.app import run_app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    return run_command(partial(run_app, sys.argv[1:] if arguments is None else arguments, "adapt"))
