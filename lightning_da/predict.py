"""``python -m lightning_da.predict``: classify new rows with a trained model, or export it."""

from lightning_da.cli.exits import run_process
from lightning_da.cli.predict import main

__all__ = ["main"]

if __name__ == "__main__":
    run_process(main)
