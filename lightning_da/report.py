"""``python -m lightning_da.report``: tables, figures and pages from finished runs."""

import sys

from lightning_da.cli.report import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
