"""Training data for a fitted pipeline and another target."""

import copy
import dataclasses
from typing import Any

from torch import Tensor

from lightning_da.core.schema import SHIFT_KEY, TARGET, Schema, stated_shift
from lightning_da.data.answers import as_answers
from lightning_da.data.domain import Domain
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData, with_new_classes
from lightning_da.inputs.filling import ORIGIN_KEY
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.wild import fit_limits, widest


def prepare_next(
    old: Schema, fitted: Pipeline, rows: Tensor, labels: Tensor, target: Domain, answers: Any, shift: str, seed: int
) -> TrainingData:
    """``target`` is encoded for ``fitted`` already. ``rows`` have passed it, and stand in for the sources'."""
    answers = as_answers(answers, len(target), old.classes or None)
    origin = {key: value for key, value in old.origin.items() if key != SHIFT_KEY} | stated_shift("shift", shift)
    if ORIGIN_KEY in origin:
        origin[ORIGIN_KEY] = _filling(old, fitted, target)
    classes = with_new_classes(old.classes, answers) if old.classes else []
    changes: dict[str, Any] = {"target_name": target.name, "target_size": len(target), "seed": seed}
    schema: Schema = dataclasses.replace(old, classes=classes, origin=origin, **changes)
    pipeline = copy.deepcopy(fitted).cpu().for_target(schema, target.rows)
    prepared = PreparedRows(target.rows, pipeline, TARGET, rows.dtype, target.words)
    sources = [prepared.holding(rows[index :: old.n_sources].contiguous()) for index in range(old.n_sources)]
    for index, source in enumerate(sources):
        source.domain = index
    parts = [labels[index :: old.n_sources] for index in range(old.n_sources)]
    return TrainingData(schema, pipeline, sources, parts, prepared, answers=answers)


def _filling(schema: Schema, pipeline: Pipeline, target: Domain) -> dict[str, Any]:
    """Gaps are filled as before. What is wild is judged anew, since a column may have a new scale."""
    fitted, filling = copy.deepcopy(schema.origin[ORIGIN_KEY]), pipeline.filling
    assert filling is not None
    own = {"values": filling.values[TARGET].tolist()}
    if (limits := pipeline.limits(TARGET)) is not None:
        own["limits"] = widest([limits, *fit_limits([target.rows], 1, None)]).tolist()
    for key, value in own.items():
        fitted[key] = {name: each for name, each in fitted[key].items() if name in filling.names[:-1]} | {
            target.name: value
        }
    return fitted
