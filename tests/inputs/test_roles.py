from pathlib import Path

import numpy as np
import pytest

from lightning_da import InputError
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.readers.formats import read_file
from tests.inputs.support import read, read_text

TARGET = {"side": "target", "labels": "optional"}


def roles_of(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_file(Path("t.csv"), Request(**options))


@pytest.mark.parametrize("indexes", [",Unnamed: 0", "Unnamed: 0.1,Unnamed: 0", ",index", "level_0,index", ",", ",...1"])
def test_no_saved_index_is_a_feature(indexes):
    text = f"{indexes},x,label\n0,0,0.5,a\n1,1,1.5,b\n"
    source = read_text(text)
    assert (source.layout.columns, source.ids.tolist()) == (["x"], ["0", "1"])
    assert sum("index column is left out" in note for note in source.notes) == 1
    assert read_text(text, like=source.layout, **TARGET).notes == []


def test_a_model_that_took_an_index_for_a_feature_still_gets_it():
    layout = Layout(2, ["column 2", "x"], "label", "index", ["index", "column 2", "x", "label"])
    assert read_text(",Unnamed: 0,x\n0,7,0.5\n", like=layout, **TARGET).rows.tolist() == [[7, 0.5]]


@pytest.mark.parametrize("source", ["s.csv", "s.npz"])
def test_only_the_target_needs_the_id(source):
    Path("s.csv").write_text("x,z,label\n1,2,a\n3,4,b\n5,6,a\n")
    np.savez("s.npz", X=np.ones((3, 2)), y=[0, 1, 0], columns=["x", "z"])
    layout = read(source, id="tube").layout
    assert read_text("x,z,tube\n1,2,r7\n", like=layout, id="tube", **TARGET).ids.tolist() == ["r7"]
    assert read_text("x,z,tube\n1,2,r7\n", like=layout, predicting=True, **TARGET).ids.tolist() == ["r7"]
    with pytest.raises(InputError, match=r'no column "tube" for data.id. Did you mean tubes'):
        read_text("x,z,tubes\n1,2,r7\n", like=layout, id="tube", **TARGET)
    with pytest.raises(InputError, match='the id "tube"'):
        read("s.npz", like=layout, id="tube", **TARGET)


REPEATED = "name,release,name,x,label\nalpha,2,u0,0.5,a\nalpha,2,u1,1.5,b\n"


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"exclude": ("1", "2"), "id": "3"}, ["u0", "u1"]),
        ({"exclude": ("2", "3"), "id": "1"}, ["alpha", "alpha"]),
        ({"exclude": ("name", "release")}, None),
    ],
)
def test_columns_that_are_no_features_may_share_a_name(options, ids):
    source = read_text(REPEATED, **options)
    for contents in (source, read_text(REPEATED, like=source.layout, **options, **TARGET)):
        assert contents.rows.tolist() == [[0.5], [1.5]]
        assert (contents.ids if ids is None else contents.ids.tolist()) == ids
        assert not any("left out" in note for note in contents.notes)


@pytest.mark.parametrize("header", ["x,x,label", "x,label,label"])
def test_a_target_may_not_repeat_a_name_that_is_used(header):
    with pytest.raises(InputError, match="are both called"):
        roles_of(f"{header}\n1,2,3\n", like=read_text("x,label\n1,a\n").layout, **TARGET)


def spectra(header, scale=1.0, count=12):
    values = np.random.default_rng(0).uniform(size=(count, len(header))) * scale
    rows = [[*header, "wood"], *([*row, ("oak", "elm")[i % 2]] for i, row in enumerate(values))]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("header", "scale"),
    [([1000, 1009.09, 1018.18], 1), ([900, 870, 640, 610, 400], 1), ([400, 410, 420, 430, 440], 1000)],
)
def test_wavelengths_are_a_header(header, scale):
    contents = read_text(spectra(header, scale))
    assert (contents.layout.columns, contents.layout.label) == (list(map(str, header)), "wood")
    assert contents.labels.tolist() == ["oak", "elm"] * 6


def test_numbers_that_may_be_a_header_are_not_guessed():
    text = spectra([400, 900, 410, 910])
    with pytest.raises(InputError, match=r"data.header=true or data.header=false"):
        read_text(text)
    assert [len(read_text(text, header=header).rows) for header in (True, False)] == [12, 13]


def test_rising_samples_are_no_header():
    assert len(read_text("".join(f"{n},{n + 1},{n + 2},{n + 3},{n + 4},{'ab'[n % 2]}\n" for n in range(9))).rows) == 9


def test_names_that_are_numbers_match_up_to_rounding():
    layout = read_text("1000.00,1009.09,wood\n1,2,oak\n", label="wood").layout
    target = read_text("1009.0909090909091,1000.0\n4,3\n", like=layout, **TARGET)
    assert (target.rows.tolist(), target.notes) == ([[3, 4]], [])
    index = ColumnIndex(["1", "1.4", "1009,09", "007"], "t")
    assert [index.find(name) for name in ("1.40", "1.0", "1009", "1009.2", "7")] == [1, 0, 2, None, None]
    with pytest.raises(InputError, match=r'has: "1.2"'):
        ColumnIndex(["1", "2"], "t").find_all(["1", "1.2"], "the source")


def test_a_column_number_is_not_taken_for_a_rounded_name():
    assert read_text("kind,1.2,3.4\na,5,6\n", label="1", header=True).labels.tolist() == ["a"]


def test_a_table_of_words_with_and_without_a_header():
    rows = "flat,white,edible\nbell,brown,deadly\nflat,brown,edible\nbell,white,deadly\n"
    with_header, without = roles_of("cap,colour,kind\n" + rows, label="3"), roles_of(rows)
    assert (with_header.layout.columns, without.layout.columns) == (["cap", "colour"], None)
    assert with_header.labels.tolist() == without.labels.tolist() == ["edible", "deadly"] * 2


SAMPLES = "tree,x,z,site\nash,1,10,north\nelm,2,40,south\noak,6,10,north\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SAMPLES + "Average,3,20,all\n", {}, 'row 5, column "tree": "Average" marks a row of averages'),
        (SAMPLES + "Total:,9,60,all\n", {}, "row 5.*totals"),
        (SAMPLES + "Mean,5,5,\nSD,1,1,\n", {}, "row 5.*averages"),
        (SAMPLES + "Average,5,5,all\n", {"id": "tree"}, "row 5.*averages"),
        ("tube,x\nT1,1\nT2,2\nSum,7\n", {}, "row 4.*totals"),
    ],
)
def test_a_row_that_sums_up_the_others_is_named(text, options, message):
    with pytest.raises(InputError, match=message):
        roles_of(text, **options, **TARGET)


@pytest.mark.parametrize("last", ["Average,5,7,north", "fir,5,7,Total"])
def test_a_category_may_be_called_total_or_average(last):
    assert len(roles_of(f"{SAMPLES}{last}\n", label="site").labels) == 4


def labels_of(*cells, **options):
    return read_text("x,label\n" + "".join(f"0.5,{cell}\n" for cell in cells), **options)


def test_error_values_are_no_classes_and_na_gets_a_note():
    with pytest.raises(InputError, match=r'row 3, column "label": .* error, #DIV/0!'):
        labels_of("oak", "#DIV/0!")
    assert any('row 3, column "label": "NA" is taken as a class' in note for note in labels_of("EU", "NA").notes)


@pytest.mark.parametrize("units", [",cm,kg,", "name,cm,kg,place", ",,kg,", "name,[m],[m],place"])
def test_a_row_of_units_is_named(units):
    with pytest.raises(InputError, match=r"row 2, column .* row of units"):
        roles_of(SAMPLES.replace("\n", f"\n{units}\n", 1), **TARGET)


@pytest.mark.parametrize("first", ["fir,low,3,north", "fir,n/a,?,north", "fir,<LOD,<5,north", "fir,lost,lost,north"])
def test_a_first_sample_may_have_words_for_numbers(first):
    assert len(roles_of(SAMPLES.replace("\n", f"\n{first}\n", 1), label="site").labels) == 4


def test_a_repeated_header_is_named():
    with pytest.raises(InputError, match="row 5 repeats the header"):
        roles_of(SAMPLES * 2, label="site")
    assert len(roles_of("a,b\na,b\na,a\nb,b\n", header=True, **TARGET).table) == 3
