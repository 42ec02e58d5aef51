"""How often the verdict was right. It is taken anew from the cached predictions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from lightning_da.evaluation.validators import Sample
from lightning_da.evaluation.verdict import HELPED, VERDICTS, judge
from suite.parts import AUTO, Measured, is_held_out
from suite.printing import Check, at_least, at_most, table
from suite.references import REFERENCES
from suite.tasks import compose

_EVENTS = ("lost over 10", "lost 3 to 10", "lost up to 3", "gained 0 to 3", "gained over 3")


class Judged(NamedTuple):
    part: str
    method: str
    accuracy: float
    gain: float
    verdict: str

    @property
    def event(self) -> str:
        return _EVENTS[int(np.sum([self.gain >= -10, self.gain >= -3, self.gain >= 0, self.gain > 3]))]


def judged(part: str, each: Measured, seed: int) -> Iterator[Judged]:
    """References and presets with overrides are left out, so that no method counts twice."""
    data = each.task.unlabelled(compose([*each.task.overrides, f"seed={seed}"])).training
    sample, sizes = Sample.of(data), torch.cat(data.source_labels).bincount().numpy()
    for method, run in each.runs.items():
        if method not in (*REFERENCES, "nn") and " " not in method:
            verdict = judge(sample, run.probabilities.argmax(1), run.baseline.argmax(1), sizes, data.schema.classes)
            accuracy = each.accuracy(method)
            yield Judged(part, method, accuracy, accuracy - each.baseline(method), verdict.outcome)


def verdicts(runs: list[Judged]) -> Iterator[Check]:
    for title, held_out in (("where the rule was shaped", False), ("held out", True)):
        if not (chosen := [run for run in runs if is_held_out(run.part) == held_out]):
            continue
        counts = [
            [each, *(sum((run.verdict, run.event) == (each, event) for run in chosen) for event in _EVENTS)]
            for each in VERDICTS
        ]
        table(f"Verdicts, {title}", ["verdict", *_EVENTS], counts)
        methods = {"all": chosen} | {name: [run for run in chosen if run.method == name] for name in _methods(chosen)}
        header = ["", "helped, and lost nothing", "gains over 3 called helped"]
        table(f"By method, {title}", header, [[name, *_record(some)] for name, some in methods.items()])
        if held_out:
            helped = [run.gain for run in chosen if run.verdict == HELPED]
            right = 100 * sum(gain >= 0 for gain in helped) / max(1, len(helped))
            yield at_least("Percent of held-out helped that lost nothing", right, 90)
            yield at_most("Held-out losses over 10 points called helped", sum(gain < -10 for gain in helped), 0)


def _methods(runs: list[Judged]) -> list[str]:
    return sorted({run.method for run in runs}, key=lambda method: (method != AUTO, method))


def _record(runs: list[Judged]) -> tuple[str, str]:
    helped = [run.gain for run in runs if run.verdict == HELPED]
    return (
        f"{sum(gain >= 0 for gain in helped)} of {len(helped)}",
        f"{sum(gain > 3 for gain in helped)} of {sum(run.gain > 3 for run in runs)}",
    )
