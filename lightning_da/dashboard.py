"""``python -m lightning_da.dashboard``: publish the W&B workspace."""

import sys

from lightning_da.cli.dashboard import main
from lightning_da.reporting.dashboard import build_workspace

__all__ = ["build_workspace", "main"]

if __name__ == "__main__":
    sys.exit(main())
