"""``python -m lightning_da.report``: tables, figures and pages from finished runs."""

from lightning_da.cli.exits import run_process
from lightning_da.cli.report import main

__all__ = ["main"]

if __name__ == "__main__":
    run_process(main)
