"""Measures ``lightning_da.assess`` on scikit-learn pipelines fitted to each of the 25 tables, and interval levels.

    export LIGHTNING_DA_DATA=data
    python benchmarks/assess.py outputs/assess --nannyml nannyml/bin/python --write

``--nannyml`` is the Python of an environment that has nannyml and statsmodels. Without it, the rival is the mean
confidence alone. Each figure is kept in the folder and reused. The exit status is 1 if a requirement fails.
"""

import argparse
import sys
import warnings
from pathlib import Path

from figures import Figures
from suite import levels, pipelines
from suite.printing import verdict_table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=("pipelines", "levels"), default=("pipelines", "levels"))
    parser.add_argument("--nannyml", type=Path, help="the Python that runs NannyML's CBPE")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/assess.md")
    options, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if "pipelines" in options.parts:
        found += pipelines.measure(options.folder, options.nannyml)
    if "levels" in options.parts:
        found.append(levels.measure(options.folder))
    print(*(each.text for each in found if isinstance(each, Figures)), sep="\n\n")
    return verdict_table(found, options.write)


if __name__ == "__main__":
    sys.exit(main())
