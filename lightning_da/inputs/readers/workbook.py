"""Excel workbooks: .xlsx and .xlsm."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

import openpyxl

from lightning_da.core.errors import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.columns import name_key
from lightning_da.inputs.contents import Request, parsing
from lightning_da.inputs.readers.sheets import Sheet, choose_sheet, read_sheet
from lightning_da.inputs.tables.table import Table


def read_workbook(path: Path, request: Request) -> Table:
    """Formulas give the values that were saved with them."""
    with parsing(path, "an Excel workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check_bytes(f"{path}, unpacked,", size, limits.MAX_WORKBOOK_BYTES)
            awaits_calculation = _awaits_calculation(archive)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = [
                Sheet(each.title, each.sheet_state == "visible", partial(_rows, each)) for each in book.worksheets
            ]
            sheet = choose_sheet(path, sheets, request)
            table = read_sheet(path, sheet, request, len(sheets) > 1)
        if awaits_calculation:
            _refuse_uncalculated(table, _formula_rows(file, sheet.title), request)
        return table


def _rows(sheet: Any) -> Iterator[list[tuple[Any, str | None]]]:
    sheet.reset_dimensions()  # some programs declare too few rows
    for cells in sheet.iter_rows():
        yield [(cell.value, cell.number_format) for cell in cells]


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Libraries write formulas with no value, or with 0, and ask Excel to calculate them when it opens the file."""

    def found(pattern: bytes, folder: str) -> bool:
        return any(re.search(pattern, archive.read(name)) for name in archive.namelist() if name.startswith(folder))

    return found(rb'fullCalcOnLoad="(1|true)"', "xl/workbook") and found(rb"<f[ >]", "xl/worksheets/")


def _formula_rows(file: IO[bytes], title: str) -> dict[int, set[int]]:
    """For each column's position, the numbers of the rows in which it has a formula."""
    rows = defaultdict(set)
    with closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as book:
        book[title].reset_dimensions()
        for cells in book[title].iter_rows():
            for cell in cells:
                if cell.data_type == "f":
                    rows[cell.column - 1].add(cell.row)
    return rows


def _refuse_uncalculated(table: Table, formulas: dict[int, set[int]], request: Request) -> None:
    like, excluded = request.like, set(map(name_key, request.exclude))
    used = None if like is None or like.columns is None or not table.has_header else set(map(name_key, like.columns))
    for position, name in enumerate(map(name_key, table.names)):
        if position not in formulas or {name, str(position + 1)} & excluded or (used and name not in used):
            continue
        rows = [row for row, number in enumerate(table.row_numbers) if number in formulas[position]]
        if rows and set(table.text(position).take(rows).to_pylist()) <= {"", "0"}:
            raise InputError(
                f"{table.cell(rows[0], position)}: the formula has never been calculated. "
                "Open the workbook in Excel or LibreOffice, and save it."
            )
