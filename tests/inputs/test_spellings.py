"""Values that differ only in letter case or spacing."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_da import Files, NearestNeighbourModule, predict_file
from lightning_da.inputs.labels import merged_spellings

ONE = [
    ["Dry red", "DRY RED", "dry  red", "Dry Red"],
    ["No", "no", "NO", "No."],
    ["Forêt", "FORÊT"],
]
SEVERAL = [["AA", "Aa", "aa"], ["Cm", "CM"], ["Cm7", "CM7"], ["Abm", "AbM"], ["mW", "MW"], ["AABB", "aabb"], ["a", "A"]]


def table_of(values, rows=60):
    """The values as a category and as the label."""
    column = np.resize([*values, "other"], rows)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=rows), "kind": column, "label": column})


def counts(files):
    """Of the classes, and of the category's values."""
    data = files.datamodule()
    return data.schema.n_classes, len(data.preprocessor.encoding.encoders["kind"].values)


def saved(table, target=None, **options):
    table.to_csv("lab.csv", index=False)
    (table if target is None else target).to_csv("field.csv", index=False)
    return Files("lab.csv", "field.csv", **options)


@pytest.mark.parametrize("values", ONE)
def test_a_word_typed_in_several_ways_is_one_value_with_a_note(values):
    files = saved(table_of(values))
    assert counts(files) == (2, 2)
    assert sum("differ only in how they are typed" in note and "spellings=keep" in note for note in files.notes()) == 2
    assert counts(saved(table_of(values), spellings="keep")) == (len(values) + 1,) * 2


@pytest.mark.parametrize("values", SEVERAL)
def test_symbols_whose_case_may_matter_stay_apart_with_a_note(values):
    files = saved(table_of(values))
    assert counts(files) == (len(values) + 1,) * 2
    assert sum("are kept apart" in note and "spellings=merge" in note for note in files.notes()) == 2
    assert counts(saved(table_of(values), spellings="merge")) == counts(saved(table_of(values), rules=2)) == (2, 2)


def test_initials_of_a_usual_pair_are_merged():
    assert counts(saved(table_of(["M", "F", "m", "f"]))) == (3, 3)


def test_what_is_declared_or_passed_by_a_program_is_never_merged():
    table = table_of(["North", "north", "07", "7"])
    table.astype({"kind": "category", "label": "category"}).to_parquet("lab.parquet")
    values = "{North,north,07,7,other}"
    header = f"@relation r\n@attribute x numeric\n@attribute kind {values}\n@attribute label {values}\n@data\n"
    Path("lab.arff").write_text(header + table.to_csv(index=False, header=False))
    for source in (table, "lab.parquet", "lab.arff"):
        assert counts(Files(source, table)) == (5, 5)


def test_declared_words_that_look_like_gaps_are_values_also_in_later_files():
    rows = "none,a\n?,b\n-,c\nfull,d\n"
    Path("lab.arff").write_text(
        "@relation r\n@attribute pension {none,full,-}\n@attribute y {a,b,c,d}\n@data\n" + rows * 5
    )
    NearestNeighbourModule().fit(Files("lab.arff", "lab.arff").datamodule()).save("model.ckpt")
    Path("new.csv").write_text("pension,y\n" + rows)
    assert predict_file("model.ckpt", "new.csv")["prediction"].tolist() == list("abcd")


def test_a_later_spelling_is_a_known_value_only_if_it_plainly_is():
    model = NearestNeighbourModule().fit(saved(table_of(["North", "Cm", "7"])).datamodule())
    later = pd.DataFrame({"x": 0.0, "kind": ["North", "NORTH", "7", "7.0", "never seen", "CM", "Cm"]})
    rows = pickle.loads(pickle.dumps(model.pipeline)).encode(later).rows
    assert (rows[[0, 2, 4]] == rows[[1, 3, 5]]).all()
    assert len(np.unique(rows, axis=0)) == 4
    later.to_csv("new.csv", index=False)
    notes = " ".join(predict_file(model, "new.csv").attrs["notes"])
    assert '"North", "NORTH" differ only' in notes
    assert '"Cm", "CM" look alike' in notes


def test_a_target_that_is_all_in_another_case_is_matched():
    source = table_of(["NY", "CA"]).replace("other", "TX")
    data = saved(source, source.assign(kind=source["kind"].str.lower(), label=source["label"].str.lower())).datamodule()
    assert data.target_domain.labels.tolist() == source["label"].tolist()
    assert data.target.all().equal(data.sources[0].all())


def test_the_first_source_spells_a_class_for_all():
    given = [np.array(["True", "False"]), None, np.array([1, 2]), np.array(["TRUE"] * 5 + ["other"])]
    merged, [note] = merged_spellings(given)
    expected = [["True", "False"], None, [1, 2], ["True"] * 5 + ["other"]]
    assert [labels if labels is None else labels.tolist() for labels in merged] == expected
    assert note.startswith('"True", "TRUE" differ only in how they are typed, so they are one class, "True".')
    assert given[3][0] == "TRUE"


@pytest.mark.parametrize("rules", [2, 3])
def test_an_alphabet_keeps_both_cases(rules):
    letters = list("abcdefgABCDEFG")
    assert saved(table_of(letters), rules=rules).domain("field").labels[:14].tolist() == letters


def test_domains_that_differ_in_case_are_two():
    table_of(["b1", "B1"]).assign(label=np.arange(60) % 2).to_csv("all.csv", index=False)
    assert len(Files("all.csv", domain="kind").tasks()) == 3
