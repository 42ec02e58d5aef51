import bz2
import datetime
import gzip
import lzma
import uuid
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io.arff
import xlwt

from lightning_da import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.formats import read_file
from tests.inputs.support import read, read_text
from tests.inputs.test_tables import CLEAN, OPTIONS, assert_clean, clean_frame

DAY = datetime.datetime(2024, 3, 1)


def cells_of(path, **options):
    contents = read_file(Path(path), Request(**options))
    names, columns = contents.table.names, contents.table.columns
    return contents, {name: column.to_pylist() for name, column in zip(names, columns, strict=True)}


def save_sheet(name, rows, formats=None):
    """``formats`` are number formats by column position."""
    book = xlwt.Workbook() if name.endswith(".xls") else openpyxl.Workbook()
    sheet = book.add_sheet("data") if name.endswith(".xls") else book.active
    for row, values in enumerate(rows):
        for position, value in enumerate(values):
            form = (formats or {}).get(position, "General")
            if name.endswith(".xls"):
                sheet.write(row, position, value, xlwt.easyxf(num_format_str=form))
            else:
                sheet.cell(row + 1, position + 1, value).number_format = form
    book.save(name)


def save(name):
    frame = clean_frame()
    if ".xls" in name:
        save_sheet(name, [list(frame), *frame.to_numpy().tolist()])
    elif "json" in name:
        frame.to_json(name, orient="records", lines=True)
    elif name.endswith(".feather"):
        frame.to_feather(name)
    else:
        frame.to_csv(name, index=False, sep="\t" if ".tsv" in name else ",")


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.tsv.bz2", "t.CSV.XZ", "t.csv.zip", "t.zip", "t.jsonl", "t.ndjson.gz", "t.feather", "t.xls"]
)
def test_every_format_reads_like_the_csv(name):
    save(name)
    assert_clean(read(name, **OPTIONS))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "t.feather", "t.xls"])
def test_a_cut_off_file_is_refused(name):
    save(name)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read(name, **OPTIONS)


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        *(("MAX_VALUES", name) for name in ("t.csv.gz", "t.jsonl", "t.feather", "t.xls")),
        ("MAX_TEXT_BYTES", "t.feather"),
        ("MAX_WORKBOOK_BYTES", "t.xls"),
    ],
)
def test_limits(monkeypatch, limit, name):
    save(name)
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(InputError, match="too large"):
        read(name, **OPTIONS)


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_text_that_unpacks_to_far_more_than_its_size_is_refused(monkeypatch, suffix, library):
    Path(f"t.csv.{suffix}").write_bytes(library.compress(b"x,label\n" + b"1,a\n" * 50_000))
    assert len(read(f"t.csv.{suffix}").rows) == 50_000
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacked, is too large"):
        read(f"t.csv.{suffix}")


def test_a_zip_holds_one_text_table_in_any_encoding():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("export/t.csv", CLEAN.encode("cp1252"))
        archive.writestr("__MACOSX/export/._t.csv", "resources")
    assert_clean(read("t.zip", encoding="cp1252", **OPTIONS))
    with pytest.raises(InputError, match="not UTF-8 text"):
        read("t.zip", **OPTIONS)
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(InputError, match=r'one table, but holds "export/t.csv", "u.csv"'):
        read("t.zip", **OPTIONS)
    Path("t.xlsx.gz").write_bytes(gzip.compress(b"PK"))
    with pytest.raises(InputError, match="Unpack it first"):
        read("t.xlsx.gz")


@pytest.mark.parametrize(
    ("name", "kind"), [("t.xlsx", "workbook"), ("t.xls", "workbook"), ("t.csv.gz", "compressed"), ("t.zip", "archive")]
)
def test_a_binary_file_named_csv_is_told_its_name(name, kind):
    save(name)
    Path(name).replace("t.csv")
    with pytest.raises(InputError, match=f"{kind}, not text. Rename it to {name}"):
        read("t.csv", encoding="cp1252")


def test_json_lines_with_gaps_nesting_and_mixed_types():
    Path("t.jsonl").write_text(
        '{"label": "a", "x": 1, "at": {"site": "north"}, "v": [1, 2], "day": "2024-03-01"}\n\n'
        '{"x": "low", "label": "b", "at": null, "ok": true, "v": [3, 4.5], "day": "cut \\ud83d"}\n'
    )
    contents, cells = cells_of("t.jsonl")
    assert cells == {
        **{"label": ["a", "b"], "x": ["1", "low"], "at.site": ["north", None], "v[0]": [1, 3], "v[1]": [2, 4.5]},
        **{"day": ["2024-03-01", "cut ?"], "ok": [None, True]},
    }
    assert contents.table.row_numbers.tolist() == [1, 3]


@pytest.mark.parametrize("line", ['{"x": 1,', "[1, 2]", "[" * 100_000])
def test_a_line_that_is_no_json_object_is_named(line):
    with pytest.raises(InputError, match="row 2 is not a JSON object"):
        read_text('{"x": 1, "label": "a"}\n' + line, "t.jsonl")


ARFF = r"""% measured in March
@RELATION 'wine samples'

@ATTRIBUTE 'total acid' REAL % grams
@attribute cask {1, 2,'no, none'}
@attribute "the note" string
@attribute seen date "dd/MM/yyyy HH:mm"
@attribute	kind{rosé,'dry red'}
@DATA
7.25, 2, 'it\'s 5%, or\nso', "01/03/2024 00:00", rosé
% a remark
?,'no, none','?',?,'dry red' % another
{2 "a, b", 4 'dry red'}
-1	?	plain	?	rosé
"""


def test_arff_as_weka_and_openml_write_it():
    Path("t.arff").write_text(ARFF, encoding="utf-8")
    contents, cells = cells_of("t.arff")
    assert cells == {
        "total acid": [7.25, None, 0, -1],
        "cask": ["2", "no, none", "1", None],
        "the note": ["it's 5%, or\nso", "?", "a, b", "plain"],
        "seen": [DAY, None, None, None],
        "kind": ["rosé", "dry red", "dry red", "rosé"],
    }
    assert (contents.layout.label, contents.table.declared) == ("kind", {"cask", "kind"})


def test_plain_arff_matches_scipy():
    rows = np.random.default_rng(0).normal(size=(20, 2))
    head = "@relation r\n@attribute a numeric\n@attribute class {x,y}\n@attribute b real\n@data\n"
    contents = read_text(head + "".join(f"{a},{'xy'[int(a > 0)]},{b}\n" for a, b in rows), "t.arff")
    expected = scipy.io.arff.loadarff("t.arff")[0]
    assert contents.rows.tolist() == np.column_stack([expected["a"], expected["b"]]).tolist()
    assert contents.labels.tolist() == expected["class"].astype(str).tolist()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7.25", "low", 'row 10, column "total acid": "low" is not a number'),
        ("7.25, 2", "7.25, 3", 'row 10, column "cask": "3" is not one of "1", "2"'),
        ("01/03/2024", "2024-03-01", 'row 10, column "seen".* is not a date as dd/MM/yyyy'),
        ("7.25, 2,", "7.25,", "row 10 has 4 cells"),
        ("plain", "'plain", "row 14 .*stray quote"),
        ("{2 ", "{5 ", "row 13 has a value for attribute 5"),
        (", rosé\n", ", rosé, {2}\n", "row 10 ends in a weight"),
        ("string", "relational", 'row 6: "the note" is of type relational'),
        ("@DATA\n", "", "row 9: .* is not ARFF"),
    ],
)
def test_a_fault_in_arff_is_named(old, new, message):
    with pytest.raises(InputError, match=message):
        read_text(ARFF.replace(old, new), "t.arff")


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
@pytest.mark.parametrize(
    ("form", "ids"),
    [("0000", ["0001", "12345"]), (r'"S"\-00', ["S-01", "S-12345"]), ("00-00", ["00-01", "123-45"]), ("0", None)],
)
def test_a_sheet_gives_ids_as_shown_and_features_as_stored(name, form, ids):
    rows = [[None, "id", "x", "day", "label"], [None, 1, 2, DAY, True], [None, 12345, 3.5, DAY, False]]
    save_sheet(name, rows, {1: form, 2: '0" kg"', 3: "dd/mm/yyyy"})
    contents, cells = cells_of(name)
    assert contents.ids.tolist() == (ids or ["1", "12345"])
    assert (cells["x"], cells["day"], cells["label"]) == (["2", "3.5"], ["2024-03-01"] * 2, ["True", "False"])


@pytest.mark.parametrize("stored", ["", "0", "4"])
def test_formulas_that_were_never_calculated_are_refused(stored):
    save_sheet("plain.xlsx", [["x", "twice", "label"], [2, 77, "a"], [2, 77, "b"]])
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as archive:
        for name in plain.namelist():
            archive.writestr(name, plain.read(name).replace(b"<v>77</v>", f"<f>A2*2</f><v>{stored}</v>".encode()))
    assert read("t.xlsx", exclude=("twice",)).rows.tolist() == [[2], [2]]
    if stored == "4":
        assert read("t.xlsx").rows.tolist() == [[2, 4], [2, 4]]
    else:
        with pytest.raises(InputError, match='row 2, column "twice": the formula has never been calculated'):
            read("t.xlsx")


def save_frame(frame, name):
    stored = pa.Table.from_pandas(frame)
    if name.endswith(".parquet"):
        pyarrow.parquet.write_table(stored, name)
    else:
        with pa.ipc.new_file(name, stored.schema) as file:
            file.write_table(stored)


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
@pytest.mark.parametrize(
    ("index", "ids"),
    [
        (pd.Index([7, 3, 9], name="sample"), ["7", "3", "9"]),
        (pd.Index([7, 3, 9]), ["7", "3", "9"]),
        (pd.RangeIndex(10, 16, 2), ["10", "12", "14"]),
        (pd.RangeIndex(3, name="sample"), ["0", "1", "2"]),
        (pd.date_range(DAY, periods=3, name="day"), ["2024-03-01", "2024-03-02", "2024-03-03"]),
        (pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]], names=["site", "no"]), ["a/1", "a/2", "b/1"]),
        (pd.MultiIndex.from_arrays([list("aab"), [1, 2, 1]]), ["a/1", "a/2", "b/1"]),
    ],
)
def test_a_pandas_index_is_the_id(name, index, ids):
    save_frame(pd.DataFrame({"x": [0.5, 1.5, 2.5], "label": list("aba")}, index), name)
    source = read(name)
    assert (source.layout.columns, source.ids.tolist()) == (["x"], ids)
    for layout in (source.layout, read_text("x,label\n1,a\n").layout):
        assert read(name, like=layout, side="target").ids.tolist() == ids


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_categories_are_declared_and_dates_stay_dates(name):
    frame = pd.DataFrame({"zip": [10, 20], "site": ["n", None], "day": [DAY, None], "label": [1, 2]})
    save_frame(frame.astype({"zip": "category", "site": "category"}), name)
    contents, cells = cells_of(name)
    assert (cells["zip"], cells["site"], cells["day"]) == ([10, 20], ["n", None], [DAY, None])
    assert (contents.table.declared, contents.ids) == ({"zip", "site"}, None)


def test_binary_ids_and_half_precision():
    key = uuid.UUID(int=2**127 + 255)
    kinds = {pa.binary(): key.hex} | ({pa.uuid(): str(key)} if hasattr(pa, "uuid") else {})
    for kind, shown in kinds.items():
        columns = {"id": pa.array([key.bytes], kind), "x": np.array([0.5], "f2"), "label": [1]}
        pyarrow.parquet.write_table(pa.table(columns), "t.parquet")
        contents = read("t.parquet")
        assert (contents.ids.tolist(), contents.rows.tolist()) == ([shown], [[0.5]])
