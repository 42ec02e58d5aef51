"""Source-free adaptation: a fitted model and new target rows, with only a summary of the source."""

import copy
from typing import Any, Generic, NamedTuple

import torch

from lightning_da.core.errors import InputError
from lightning_da.data.domain import Domain
from lightning_da.data.next_target import prepare_next
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.inputs.feature_owners import feature_owners
from lightning_da.methods.base import M, Method, name_of, rows_in_all
from lightning_da.methods.column_repairs import find_repairs
from lightning_da.methods.records import Records, channel_profile


class Adapted(NamedTuple, Generic[M]):
    model: M
    reasons: list[str]


def records_of(model: Method) -> Records:
    if model.needs_raw_rows:
        raise InputError("A model of your own cannot be adapted without its source. Assess it on the new rows instead.")
    if not model.source_free:
        raise InputError(
            f"{name_of(model)} cannot be adapted without its source. "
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


def next_data(model: Method, target: Domain, answers: Any, shift: str, seed: int) -> TrainingData:
    """``target`` is encoded for ``model`` already. The source rows are synthetic, drawn from the model's summary."""
    records = records_of(model)
    rows, labels = records.source.stand_in(seed)
    repairs = find_repairs(model, records, target.rows, rows, shift)
    return prepare_next(model.pipeline, repairs, rows.to(model.dtype), labels, target, answers, shift, seed)


def adapt(model: M, data: TrainingData) -> Adapted[M]:
    """A copy of ``model`` that is adapted to what :func:`next_data` gave."""
    new, records = copy.deepcopy(model), records_of(model)
    retarget(new, data)
    with torch.enable_grad():
        reasons = new.adapt_source_free(new.known_part(data))
    new.records = records._replace(target=Profile.of(data.target.rows), channels=channel_profile(data))
    repairs, owners = data.pipeline.repairs, feature_owners(data.pipeline)
    repaired = repairs.converted_columns(owners) | repairs.left_out_columns(owners)
    return Adapted(new.eval(), list(dict.fromkeys([*repaired.values(), *reasons])))


def retarget(model: Method, data: TrainingData) -> None:
    """Give ``model`` the description and the pipeline of another target, and ready its heads for that."""
    records, model.expected = records_of(model), None
    cuts = data.pipeline.repairs.rewritten(records.target.cuts.numpy(), model.pipeline.repairs)
    old_target = records.target._replace(cuts=torch.from_numpy(cuts))  # a converted column has not moved
    model.records = records._replace(target=old_target)
    model._schema, model.pipeline = data.schema, copy.deepcopy(data.pipeline).to(model.device)
    model._known_rows = rows_in_all([head.retarget(data, old_target) for head in model.heads.each()])


def adapt_to_rows(model: M, rows: Any, answers: Any, shift: str) -> M:
    """:func:`adapt` for raw rows, as ``predict`` takes them."""
    records_of(model)
    encoded = rows.features_for(model.pipeline) if isinstance(rows, Domain) else model.pipeline.encode(rows)
    target = Domain("target", encoded.rows).encoded(encoded, model.schema.columns, [], None)
    return adapt(model, next_data(model, target, answers, shift, model.schema.seed)).model
