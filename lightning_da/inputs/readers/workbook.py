"""Excel workbooks."""

import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.tables.grid import HEAD_ROWS, Record, gather
from lightning_da.inputs.tables.table import Table

_EXCEL_ROWS = 2**20


def read_workbook(path: Path, request: Request) -> Table:
    """Formulas give the values that were saved with them."""
    with parsing(path, "an Excel workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_bytes(f"{path}, unpacked,", size, limits.MAX_WORKBOOK_BYTES)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = _choose_sheet(path, book.worksheets, request)
            table = gather(path, _records(path, sheet), request, None)
            if len(book.worksheets) > 1:
                table.notes.append(f'{path.name}: only the sheet "{sheet.title}" is read.')
            return table


def _records(path: Path, sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs declare too few rows
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _EXCEL_ROWS:
            raise InputError(f"{path} has more than Excel's {_EXCEL_ROWS:,} rows. Save it as CSV or Parquet.")
        yield number, ["" if value is None else str(value) for value in values]


def _holds_table(path: Path, sheet: Any) -> bool:
    """As opposed to nothing, or a column of remarks."""
    head = itertools.islice(_records(path, sheet), HEAD_ROWS)
    return sheet.sheet_state == "visible" and any(sum(map(bool, cells)) > 1 for _, cells in head)


def _choose_sheet(path: Path, sheets: list[Any], request: Request) -> Any:
    if named := [sheet for sheet in sheets if name_key(sheet.title) == name_key(request.sheet or "")]:
        return named[0]
    tables, option = [sheet for sheet in sheets if _holds_table(path, sheet)], request.option("sheet")
    if request.sheet is not None and request.like is None:  # a later file's only table may be called anything
        titles = listed(sheet.title for sheet in sheets)
        raise InputError(f'{path} has no sheet "{request.sheet}". Set {option} to one of {titles}.')
    if len(tables) > 1:
        titles = listed(sheet.title for sheet in tables)
        raise InputError(f"{path} has several sheets: {titles}. Choose one with {option}=NAME.")
    return (tables or sheets)[0]
