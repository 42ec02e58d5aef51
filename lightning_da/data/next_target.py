"""Training data for a fitted pipeline and another target."""

import copy
import dataclasses
from functools import partial
from typing import Any

from torch import Tensor

from lightning_da.core.schema import SHIFT_KEY, TARGET, Schema, stated_shift
from lightning_da.data.answers import as_answers
from lightning_da.data.domain import Domain
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData, with_new_classes
from lightning_da.inputs.column_steps import ColumnSteps
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.repairs import Repairs


def prepare_next(
    fitted: Pipeline,
    repairs: Repairs,
    rows: Tensor,
    labels: Tensor,
    target: Domain,
    answers: Any,
    shift: str,
    seed: int,
) -> TrainingData:
    """``target`` is encoded for ``fitted`` already. ``rows`` have passed it, and stand in for the sources'."""
    old = fitted.schema
    answers = as_answers(answers, len(target), old.classes or None, index=target.index)
    steps = ColumnSteps.of(old.origin)
    steps.other.pop(SHIFT_KEY, None)
    steps.repairs = None if repairs == Repairs() else repairs
    if steps.filling is not None:
        rewritten = partial(repairs.rewritten, earlier=fitted.repairs)
        steps.filling = steps.filling.for_target(old.domain_names, target.name, rewritten)
    origin = steps.plain() | stated_shift("shift", shift)
    classes = with_new_classes(old.classes, answers) if old.classes else []
    changes: dict[str, Any] = {"target_name": target.name, "target_size": len(target), "seed": seed}
    changes["non_negative"] = old.non_negative and not (answers.labels < 0).any()
    schema: Schema = dataclasses.replace(old, classes=classes, origin=origin, **changes)
    pipeline = copy.deepcopy(fitted).cpu().for_target(schema, target.rows)
    prepared = PreparedRows(target.rows, pipeline, TARGET, rows.dtype, target.words)
    sources = [prepared.holding(rows[index :: old.n_sources].contiguous()) for index in range(old.n_sources)]
    for index, source in enumerate(sources):
        source.domain = index
    parts = [labels[index :: old.n_sources] for index in range(old.n_sources)]
    return TrainingData(schema, pipeline, sources, parts, prepared, answers=answers, target_domain=target)
