from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lightning_da import InputError
from lightning_da.inputs import limits
from lightning_da.inputs.tables import grid
from tests.inputs.support import read, read_text

CLEAN = "name,pH,mass,kind\n007,7.25,1200.5,rosé\n008,-0.5,3,dry red\n009,6,41000,rosé\n"
ROWS = [[7.25, 1200.5], [-0.5, 3], [6, 41000]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
OPTIONS = {"label": "kind", "id": "name"}

SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("41000", "41.000"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("41000", '"41,000"'),
    "separator hint": "sep=;\n" + EUROPEAN,
    "title": "Lab results, March\n\n" + CLEAN,
    "padded title": "kind,,,\n,,,\n" + CLEAN,
    "two headers": "Sample,Chemistry,Physics,Class\n" + CLEAN,
    "blank rows": CLEAN.replace("\n008", "\n\n , ,,\n008") + "\n\n",
    "header spelling": CLEAN.replace("name,pH,mass,kind", " NAME, ph ,Mass,Kind "),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "invisible differences": CLEAN.replace("é", "e\u0301", 1).replace("dry red", "dry\u00a0red"),
    "minus sign": CLEAN.replace("-", "\u2212"),
}


def assert_clean(contents):
    assert contents.rows.tolist() == ROWS
    assert contents.labels.tolist() == ["rosé", "dry red", "rosé"]
    assert contents.ids.tolist() == ["007", "008", "009"]


@pytest.mark.parametrize("variant", SAME)
def test_files_as_people_save_them_read_like_the_clean_one(variant):
    layout = read_text(CLEAN, **OPTIONS).layout
    assert_clean(read_text(SAME[variant], **OPTIONS))
    assert_clean(read_text(SAME[variant], like=layout))


def test_unicode_is_recognised_and_older_encodings_are_named():
    assert_clean(read_text(CLEAN, saved_as="utf-16", **OPTIONS))
    with pytest.raises(InputError, match=r"not UTF-8 text.*ros.*data.encoding=cp1252"):
        read_text(CLEAN, saved_as="cp1252", **OPTIONS)
    for saved_as in ("cp1252", "utf-8"):  # one job may have both
        assert_clean(read_text(CLEAN, saved_as=saved_as, encoding="cp1252", **OPTIONS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-0.5", "n/a"), r't.csv, row 3, column "pH": "n/a" is not a number.*data.missing=median'),
        ("Title\n\n" + CLEAN.replace("-0.5", ""), r'row 5, column "pH": the cell is empty'),
        (CLEAN.replace("-0.5", "inf"), r'row 3, column "pH": "inf"'),
        (CLEAN.replace("-0.5", "1e39"), r'row 3, column "pH": 1e\+39 is too large'),
        (CLEAN.replace("-0.5", "1_0"), r'row 3, column "pH": "1_0"'),
        (EUROPEAN.replace("-0,5", "-0.5"), r'row 3, column "pH".*one decimal mark'),
        (CLEAN.replace("dry red", ""), r'row 3, column "kind": the label is missing'),
        (CLEAN.replace("dry red", "dry, red"), "row 3 has 5 cells"),
        (CLEAN.replace(",dry red", ""), "row 3 has 3 cells"),
        (CLEAN.replace("dry red", '"dry red'), "row 3 .*quote"),
        (CLEAN.replace("008", '"008').replace("009", '009"'), "row 3: a quote runs on"),
        (CLEAN + "Total,12.75,42203.5,\n", "row 5.*totals"),
        (CLEAN.replace("mass", "pH"), 'columns 2 and 3 are both called "pH"'),
        (CLEAN.replace("kind", "kinds"), "Did you mean kinds"),
        ("name,site,kind\n1,north,a\n2,south,b\n", "data.exclude=site"),
        ("name,pH,kind\n", "no rows"),
        ("\n \n", "is empty"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, **OPTIONS)


def test_fractions_are_values_and_never_classes():
    text = "name,pH,kind\n1,2,0.5\n2,3,0.7\n"
    assert read_text(text, **OPTIONS).labels.tolist() == [0.5, 0.7]
    with pytest.raises(InputError, match=r"row 2.*0.5 is not a class"):
        read_text(text, task="classification", **OPTIONS)


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_is_not_guessed(cell, point, comma):
    text = f"x;label\n{cell};a\n5;b\n"
    with pytest.raises(InputError, match=r'row 2, column "x".*data.decimal=point or data.decimal=comma'):
        read_text(text)
    assert read_text(text, decimal="point").rows[0, 0] == point
    assert read_text(text, decimal="comma").rows[0, 0] == comma


def test_one_column_with_decimal_commas_decides_for_the_others():
    assert read_text("a\tb\tlabel\n1.234\t0,5\tx\n").rows.tolist() == [[1234, 0.5]]


def test_allowing_missing_values_does_not_allow_words():
    assert np.isnan(read_text(CLEAN.replace("-0.5", "N/A"), allow_missing=True, **OPTIONS).rows[1, 0])
    with pytest.raises(InputError, match='"low" is not a number'):
        read_text(CLEAN.replace("-0.5", "low"), allow_missing=True, **OPTIONS)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["-1", "5", "9"], [-1, 5, 9]),
        (["1.0", "2", "3.000000000000000000e+00"], [1, 2, 3]),
        (["007", "7", "07"], ["007", "7", "07"]),
        (["None", "NA", "-"], ["None", "NA", "-"]),
        (["1" * 25, "2", "3"], ["1" * 25, "2", "3"]),
    ],
)
def test_labels_come_back_as_given(cells, labels):
    assert read_text("x,label\n" + "".join(f"0.5,{cell}\n" for cell in cells)).labels.tolist() == labels


def test_a_target_is_matched_by_name_and_needs_no_labels():
    layout = read_text(CLEAN, **OPTIONS).layout
    target = read_text("remark,MASS,ph\nfine,3,7\n", like=layout, labels="optional")
    assert (target.rows.tolist(), target.labels, target.ids) == ([[7, 3]], None, None)
    assert any('"remark"' in note for note in target.notes)
    with pytest.raises(InputError, match=r'lacks columns that the source has: "mass".*Did you mean mas'):
        read_text("pH,mas\n7,3\n", like=layout, labels="optional")


def test_a_partly_labelled_target_keeps_its_rows_and_is_not_scored():
    target = read_text(CLEAN.replace("dry red", ""), like=read_text(CLEAN, **OPTIONS).layout, labels="optional")
    assert (target.rows.tolist(), target.labels) == (ROWS, None)
    assert "not scored" in target.notes[0]
    assert "row 3" in target.notes[0]


def test_names_that_differ_only_in_case_stay_apart():
    layout = read_text("t,T,label\n1,2,a\n").layout
    assert read_text("T,t\n2,1\n", like=layout, labels="optional").rows.tolist() == [[1, 2]]
    with pytest.raises(InputError, match='has: "t"'):
        read_text("T,u\n2,1\n", like=layout, labels="optional")


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.txt", "  ")])
def test_without_a_header_the_label_is_last_and_no_row_is_lost(name, separator):
    source = read_text("1.5,2,oak\n3,4,elm\n".replace(",", separator), name)
    assert (source.rows.tolist(), source.labels.tolist()) == ([[1.5, 2], [3, 4]], ["oak", "elm"])
    for text in ("5,6\n", "5,6,oak\n", "a,b\n5,6\n"):
        assert read_text(text, like=source.layout, labels="optional").rows.tolist() == [[5, 6]]
    assert read_text("1,2,3\n0,4,5\n", label="1").labels.tolist() == [1, 0]


def test_a_first_row_with_gaps_is_a_sample():
    assert len(read_text("1,,,,a\n1,2,3,4,b\n5,6,7,8,a\n", allow_missing=True).rows) == 3


def test_column_names_may_be_numbers():
    layout = read_text("400,410,label\n0.1,0.2,a\n").layout
    assert read_text("410,400\n0.4,0.3\n", like=layout, labels="optional").rows.tolist() == [[0.3, 0.4]]


def test_a_saved_index_is_the_id_and_not_a_feature():
    pd.DataFrame({"x": [0.5, 1.5], "ok": [True, False], "label": [1, 2]}, index=[7, 9]).to_csv("t.csv")
    contents = read("t.csv")
    assert (contents.rows.tolist(), contents.ids.tolist()) == ([[0.5, 1], [1.5, 0]], ["7", "9"])


def test_a_long_table_matches_pandas(monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 100)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(333, 3)) * [1e-8, 1, 1e8], columns=list("abc"))
    frame.assign(label=frame.index % 3).to_csv("t.csv", index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read("t.csv").rows, frame)


def clean_frame():
    Path("clean.csv").write_text(CLEAN, encoding="utf-8")
    return pd.read_csv("clean.csv", dtype={"name": str})


def test_a_workbook_with_a_title_and_a_sheet_of_remarks():
    with pd.ExcelWriter("t.xlsx") as writer:
        pd.DataFrame({"Read me": ["Measured in March"]}).to_excel(writer, sheet_name="About", index=False)
        clean_frame().to_excel(writer, sheet_name="March", index=False, startrow=2, startcol=1)
        writer.sheets["March"]["A1"] = "Lab results"
    assert_clean(read("t.xlsx", **OPTIONS))

    book = openpyxl.load_workbook("t.xlsx")
    book.copy_worksheet(book["March"])["C5"] = "7,5"
    book.save("t.xlsx")
    assert_clean(read("t.xlsx", sheet="march", **OPTIONS))
    with pytest.raises(InputError, match=r"several sheets.*data.sheet="):
        read("t.xlsx", **OPTIONS)
    with pytest.raises(InputError, match=r'row 5, column "pH": "7,5".*stored as text'):
        read("t.xlsx", sheet="March Copy", **OPTIONS)


def test_parquet_with_categories_lists_and_gaps():
    frame = clean_frame().astype({"kind": "category"})
    frame.to_parquet("t.parquet")
    assert_clean(read("t.parquet", **OPTIONS))
    frame[["name", "kind"]].assign(vector=ROWS).to_parquet("t.parquet")
    assert_clean(read("t.parquet", **OPTIONS))
    frame.assign(mass=[1, None, 2]).to_parquet("t.parquet")
    with pytest.raises(InputError, match='row 2, column "mass": the cell is empty'):
        read("t.parquet", **OPTIONS)
    frame.assign(day=pd.Timestamp("2024-03-01")).to_parquet("t.parquet")
    with pytest.raises(InputError, match=r"data.exclude=day"):
        read("t.parquet", **OPTIONS)
    assert_clean(read("t.parquet", exclude=("Day",), **OPTIONS))


@pytest.mark.parametrize(
    ("limit", "value", "name", "message"),
    [
        ("MAX_VALUES", 10, "t.csv", "too large"),
        ("MAX_VALUES", 10, "t.parquet", "too large"),
        ("MAX_VALUES", 10, "t.xlsx", "too large"),
        ("MAX_WORKBOOK_BYTES", 1000, "t.xlsx", "unpacked, is too large"),
        ("MAX_TEXT_BYTES", 10, "t.csv", "too large"),
        ("MAX_LINE_LENGTH", 10, "t.csv", "line of more than"),
        ("MAX_COLUMNS", 3, "t.csv", "4 columns"),
        ("MAX_CLASSES", 1, "t.csv", "more than 1 classes"),
    ],
)
def test_limits(monkeypatch, limit, value, name, message):
    frame = clean_frame()
    {"t.csv": frame.to_csv, "t.xlsx": frame.to_excel, "t.parquet": frame.to_parquet}[name](name, index=False)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        read(name, **OPTIONS)


def test_the_wine_files_match_pandas(real_data):
    path = real_data("samples/wine_quality/winequality-white.csv")
    contents, frame = read(path, label="quality"), pd.read_csv(path)
    assert contents.labels.tolist() == frame.pop("quality").tolist()
    assert contents.layout.columns == list(frame)
    np.testing.assert_allclose(contents.rows, frame, rtol=1e-14)  # pandas 2 rounds the last digit differently
