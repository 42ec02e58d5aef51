"""What each column is, judged from the sources alone."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.inputs.encoding.cells import Reading, text_of
from lightning_da.inputs.encoding.date_cells import DATE
from lightning_da.inputs.encoding.quantities import HOURS, common_unit, duration_unit, look_like_durations
from lightning_da.inputs.encoding.words import UNSPACED
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.numbers import NUMBER, as_floats, matches, plain_digits
from lightning_da.inputs.tables.table import MISSING, Table

EMPTY, ABSENT = "it is empty in the source", "the target lacks it"
COUNTER, IDS = "it counts the rows", "it holds ids"

_SAMPLE = 2000
_FEW_VALUES = 20
_STRAY_SHARE = 0.02
_MOSTLY = 0.9
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|uid|uuid|guid)$|^id[\W_])|[a-z]I[Dd]$")
_SERIAL_NAME = re.compile(r"(?i)(?:^|[\W_])(?:no|nr|num|number|index|idx|key|serial|row)\.?$|#")


def guess_reading(sources: Sequence[Table], position: int, rules: int = LATEST) -> Reading | str:
    """How to read a column, or why it is left out."""
    filled = [table for table in sources if table.columns[position].null_count < len(table)]
    if not filled:
        return EMPTY
    stored = filled[0].columns[position].type
    if filled[0].names[position] in filled[0].declared:
        values = {value for table in filled for value in table.text(position).unique().to_pylist()}
        words = sorted(value for value in values if value and value.lower() in MISSING)
        return Reading("category", words=tuple(words) if rules >= LATEST else ())
    if pa.types.is_duration(stored):
        return Reading("number", HOURS)
    if any(
        test(stored) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return Reading("number")
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored) or pa.types.is_time(stored):
        return Reading("date")
    with suppress(pa.ArrowException):  # the usual column of a wide table
        if pc.all(pc.is_finite(as_floats(filled[0].columns[position][:_SAMPLE]))).as_py():
            return Reading("number")
    if len(cells := _sample(filled, position)) == 0:
        return EMPTY
    return _from_cells(cells, filled, position, rules)


def _sample(sources: Sequence[Table], position: int) -> pa.Array:
    """Cells that are no gaps, from all over the column."""
    parts = []
    for table in sources:
        rows = np.unique(np.linspace(0, len(table) - 1, _SAMPLE).astype(int))
        cells = text_of(table.pick([position]).take(rows), 0).drop_null()
        parts.append(cells if len(cells) > _SAMPLE // 10 else text_of(table, position).drop_null()[:_SAMPLE])
    return pa.concat_arrays(parts)


def _from_cells(cells: pa.Array, sources: Sequence[Table], position: int, rules: int) -> Reading | str:
    def whole() -> pa.Array:
        return pa.concat_arrays([text_of(table, position).drop_null() for table in sources])

    with suppress(pa.ArrowInvalid):
        as_floats(cells)
        return Reading("number")
    numbers = matches(plain_digits(cells, rules), NUMBER)
    varied = len(cells.filter(pa.array(numbers)).unique()) > min(_FEW_VALUES, len(cells) / 2)
    # Among a few codes, as in 1, 2 and "3+", a word is one more code.
    if numbers.mean() >= (0.5 if varied else 1 - _STRAY_SHARE) or (~numbers).sum() == 1 < numbers.sum():
        return Reading("number")
    if matches(cells, "(?i)^(true|false)$").all():
        return Reading("number")
    if rules >= LATEST and look_like_durations(cells) and (unit := duration_unit(whole().unique(), insist=False)):
        return Reading("number", unit)
    if matches(cells, DATE).mean() >= _MOSTLY:
        return Reading("date")
    if len(cells.unique()) > min(_FEW_VALUES, len(cells) / 2) and (unit := common_unit(cells, rules)):
        return Reading("number", unit)

    words = pc.mean(pc.count_substring_regex(cells, rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")).as_py()
    share = len(cells.unique()) / len(cells)
    if (words >= 3 and (share > 0.5 or len(cells.unique()) > 10 * _FEW_VALUES)) or (words >= 1.5 and share > _MOSTLY):
        return Reading("text") if len(cells) >= _FEW_VALUES or words >= 5 else Reading("category")
    if share > _MOSTLY and len(cells) >= _FEW_VALUES and len((every := whole()).unique()) > _MOSTLY * len(every):
        return "nearly every row has its own value, as with ids"
    return Reading("category")


def as_quantity(cells: pa.Array, rules: int) -> Reading:
    """For a column that the user calls numeric, and that looks like something else."""
    unit = common_unit(cells, rules)
    if not unit and rules >= LATEST and len(cells) and look_like_durations(cells):
        unit = duration_unit(cells, insist=True)
    return Reading("number", unit)


def why_no_feature(name: str, sources: Sequence[np.ndarray]) -> str | None:
    """For a column of numbers, given each source's."""
    first = max(sources, key=len)
    if all(np.isnan(values[0]) and np.isnan(values).all() for values in sources):
        return EMPTY
    if len(first) < _FEW_VALUES or (first[:_FEW_VALUES] % 1 != 0).any() or (first % 1 != 0).any():
        return None
    named_id = is_id_name(name)
    if not named_id and len(np.unique(first[:_FEW_VALUES])) < _FEW_VALUES:
        return None
    share = len(np.unique(first)) / len(first)
    if share == 1 and np.ptp(first) == len(first) - 1:
        return COUNTER
    if (named_id and share > 0.5) or (share == 1 and _SERIAL_NAME.search(name) and (np.diff(first) > 0).all()):
        return IDS
    return None


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def holds_codes(name: str, values: np.ndarray) -> bool:
    """Whether numbers are the ids of something that many rows share, such as store_id."""
    return is_id_name(name) and not np.nansum(values % 1) and len(np.unique(values)) > 2
