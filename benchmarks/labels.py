"""Measures answers, unknown classes, class names and adaptation without the source, and checks their requirements.

    export LIGHTNING_DA_DATA=data
    python benchmarks/labels.py outputs/labels
    python benchmarks/labels.py outputs/labels --parts unknown no_source

Each figure is kept in the folder and reused. The exit status is 1 if a requirement fails.
"""

import argparse
import sys
import warnings
from pathlib import Path

from suite import answers, class_names, no_source, unknown
from suite.printing import verdict_table

PARTS = {
    "answers": answers.tables,
    "mistakes": answers.mistakes,
    "values": answers.values,
    "signals": answers.signals,
    "office": answers.office,
    "gains": answers.gains,
    "curve": answers.curve,
    "constants": answers.constants,
    "rounds": answers.rounds,
    "unknown": unknown.checks,
    "no_source": no_source.checks,
    "names": class_names.checks,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--write", action="store_true", help="put the figures into the manual")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    return verdict_table([check for part in options.parts for check in PARTS[part](options.folder)], options.write)


if __name__ == "__main__":
    sys.exit(main())
