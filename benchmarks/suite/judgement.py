"""How often the estimate and the verdict were right. Both are taken anew from the cached predictions."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from lightning_da.evaluation.estimate import Estimate, estimate
from lightning_da.evaluation.validators import Sample
from lightning_da.evaluation.verdict import HELPED, VERDICTS, judge
from lightning_da.evaluation.witness import Witness
from suite.parts import AUTO, Measured, is_held_out
from suite.printing import Check, at_least, at_most, table
from suite.references import REFERENCES
from suite.runs import TOLD
from suite.tasks import compose

_EVENTS = ("lost over 10", "lost 3 to 10", "lost up to 3", "gained 0 to 3", "gained over 3")
_DEVELOPMENT = "development"


class Judged(NamedTuple):
    part: str
    method: str
    accuracy: float
    gain: float
    verdict: str
    estimate: Estimate

    @property
    def event(self) -> str:
        return _EVENTS[int(np.sum([self.gain >= -10, self.gain >= -3, self.gain >= 0, self.gain > 3]))]

    @property
    def group(self) -> str:
        if not is_held_out(self.part):
            return _DEVELOPMENT
        return "held-out real tables" if self.part == "held_out_real" else "held out"


def judged(part: str, each: Measured, seed: int) -> Iterator[Judged]:
    """References and presets with overrides are left out, so that no method counts twice."""
    data = each.task.unlabelled(compose([*each.task.overrides, f"seed={seed}"])).training
    witness, sizes = Witness.of(Sample.of(data)), torch.cat(data.source_labels).bincount().numpy()
    for method, run in each.runs.items():
        if method not in (*REFERENCES, "nn", TOLD) and " " not in method:
            predicted, accuracy = run.probabilities.argmax(1), each.accuracy(method)
            verdict = judge(witness, predicted, run.baseline.argmax(1), sizes, data.schema.classes).outcome
            yield Judged(
                part, method, accuracy, accuracy - each.baseline(method), verdict, estimate(witness, predicted)
            )


def estimates(runs: list[Judged]) -> Iterator[Check]:
    if not runs:
        return
    chosen = {"auto": [run for run in runs if run.method == AUTO], "all methods": runs}
    for name, some in chosen.items():
        lines = {key: [run for run in some if key in (run.part, run.group)] for key in _keys(runs)} | {"all": some}
        header = ["", "runs", "percent in the range", "mean width", "mean error"]
        table(
            f"The estimate, {name}", header, [[key, len(kept), *_coverage(kept)] for key, kept in lines.items() if kept]
        )
        if some:
            held, width, _ = _coverage(some)
            yield at_least(f"Percent of accuracies in the estimate's range, {name}", held, 80)
            yield at_most(f"The range's mean width, {name}", width, 20)


def _keys(runs: list[Judged]) -> list[str]:
    return list(dict.fromkeys([*(run.part for run in runs), *(run.group for run in runs)]))


def _coverage(runs: list[Judged]) -> tuple[float, float, float]:
    return (
        100 * fmean(run.estimate.low <= run.accuracy <= run.estimate.high for run in runs),
        fmean(run.estimate.high - run.estimate.low for run in runs),
        fmean(abs(run.estimate.value - run.accuracy) for run in runs),
    )


def verdicts(runs: list[Judged]) -> Iterator[Check]:
    for group in dict.fromkeys(run.group for run in runs):
        chosen = [run for run in runs if run.group == group]
        counts = [
            [each, *(sum((run.verdict, run.event) == (each, event) for run in chosen) for event in _EVENTS)]
            for each in VERDICTS
        ]
        table(f"Verdicts, {group}", ["verdict", *_EVENTS], counts)
        methods = {"all": chosen} | {name: [run for run in chosen if run.method == name] for name in _methods(chosen)}
        header = ["", "helped, and lost nothing", "gains over 3 called helped"]
        table(f"By method, {group}", header, [[name, *_record(some)] for name, some in methods.items()])
    if helped := [run.gain for run in runs if run.group != _DEVELOPMENT and run.verdict == HELPED]:
        yield at_least("Percent of held-out helped that lost nothing", 100 * fmean(gain >= 0 for gain in helped), 90)
        yield at_most("Held-out losses over 10 points called helped", sum(gain < -10 for gain in helped), 0)


def _methods(runs: list[Judged]) -> list[str]:
    return sorted({run.method for run in runs}, key=lambda method: (method != AUTO, method))


def _record(runs: list[Judged]) -> tuple[str, str]:
    helped = [run.gain for run in runs if run.verdict == HELPED]
    return (
        f"{sum(gain >= 0 for gain in helped)} of {len(helped)}",
        f"{sum(gain > 3 for gain in helped)} of {sum(run.gain > 3 for run in runs)}",
    )
