"""``python -m lightning_da``: run an experiment."""

import sys

from lightning_da.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
