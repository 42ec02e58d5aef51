"""``python -m lightning_da.adapt``: adapt a saved model to new rows, without its source."""

from lightning_da.cli.adapt import main
from lightning_da.cli.exits import run_process

__all__ = ["main"]

if __name__ == "__main__":
    run_process(main)
