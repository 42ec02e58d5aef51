"""Finds the columns of new rows that changed their unit or went dead, by the tests of a fresh run of ``auto``.

Quantiles of the source, and of the model's last target, take the place of rows.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.core.schema import POPULATION, TARGET
from lightning_da.inputs.drift import Profile
from lightning_da.inputs.feature_owners import Owner, feature_owners
from lightning_da.inputs.repairs import Repairs, Unit
from lightning_da.inputs.rows import is_wild, tamed
from lightning_da.inputs.wild import fit_limits
from lightning_da.methods.auto.adapters import columns
from lightning_da.methods.auto.adapters.columns import Conversion
from lightning_da.methods.auto.adapters.shift_test import FEWEST_ROWS
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.auto.instrument import MOST_CODES
from lightning_da.methods.base import Method
from lightning_da.methods.known_units import KNOWN_UNITS, POWERS_OF_TEN
from lightning_da.methods.records import Records
from lightning_da.methods.self_training.clusters import NARROW

_ROWS, _CELLS = 5000, 2**22
_LEVELS = np.linspace(0.05, 0.95, 19)
_MANY_WILD = 0.1
_FAR = 8.0
"""A ratio of two deviations, or a gap between two means in deviations."""
_TOLERANCES = (0.125, 0.3)
"""The bounds on what a known unit may leave, in deviations. Large samples differ by more than chance even where only
the unit changed, and small ones would pass for any unit."""
_RIDGE, _MOST_REGRESSORS = 0.01, 512


class _Sample(NamedTuple):
    """Evenly spaced quantiles of one feature from 5% to 95%, and the number of rows behind them."""

    values: Tensor
    size: int

    @classmethod
    def of(cls, profile: Profile, feature: int, unit: Unit = Unit()) -> "_Sample":  # noqa: B008
        cuts = profile._replace(cuts=profile.cuts[:, [feature]]).values_at(_LEVELS[:, None])[:, 0]
        values = np.interp(np.linspace(0, len(cuts) - 1, 400), np.arange(len(cuts)), cuts)
        return cls(torch.from_numpy(unit.convert(values)), profile.size)


def find_repairs(model: Method, records: Records, rows: Any, stand_ins: Tensor, shift: str) -> Repairs:
    """The model's repairs so far, with every column that has moved since judged anew.

    Args:
        rows: The new target's features, before filling and scaling.
        stand_ins: Rows like the source's, after both.
    """
    pipeline, earlier = model.pipeline, model.pipeline.repairs
    if len(rows) < FEWEST_ROWS or pipeline.series is not None:
        return earlier
    width = records.target.cuts.shape[1]
    sample = np.asarray(rows[:: 1 + len(rows) // min(_ROWS, _CELLS // rows.shape[1])][:, :width], np.float64)
    owners, limits = feature_owners(pipeline)[:width], pipeline.limits(TARGET)
    wild = np.zeros_like(sample, bool) if limits is None else is_wild(sample, limits[:, :width])
    is_rescaled = (wild.mean(0) > _MANY_WILD).sum() > max(1, columns.FEW_COLUMNS * width)
    sizes = dict.fromkeys((owner.column for owner in owners), 0.0)
    sizes |= {each["column"]: each["size"] for each in records.target.moved(rows, pipeline)}
    are_few = columns.few_have_moved(list(sizes.values()))
    has_own_columns = model.schema.columns is not None or width < NARROW  # unlike an embedding's, which move together

    now = Profile.of(sample := tamed(sample, fit_limits([sample], 1, None)[0]))
    units, left_out = dict(earlier.units), {}
    for feature, owner in enumerate(owners):
        has_many_wild, size = wild[:, feature].mean() > _MANY_WILD, sizes[owner.column] * (has_own_columns or are_few)
        if owner.number is None or not (has_many_wild or size or feature in earlier.left_out):
            continue
        references, unit = _references(model, records, feature), earlier.unit(feature)
        cells, seen = torch.from_numpy(unit.convert(sample[:, feature])), _Sample.of(now, feature, unit)
        filled, usual = cells[~cells.isnan()], references[0].values
        is_dead = len(filled) <= (1 - columns.LOST) * len(cells) or columns.stuck_share(usual, filled) >= columns.LOST
        is_far = _is_far(references[-1], seen)
        is_alone = are_few and (is_far or (has_own_columns and size > columns.MOVED))
        change = None
        if not is_dead and (has_many_wild or ((is_alone or is_far) and shift != POPULATION)):
            is_measured = len(filled.unique()) > MOST_CODES
            known, matched = _changes(references, seen, owner, is_measured, any_shape=has_many_wild and is_rescaled)
            # Among many moved columns, matching a few would break a shift that they share.
            change = known or (matched if is_alone or has_many_wild else None)
        if change is not None:
            units[feature] = unit.then(change)
        elif is_dead or (wild[:, feature] | np.isnan(sample[:, feature])).mean() >= columns.LOST:
            left_out[feature] = usual.median().item()
    is_anything_left = len(left_out) < len(sizes)
    return _with_flags(units, left_out if is_anything_left else {}, owners, stand_ins)


def _with_flags(units: dict[int, Unit], left_out: dict[int, float], owners: list[Owner], stand_ins: Tensor) -> Repairs:
    """The feature that marks a column's gaps follows that column."""
    units = {feature: unit for feature, unit in units.items() if not np.allclose(unit, Unit())}
    flagged = {feature for feature, owner in enumerate(owners) if owner.number and owner.number.flag}
    left_out = left_out | {feature + 1: 0.0 for feature in left_out if feature in flagged}
    flags = [feature + 1 for feature in units if feature in flagged]
    return Repairs(units, left_out, _regression(stand_ins, list(left_out)), flags)


def _is_far(reference: _Sample, seen: _Sample) -> bool:
    """Whether no population moves so far."""
    (deviation, mean), (new_deviation, new_mean) = (torch.std_mean(each.values) for each in (reference, seen))
    ratio = (new_deviation / deviation).log().abs().exp()
    return bool(ratio > _FAR or (new_mean - mean).abs() > _FAR * deviation)


def _references(model: Method, records: Records, feature: int) -> list[_Sample]:
    """How the feature may look in the unit that the model takes: as in the source, or as in the last target."""
    repairs = model.pipeline.repairs
    last = _Sample.of(records.target, feature, repairs.unit(feature))
    if records.source_columns is None:
        return [last]
    source = _Sample.of(records.source_columns, feature)
    if feature in repairs.left_out or last.values.std() == 0:
        return [source]
    is_aligned = isinstance(model, Auto) and len(model.stages.offset) > 0 and model.stages.offset[feature] != 0
    return [last] if is_aligned else [source, last]


def _changes(
    references: list[_Sample], seen: _Sample, owner: Owner, is_measured: bool, any_shape: bool
) -> tuple[Unit | None, Unit | None]:
    """What brings ``seen`` to one of the ``references``: a known unit, and the map that matches their moments."""
    matched = None
    for reference in (each for each in references if each.values.std() > 0 < seen.values.std()):
        found, error = Conversion.of(reference.values, seen.values), (1 / reference.size + 1 / seen.size) ** 0.5
        if found is not None and not found.is_other_unit:
            return None, None
        if is_measured and found is not None and (any_shape or found.keeps_shape(2 * error)):
            gain = found.gain if max(found.gain, 1 / found.gain) > columns.OTHER_UNIT else 1.0  # only the zero moved
            matched = matched or Unit(gain, (reference.values.mean() - gain * seen.values.mean()).item())
            errors, unit = min((_errors(reference, seen, unit), unit) for unit in _as_features(KNOWN_UNITS, owner))
            if errors <= np.clip(2.5 * error, *_TOLERANCES):
                return unit, matched
        for unit in _as_features(POWERS_OF_TEN, owner):  # these are unmistakable, even if the rows have moved too
            if (
                _errors(reference, seen, unit) <= 1
                and columns.kolmogorov(reference.values, unit.convert(seen.values)) <= columns.STAYED
            ):
                return unit, matched
    return None, matched


def _as_features(units: list[Unit], owner: Owner) -> list[Unit]:
    return [Unit(unit.gain, owner.as_feature(unit.convert(owner.as_given(0.0)))) for unit in units]


def _errors(reference: _Sample, seen: _Sample, unit: Unit) -> float:
    """The larger of the gap between the means, in deviations, and the logarithm of the deviations' ratio."""
    deviation, values = reference.values.std(), unit.convert(seen.values)
    gap, ratio = (values.mean() - reference.values.mean()) / deviation, values.std() / deviation
    return max(gap.abs().item(), ratio.log().abs().item())


def _regression(rows: Tensor, left_out: list[int]) -> list[list[float]]:
    """Ridge regression of those features on the others, with the intercepts last; none for wide rows.

    A linear model then predicts as if it had been fitted without them.
    """
    if not left_out or rows.shape[1] > _MOST_REGRESSORS:
        return []
    mean, deviation = rows.double().mean(0), rows.double().std(0)
    unit = torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0).nan_to_num(posinf=0)
    unit[left_out] = 0
    others, wanted = (rows - mean) * unit, (rows - mean)[:, left_out]
    gram = others.T @ others + (_RIDGE * len(rows) + len(mean)) * torch.eye(len(mean))
    weights = torch.linalg.solve(gram, others.T @ wanted) * unit[:, None]
    return torch.cat([weights, (mean[left_out] - mean @ weights)[None]]).tolist()
