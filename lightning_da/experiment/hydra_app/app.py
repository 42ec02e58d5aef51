"""The Hydra app behind ``python -m lightning_da``."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from unittest import mock

import hydra

from lightning_da.core.locations import config_dir
from lightning_da.experiment.hydra_app.failures import JobFailed, translated
from lightning_da.experiment.hydra_app.job import run_job
from lightning_da.experiment.hydra_app.overrides import prepare, quote
from lightning_da.training.ranks import ranks_from_environment


def run_app(arguments: Sequence[str], config_name: str = "config") -> None:
    """Run one job or a sweep."""
    app = hydra.main(config_path=str(config_dir()), config_name=config_name, version_base="1.3")(run_job)
    with (
        _folder_overrides() as overrides,
        mock.patch.object(sys, "argv", ["lightning_da", *prepare([*arguments, *overrides])]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # Hydra then leaves errors to us
        # Python 3.14's argparse rejects the help text of Hydra 1.3.
        mock.patch.object(argparse.ArgumentParser, "_check_help", create=True),
    ):
        try:
            app()
        except (Exception, JobFailed) as caught:
            error = translated(caught.args[0] if isinstance(caught, JobFailed) else caught)
            raise error from error.__cause__


@contextmanager
def _folder_overrides() -> Iterator[list[str]]:
    """Under torchrun every rank runs Hydra. All but the first keep Hydra's folders out of the user's way."""
    ranks = ranks_from_environment()
    if ranks is None or ranks.rank == 0:
        yield []
        return
    with tempfile.TemporaryDirectory(prefix="lightning_da-") as folder:
        yield [f"hydra.run.dir={quote(folder)}", f"hydra.sweep.dir={quote(folder)}"]
