"""A fitted model and new target rows, without the source."""

import copy
import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from lightning_da.core.errors import InputError
from lightning_da.core.schema import SHIFT_KEY, TARGET, Schema, stated_shift
from lightning_da.data.answers import as_answers
from lightning_da.data.domain import Domain
from lightning_da.data.prepared import PreparedRows
from lightning_da.data.training_data import TrainingData, with_new_classes
from lightning_da.inputs.drift import Profile
from lightning_da.inputs.filling import ORIGIN_KEY
from lightning_da.inputs.wild import fit_limits, widest
from lightning_da.methods.companions.records import Records
from lightning_da.methods.companions.spread import Spread

if TYPE_CHECKING:
    from lightning_da.methods.base import Method


class Followed(NamedTuple):
    model: Any
    reasons: list[str]


def records_of(model: "Method") -> Records:
    if not model.follows:
        raise InputError(
            f"{type(model).__name__.removesuffix('Module')} cannot be adapted without its source. "
            "The models auto and dsf can, and so can the networks."
        )
    if len(model.schema.row_shape) != 1:
        raise InputError(
            "A model that tunes its backbone cannot be adapted without its source. Run it on the new images."
        )
    if model.schema.from_names:
        raise InputError("This model was made from class names alone. Run the same command with the new target.")
    if model.records is None:
        raise InputError(
            "This model holds no summary of its source, as those of checkpoint format 1 do not. It still predicts. "
            "To adapt it, fit it once more with its source."
        )
    return model.records


def next_data(model: "Method", target: Domain, answers: Any, shift: str, seed: int) -> TrainingData:
    """``target`` is encoded for ``model`` already. The source rows are stand-ins, drawn from the model's summary."""
    old, summary = model.schema, records_of(model).source
    answers = as_answers(answers, len(target), None if old.is_regression else old.classes)
    origin = {key: value for key, value in old.origin.items() if key != SHIFT_KEY} | stated_shift("shift", shift)
    if ORIGIN_KEY in origin:
        origin[ORIGIN_KEY] = _filling(model, target)
    classes = [] if old.is_regression else with_new_classes(old.classes, answers)
    changes: dict[str, Any] = {"target_name": target.name, "target_size": len(target), "seed": seed}
    schema: Schema = dataclasses.replace(old, classes=classes, origin=origin, **changes)
    pipeline = copy.deepcopy(model.pipeline).cpu().for_target(schema, target.rows)
    prepared = PreparedRows(target.rows, pipeline, TARGET, model.dtype, target.words)
    rows, labels = summary.stand_in(seed)
    sources = [
        prepared.holding(rows[index :: old.n_sources].to(model.dtype).contiguous()) for index in range(old.n_sources)
    ]
    for index, source in enumerate(sources):
        source.domain = index
    parts = [labels[index :: old.n_sources] for index in range(old.n_sources)]
    return TrainingData(schema, pipeline, sources, parts, prepared, answers=answers)


def _filling(model: "Method", target: Domain) -> dict[str, Any]:
    """Gaps are filled as before. What is wild is judged anew, since a column may have a new scale."""
    fitted, filling = copy.deepcopy(model.schema.origin[ORIGIN_KEY]), model.pipeline.filling
    assert filling is not None
    own = {"values": filling.values[TARGET].tolist()}
    if (limits := model.pipeline.limits(TARGET)) is not None:
        own["limits"] = widest([limits, *fit_limits([target.rows], 1, None)]).tolist()
    for key, value in own.items():
        fitted[key] = {name: each for name, each in fitted[key].items() if name in filling.names[:-1]} | {
            target.name: value
        }
    return fitted


def followed(model: "Method", data: TrainingData) -> Followed:
    """A copy of ``model`` that is adapted to what :func:`next_data` gave."""
    new, records = copy.deepcopy(model), records_of(model)
    new.retarget(data)
    if isinstance(new.doubt, Spread):
        moved = records.target.moved(data.target.rows, data.pipeline)
        new.doubt.allow_for(moved[0]["size"] if moved else 0)
    with torch.enable_grad():
        reasons = new.follow(new.known_part(data))
    new.records = records._replace(target=Profile.of(data.target.rows))
    return Followed(new.eval(), reasons)
