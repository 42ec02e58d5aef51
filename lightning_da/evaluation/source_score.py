"""What a model that was fitted elsewhere scores on the source, and how far that may be believed."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest

from lightning_da.core.outcome import Classes
from lightning_da.data.training_data import TrainingData
from lightning_da.evaluation.measures import MEASURES
from lightning_da.inputs.columns import listed
from lightning_da.witness.source_score import SourceSigns

_MIXED_UP = 0.2
"""The share of the rows that another order of the classes must put right."""


class SourceScore(NamedTuple):
    value: float
    """The accuracy in percent, or the RMSE."""
    flatters: bool
    """Whether the source's rows are the model's training rows, or seem to be."""


def source_score(data: TrainingData, signs: SourceSigns | None) -> tuple[SourceScore | None, list[str]]:
    """The score over all the sources' rows, and any warnings about it."""
    if signs is None:
        return None, []
    outcome, domains = data.schema.outcome, data.source_domains
    measure, labels = MEASURES[outcome.loss_name], np.concatenate([domain.labels for domain in domains])
    predicted = np.concatenate(
        [each.outside.outputs.predicted for each in domains if each.outside and each.outside.outputs]
    )
    if isinstance(outcome, Classes):
        counts = outcome.score(labels, predicted).counts
        value, reference = 100 * counts.trace() / counts.sum(), 100 * (1 - signs.reference)
        warnings = _mixed_up(counts, outcome.names)
    else:
        value, reference, warnings = measure.error(predicted, labels), outcome.scale * signs.reference**0.5, []
    own, other = map(measure.write_estimated, (value, reference))
    remedy = "" if signs.was_trained_on else " If it has never seen them, set data.trained_on_source=false."
    if signs.flatters:
        warnings.append(
            f"The source's rows {'are' if signs.was_trained_on else 'seem to be'} the model's own training rows, so "
            f"its {measure.estimated} there, {own}, flatters it. A reference model gets {other} on rows that it has "
            f"not seen, and the estimate starts from that.{remedy}"
        )
    elif not signs.counts:
        warnings.append(
            f"The model's {measure.estimated} on the source is {own}, against a reference model's {other}. In case it "
            f"has seen those rows, the estimate does not count on that lead.{remedy}"
        )
    return SourceScore(float(f"{value:.4g}"), signs.flatters), warnings


def _mixed_up(counts: np.ndarray, names: list[object]) -> list[str]:
    """A warning if the model would be far better with its classes in another order."""
    true, predicted = linear_sum_assignment(counts, maximize=True)
    best, right, total = int(counts[true, predicted].sum()), int(counts.trace()), int(counts.sum())
    if best - right < _MIXED_UP * total or binomtest(right, best + right).pvalue > 0.01:
        return []
    meant = [names[at] for at in predicted.argsort()]
    return [
        f"The model's classes may be mixed up. It is right on {right / total:.0%} of the source, and would be on "
        f"{best / total:.0%} if what is read as {listed(names)} meant {listed(meant)}. "
        "Name the class of each of its outputs, in order, with data.classes."
    ]
