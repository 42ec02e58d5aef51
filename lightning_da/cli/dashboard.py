"""``python -m lightning_da.dashboard ENTITY``: publish the W&B workspace for runs made with ``logger=wandb``."""

import argparse
from collections.abc import Sequence
from functools import partial

from lightning_da.cli.exits import run_command
from lightning_da.core.errors import InputError
from lightning_da.data.benchmarks.catalogue import BENCHMARKS
from lightning_da.reporting.dashboard import build_workspace


def _publish(options: argparse.Namespace) -> None:
    import wandb

    workspace = build_workspace(options.entity, options.project, options.tasks)
    if not wandb.login(prompt=False, verify=False):
        raise InputError("Publishing needs a W&B account that is online. Run `wandb login`, and unset WANDB_MODE.")
    try:
        print(workspace.save().url)
    except wandb.Error as error:
        raise InputError(f"W&B refused the dashboard: {error}. Check the entity, and log a run there first.") from None


def main(arguments: Sequence[str] | None = None) -> int:
    office31 = [f"{source}-{target}" for source, target in BENCHMARKS["office31"].task_order]
    parser = argparse.ArgumentParser(prog="python -m lightning_da.dashboard", description=build_workspace.__doc__)
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("--project", default="lightning_da")
    parser.add_argument("--tasks", nargs="+", default=office31, help="task folders' names; by default Office-31's")
    return run_command(partial(_publish, parser.parse_args(arguments)))
