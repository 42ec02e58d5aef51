"""For an input that looks like series, but is read without a backbone for them."""

from collections.abc import Sequence

from lightning_da.inputs.series.clock import steady_time_columns
from lightning_da.inputs.tables.table import Table


def flattening_notes(name: object, shape: Sequence[int]) -> list[str]:
    if len(shape) != 3 or min(shape[0], shape[2]) == 1:
        return []
    return [
        f"{name}: the array of shape {tuple(shape)} is flattened, for any model without an encoder of your own. "
        "If it holds time series, add backbone=series, which usually does far better."
    ]


def steady_time_notes(table: object) -> list[str]:
    if not isinstance(table, Table) or not (steady := steady_time_columns(table)):
        return []
    return [
        f'{table.file_name}: the times in "{steady[0]}" advance evenly, and each row is predicted on its own. If the '
        "label shows in how the values change, add backbone=series and data.window=128, or another number of steps."
    ]
