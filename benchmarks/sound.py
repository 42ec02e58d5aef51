"""Spoken digits, from each of three speakers to each other one: ``python benchmarks/sound.py``.

It needs ``recordings/digits`` under the data root, and for wav2vec2 the ``sound`` extra.
"""

import argparse
import sys
from itertools import permutations
from statistics import fmean

from figures import markdown_table, write_figures
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suite.printing import at_least, verdict_table

import lightning_da
from lightning_da.core.locations import data_root

SPEAKERS = ("speaker_a", "speaker_b", "speaker_c")
REQUIRED = {"log_mel": 78, "wav2vec2": 86}


def measure(backbone: str, source: str, target: str) -> tuple[float, float, float, bool]:
    """The accuracy of logistic regression and of auto without and with adaptation; and whether the estimate holds."""
    folders = [data_root() / "recordings/digits" / name for name in (source, target)]
    result = lightning_da.fit(*folders, backbone=backbone)
    labelled, other = map(lightning_da.Files(*folders, backbone=backbone).domain, (source, target))
    linear = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(labelled.rows, labelled.labels)
    accuracy = result.scores["accuracy"]
    holds = result.estimate.low <= accuracy <= result.estimate.high
    return 100 * linear.score(other.rows, other.labels), result.baseline_scores["accuracy"], accuracy, holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="put the table into the manual")
    arguments = parser.parse_args()
    rows, checks = [], []
    for backbone, least in REQUIRED.items():
        *scores, holds = zip(*(measure(backbone, *pair) for pair in permutations(SPEAKERS, 2)), strict=True)
        rows.append([f"`{backbone}`", *map(fmean, scores), min(scores[-1]), f"{sum(holds)} of {len(holds)}"])
        checks.append(at_least(backbone, fmean(scores[-1]), least))
    header = ["Backbone", "Logistic regression", "`auto`, not adapted", "`auto`", "Its worst task", "Estimate in range"]
    print(table := markdown_table(header, rows))
    if arguments.write:
        write_figures("sound", table)
    return verdict_table(checks)


if __name__ == "__main__":
    sys.exit(main())
