"""A log's column of times, as numbers to compute with and back again."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.date_cells import read_dates
from lightning_da.inputs.encoding.guess import guess_reading
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.table import Table, is_text

_TIME_NAME = re.compile(
    r"(?i)time|date|elapsed|(?<![a-z])(?:t|ts|s|ms|sec(?:ond)?s?|millis|steps?|sample|frame|cycle)$"
)
_FEWEST_ROWS, _HEAD_ROWS, _STEADY_SHARE = 50, 2000, 0.8
_DAY = 86_400


@dataclass
class Clock:
    """Reads the column a piece at a time. Timestamps become seconds."""

    has_dates: bool = False
    date_order: str | None = None
    zone: str | None = None
    origin: int = 0
    """Taken off whole numbers that are too large for a float, such as nanoseconds since 1970."""

    @classmethod
    def of(cls, column: Table, date_order: str | None = None) -> "Clock":
        reading, kind = guess_reading([column], 0), column.columns[0].type
        first = column.take(np.arange(1)).text(0)[0].as_py() if not pa.types.is_duration(kind) else ""
        if isinstance(reading, str) or reading.kind not in ("number", "date"):
            raise InputError(
                f'{column.cell(0, 0)}: "{first[:60]}" is no time. Give data.time a column of numbers, or of '
                "timestamps such as 2024-03-01 09:30:00.25."
            )
        if reading.kind == "number" and ":" not in first:
            return cls(origin=int(first) if re.fullmatch(r"[0-9]{16,19}", first) else 0)
        offset = (
            re.search(r"(?i):\d\d(?:\.\d+)? ?(z|utc|[-+]\d\d:?\d\d)$", first) if is_text(column.columns[0]) else None
        )
        zone = getattr(kind, "tz", None) or (offset and ("UTC" if offset[1].isalpha() else offset[1]))
        return cls(True, date_order, zone and re.sub(r"^([-+]\d\d)(\d\d)$", r"\1:\2", zone))

    def read(self, column: Table, request: Request) -> np.ndarray:
        if self.has_dates:
            [seconds], order = read_dates(column, self.date_order, request, None)
            self.date_order = order or self.date_order
            return seconds
        if self.origin:
            with suppress(pa.ArrowInvalid):
                if not (whole := column.columns[0].cast(pa.int64())).null_count:
                    return (whole.to_numpy() - self.origin).astype(float)
        return as_numbers(column, request)[:, 0] - self.origin

    def shown(self, times: np.ndarray) -> np.ndarray:
        """As the user has them: numbers, timestamps in their zone, or times of day."""
        import pandas as pd

        if not self.has_dates:
            return (
                times.round().astype(np.int64) + self.origin if self.origin or not (times % 1).any() else times.round(9)
            )
        stamps = (times * 1e6).round().astype(np.int64).astype("datetime64[us]")
        if self.zone is not None:
            return pd.DatetimeIndex(stamps, tz="UTC").tz_convert(self.zone).to_numpy(object)
        is_time_of_day = len(times) > 0 and times.min() >= 0 and times.max() < _DAY
        return np.array([stamp.time() for stamp in stamps.tolist()], object) if is_time_of_day else stamps


def steady_time_columns(table: Table) -> list[str]:
    """Those that are named or typed as times, and whose first rows mostly advance by one interval."""
    head, found = table.take(np.arange(min(len(table), _HEAD_ROWS))) if len(table) > _HEAD_ROWS else table, []
    for position, name in enumerate(table.names if len(table) >= _FEWEST_ROWS else ()):
        if _TIME_NAME.search(name) or pa.types.is_temporal(table.columns[position].type):
            with suppress(InputError):
                column = head.pick([position])
                steps = np.diff(Clock.of(column, "day_first").read(column, Request(allow_missing=True)))
                usual = np.median(np.nan_to_num(steps))
                if np.mean(np.abs(steps - usual) < usual / 2) >= _STEADY_SHARE:
                    found.append(name)
    return found
