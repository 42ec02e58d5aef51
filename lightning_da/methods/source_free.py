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
from lightning_da.inputs.repairs import Repairs
from lightning_da.methods.base import M, Method, name_of, rows_in_all
from lightning_da.methods.column_repairs import find_repairs
from lightning_da.methods.records import channel_profile
from lightning_da.methods.source_summary import SourceSummary


class Adapted(NamedTuple, Generic[M]):
    model: M
    reasons: list[str]


def summary_of(model: Method) -> SourceSummary:
    if model.needs_raw_rows:
        raise InputError("A model of your own cannot be adapted without its source. Assess it on the new rows instead.")
    if not model.source_free:
        raise InputError(
            f"{name_of(model)} cannot be adapted without its source. "
            "The models auto and dsf can, and so can the networks."
        )
    if len(model.schema.row_shape) != 1 and model.source_summary is None:
        raise InputError(
            "A model that tunes its backbone cannot be adapted without its source, nor can one whose rows are too "
            "large to summarise. Run it on the new images or rows."
        )
    if model.schema.from_names:
        raise InputError("This model was made from class names alone. Run the same command with the new target.")
    if model.source_summary is None:
        raise InputError(
            "This model holds no summary of its source, as those of checkpoint format 1 do not. It still predicts. "
            "To adapt it, fit it once more with its source."
        )
    return model.source_summary


def next_data(model: Method, target: Domain, answers: Any, shift: str, seed: int) -> TrainingData:
    """``target`` is encoded for ``model`` already. The source rows are synthetic, drawn from the model's summary."""
    (rows, labels), repairs = summary_of(model).stand_in(seed), model.pipeline.repairs
    if model.records is not None:  # which rows that are no vectors lack, as they have no columns
        repairs = find_repairs(model, model.records, target.rows, rows, shift)
    rows = rows.to(model.dtype).view(-1, *model.schema.row_shape)
    return prepare_next(model.pipeline, repairs, rows, labels, target, answers, shift, seed)


def adapt(model: M, data: TrainingData) -> Adapted[M]:
    """A copy of ``model`` that is adapted to what :func:`next_data` gave."""
    new, records = copy.deepcopy(model), model.records
    retarget(new, data)
    with torch.enable_grad():
        reasons = new.adapt_source_free(new.known_part(data))
    if records is None:
        return Adapted(new.eval(), reasons)
    new.records = records._replace(target=Profile.of(data.target.rows), channels=channel_profile(data))
    repairs, owners = data.pipeline.repairs, feature_owners(data.pipeline)
    repaired = repairs.converted_columns(owners) | repairs.left_out_columns(owners)
    return Adapted(new.eval(), list(dict.fromkeys([*repaired.values(), *reasons])))


def retarget(model: Method, data: TrainingData) -> None:
    """Give ``model`` the description and the pipeline of another target, and ready its heads for that."""
    summary_of(model)
    records, earlier, model.expected = model.records, model.pipeline.repairs, None
    model._schema, model.pipeline = data.schema, copy.deepcopy(data.pipeline).to(model.device)
    if records is None:
        return
    old_target = _in_new_units(records.target, data.pipeline.repairs, earlier)
    model.records = records._replace(target=old_target)
    model._known_rows = rows_in_all([head.retarget(data, old_target) for head in model.heads.each()])


def _in_new_units(profile: Profile, repairs: Repairs, earlier: Repairs) -> Profile:
    """So that a converted column does not count as moved. Its flag goes by the source's unit, and is not compared."""
    cuts, shares = torch.from_numpy(repairs.rewritten(profile.cuts.numpy(), earlier)), profile.shares.clone()
    flags = [*repairs.flags, *earlier.flags]
    cuts[:, flags], shares[:, flags] = 2, 1  # every row lies below every cut
    return profile._replace(cuts=cuts, shares=shares)


def adapt_to_rows(model: M, rows: Any, answers: Any, shift: str) -> M:
    """:func:`adapt` for raw rows, as ``predict`` takes them."""
    summary_of(model)
    encoded = rows.features_for(model.pipeline) if isinstance(rows, Domain) else model.pipeline.encode(rows)
    target = Domain("target", encoded.rows).encoded(encoded, model.schema.columns, [], None)
    return adapt(model, next_data(model, target, answers, shift, model.schema.seed)).model
