"""``python -m lightning_da.predict``: classify new rows with a trained model, or export it."""

import sys

from lightning_da.cli.predict import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
