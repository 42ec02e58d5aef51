"""``python -m lightning_da.adapt``: adapt a saved model to new rows, without its source."""

import sys

from lightning_da.cli.adapt import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
