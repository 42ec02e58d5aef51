"""``python -m lightning_da``: run an experiment."""

from lightning_da.cli.exits import run_process
from lightning_da.cli.main import main

if __name__ == "__main__":
    run_process(main)
