"""``python -m lightning_da.report DIR...``: tables and figures from finished runs."""

import sys

from lightning_da.experiment.reporting.command import main

if __name__ == "__main__":
    sys.exit(main())
