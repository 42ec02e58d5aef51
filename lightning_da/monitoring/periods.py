"""From a log's time column to each row's period."""

import dataclasses
import re
from collections.abc import Callable
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.core.errors import InputError, check_choice
from lightning_da.inputs.contents import Request
from lightning_da.inputs.encoding.date_cells import DATE_ORDERS, UnsettledDateError, read_dates
from lightning_da.inputs.tables.table import MISSING, Table, as_strings

BY_VALUE = "value"
_CALENDAR = {
    "hour": ("h", "%Y-%m-%d %H:00"),
    "day": ("D", "%Y-%m-%d"),
    "week": ("D", "%G-W%V"),
    "month": ("M", "%Y-%m"),
    "quarter": ("M", "%Y-Q{quarter}"),
    "year": ("Y", "%Y"),
}
"""For each length of a period, a NumPy unit that never straddles two, and the form of its name."""
_ZONED = r"(?i):\d\d(?:\.\d+)?(?: ?[ap]m)? ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)$|^\d{9,10}(?:\.\d+)?$"
_MILLISECONDS, _FIRST_CELLS = r"^(\d{10})(\d{3})$", 100
_EARLIEST, _LATEST = -9e9, 9e9
"""In seconds: about the years 1685 and 2255. A date beyond them, such as 9999-12-31, stands for none."""


@dataclasses.dataclass
class Calendar:
    every: str
    timezone: str | None
    date_order: str | None
    """As given, or as the log has shown it so far."""

    def __post_init__(self) -> None:
        check_choice("every", self.every, [*_CALENDAR, BY_VALUE])
        check_choice("date_order", self.date_order or DATE_ORDERS[0], DATE_ORDERS)
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"timezone must name a zone, such as Europe/Berlin; got {self.timezone!r}.") from None

    def periods(
        self, column: Table, notes: list[str], shown_elsewhere: Callable[[], str | None]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Each row's time in seconds, and each period's rows. A row without a time is in none.

        Args:
            shown_elsewhere: Finds the order of day and month, should these cells leave it open.
        """
        if self.every == BY_VALUE:
            codes, distinct = pd.factorize(np.array(as_strings(column.columns[0]), object))
            seconds, names = np.zeros(len(codes)), ["" if name.lower() in MISSING else name for name in distinct]
        else:
            seconds, (unit, form) = self._seconds(column, notes, shown_elsewhere), _CALENDAR[self.every]
            known = (seconds > _EARLIEST) & (seconds < _LATEST)
            stamps = np.where(known, np.floor(seconds), 0).astype("datetime64[s]").astype(f"datetime64[{unit}]")
            starts, codes = np.unique(stamps, return_inverse=True)
            names = [*(each.strftime(form).format(quarter=each.quarter) for each in pd.to_datetime(starts)), ""]
            codes = np.where(known, codes, len(starts))
        merged, distinct = pd.factorize(np.array(names, object))
        by_code = pd.Series(merged[codes]).groupby(merged[codes]).indices
        return seconds, {distinct[code]: rows for code, rows in by_code.items() if distinct[code]}

    def _seconds(self, column: Table, notes: list[str], shown_elsewhere: Callable[[], str | None]) -> np.ndarray:
        request, first = Request(allow_missing=True, predicting=True), as_strings(column.columns[0][:_FIRST_CELLS])
        if any(re.match(_MILLISECONDS, cell) for cell in first):  # since 1970, as many loggers write them
            cells = pc.replace_substring_regex(column.text(0), _MILLISECONDS, r"\1.\2")
            column = dataclasses.replace(column, columns=[pa.chunked_array([cells])])
        try:
            try:
                [seconds], shown = read_dates(column, self.date_order, request, notes)
            except UnsettledDateError:
                [seconds], shown = read_dates(column, shown_elsewhere(), request, notes)
        except InputError as error:
            if "is not a date" not in str(error):
                raise
            raise InputError(f"{error} To make each of the column's values a period, set every={BY_VALUE}.") from None
        if self.date_order and shown and shown != self.date_order:
            raise InputError(f"{column.place} has dates that are {shown} and not {self.date_order}. Write all alike.")
        self.date_order = self.date_order or shown
        return seconds if self.timezone is None else self._on_the_clock(seconds, column)

    def _on_the_clock(self, seconds: np.ndarray, column: Table) -> np.ndarray:
        """Times that name their zone, as a clock in ``timezone`` shows them. The others are as they were written."""
        if pa.types.is_timestamp(kind := column.columns[0].type):
            zoned = np.full(len(seconds), kind.tz is not None)
        else:
            zoned = pc.match_substring_regex(column.text(0), _ZONED).to_numpy(zero_copy_only=False)
        zoned = zoned & (seconds > _EARLIEST) & (seconds < _LATEST)
        stamps = pd.to_datetime(np.where(zoned, seconds, 0).astype(np.int64), unit="s", utc=True)
        offsets = stamps.tz_convert(self.timezone).tz_localize(None) - stamps.tz_localize(None)
        return np.where(zoned, seconds + offsets.total_seconds().to_numpy(), seconds)
