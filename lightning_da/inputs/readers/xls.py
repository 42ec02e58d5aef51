"""Excel workbooks from before 2007."""

import datetime
import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import xlrd

from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.readers.sheets import Sheet, choose_sheet, read_sheet
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.tables.table import Table

_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)


def read_xls(path: Path, request: Request) -> Table:
    limits.check_bytes(path, path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
    with (
        parsing(path, "an .xls workbook"),
        xlrd.open_workbook(path, io.StringIO(), formatting_info=True, ragged_rows=True) as book,
    ):
        sheets = [
            Sheet(each.name, not each.visibility, partial(_rows, book, each, request.rules)) for each in book.sheets()
        ]
        return read_sheet(path, choose_sheet(path, sheets, request), request, len(sheets) > 1)


def _rows(book: Any, sheet: Any, rules: int) -> Iterator[list[tuple[Any, str | None]]]:
    formats = [getattr(book.format_map.get(style.format_key), "format_str", None) for style in book.xf_list]
    for cells in sheet.get_rows():
        pairs = ((cell, formats[cell.xf_index] if formats else None) for cell in cells)
        yield [(_value(cell, book.datemode, form if rules >= LATEST else None), form) for cell, form in pairs]


def _value(cell: Any, date_mode: int, form: str | None) -> Any:
    """As the same cell of an .xlsx file would be."""
    if cell.ctype in (xlrd.XL_CELL_DATE, xlrd.XL_CELL_NUMBER) and _ELAPSED.search(form or ""):
        return datetime.timedelta(milliseconds=round(cell.value * 86_400_000))
    if cell.ctype == xlrd.XL_CELL_DATE:
        moment = xlrd.xldate_as_datetime(cell.value, date_mode)
        return moment.time() if 0 <= cell.value < 1 else moment
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    whole = cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer() and abs(cell.value) < 2**53
    return int(cell.value) if whole else cell.value
