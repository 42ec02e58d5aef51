"""An answer reaches the row that it was given for, whatever has happened to the file or the target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_da import Files, InputError
from lightning_da.data.answer_files import AnswerReader, write_questions
from lightning_da.data.answers import Answers, as_answers
from lightning_da.data.domain import Domain
from lightning_da.inputs.contents import Request

CLASSES = ["birch", "maple"]
ASKED = np.arange(3, 120, 7)
WORDS = ["leak", "drip", "café", "pipe", "noise", "rattle", "loud", "fan", "heat", "smoke", "burn", "seal"]


def table(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "mass": random.normal(1500, 300, 120).round(3),
            "size": random.choice(["1-2", "3-4", "large"], 120),
            "seen": (pd.Timestamp("2021-01-01") + pd.to_timedelta(random.permutation(120), "D")).astype(str),
            "note": [" ".join(random.choice(WORDS, 8)) for _ in range(120)],
            "label": random.choice(CLASSES, 120),
        }
    )


def ask(columns):
    """Writes a source, a target without ids and a filled file. Returns the last two."""
    source, target = (table(seed)[[*columns, "label"]] for seed in (0, 1))
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)
    write_questions(Path("asked.csv"), Files("lab.csv", "field.csv").datamodule().target_domain, ASKED, Answers())
    filled = pd.read_csv("asked.csv").assign(label=target["label"][ASKED].to_numpy())
    filled.to_csv("answers.csv", index=False)
    return target, filled


def answered_rows(target):
    """The answered rows of ``target``, by the numbers that they had when they were asked about."""
    target.to_csv("field.csv", index=False)
    files = Files("lab.csv", "field.csv", answers="answers.csv")
    found = files.answers(files.tasks()[0])
    assert found.labels.tolist() == target["label"].iloc[found.rows].tolist()
    return sorted(target.index[found.rows])


def read(text, target, classes, source_values=None):
    Path("answers.csv").write_text(text, encoding="utf-8")
    reader = AnswerReader(target, classes, Request(header=True, labels="ignored"), source_values)
    return reader.read([Path("answers.csv")]).by_row(), " ".join(reader.notes)


@pytest.mark.parametrize("columns", [["mass"], ["size", "note"], ["size", "seen"]])
@pytest.mark.parametrize(
    "change",
    [lambda rows: rows.sample(frac=1, random_state=0), lambda rows: rows.drop(index=[0, 110, 111])],
    ids=["shuffled", "shortened"],
)
def test_answers_follow_their_rows(columns, change):
    target, _ = ask(columns)
    assert answered_rows(change(target)) == ASKED.tolist()


@pytest.mark.parametrize("columns", [["mass"], ["size", "note"], ["size", "seen"]])
@pytest.mark.parametrize("line", [2, len(ASKED) - 1])
def test_an_answer_whose_row_is_gone_is_refused_by_cell(columns, line):
    target, _ = ask(columns)
    with pytest.raises(InputError, match=f"answers.csv, row {line + 2}, column"):
        answered_rows(target.drop(index=ASKED[line]))


def test_copies_are_told_apart_only_while_the_order_stands():
    target, _ = ask(["size"])
    assert answered_rows(target) == ASKED.tolist()
    with pytest.raises(InputError, match=r'row 2, column "id".* have moved.* of them fit this line'):
        answered_rows(target[::-1])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%m/%d/%y"])
def test_a_spreadsheet_may_round_reformat_and_damage_the_cells(step, date_format):
    target, filled = ask(["mass", "size", "seen", "note"])
    filled["mass"] = [f"{mass:,.1f}".translate(str.maketrans(",.", ".,")) for mass in filled["mass"]]
    filled["size"] = filled["size"].replace({"1-2": "02-Jan", "3-4": "04-Mar"})
    filled["seen"] = pd.to_datetime(filled["seen"]).dt.strftime(date_format)
    filled["note"] = [note.encode().decode("cp1252") for note in filled["note"]]
    filled.to_csv("answers.csv", index=False, sep=";")
    assert answered_rows(target[::step]) == ASKED.tolist()


def test_an_edited_cell_does_not_lose_its_answer():
    target, filled = ask(["mass", "size", "note"])
    filled.loc[4, "note"] += " (checked)"
    filled.to_csv("answers.csv", index=False)
    assert answered_rows(target) == ASKED.tolist()


def test_ids_that_were_numbered_anew_are_refused():
    target = Domain("field", np.array([[1.5], [2.5], [3.5]]), ids=["a", "b", "c"], columns=["mass"])
    with pytest.raises(InputError, match=r'row 2, column "mass".*rows or ids have changed'):
        read("id,label,mass\na,birch,2.5\n", target, CLASSES)


def test_rows_too_wide_to_show_are_found_by_a_checksum():
    rows = np.random.default_rng(0).normal(size=(10, 40))
    write_questions(Path("asked.csv"), Domain("field", rows), np.array([2]), Answers())
    filled = Path("asked.csv").read_text().replace("2,,", "2,birch,")
    assert read(filled, Domain("field", rows[::-1]), CLASSES)[0] == {7: "birch"}
    assert read("id,label\n2,birch\n", Domain("field", rows), CLASSES)[0] == {2: "birch"}


def test_words_for_no_answer_are_none_unless_they_are_classes():
    words = ["n/a", "N.A.", "-", "\u2014", "??", "#N/A", "None", "Unknown", "BIRCH"]
    text = "id,label\n" + "".join(f"{row},{word}\n" for row, word in enumerate(words))
    target = Domain("field", np.zeros((9, 1)))
    found, notes = read(text, target, CLASSES)
    assert found == as_answers(words, 9, CLASSES).by_row() == {7: "unknown", 8: "birch"}
    assert 'row 2, column "label": "n/a"' in notes
    assert read(text, target, ["-", "none", "UNKNOWN", "birch"])[0] == {2: "-", 6: "none", 7: "UNKNOWN", 8: "birch"}
    assert as_answers([None, "None"], 2, ["None", "Some"]).by_row() == {1: "None"}
    assert as_answers(["n/a", "1.5", "-"], 3, None).by_row() == {1: 1.5}


@pytest.mark.parametrize("typo", [12064, 1206.4, -9999])
def test_a_mistyped_value_is_named_and_left_out(typo):
    values, source = [101.5, typo, 98.2, 120.1, 87.0], np.linspace(70, 130, 50)
    text = "id,label\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values))
    found, notes = read(text, Domain("field", np.zeros((5, 1))), None, source)
    assert found == {0: 101.5, 2: 98.2, 3: 120.1, 4: 87.0}
    assert f'answers.csv, row 3, column "label": {typo} is far from' in notes
    with pytest.warns(UserWarning, match=f"row 2: {typo} is far from"):
        assert as_answers(values, 5, None, source_values=source).by_row() == found


@pytest.mark.parametrize("values", [1000 + np.arange(10.0), 1.6 ** np.arange(20)], ids=["other scale", "long tail"])
def test_values_far_from_the_source_are_kept_if_the_other_answers_bear_them_out(values):
    assert as_answers(values, len(values), None, source_values=np.arange(3.0)).labels.tolist() == values.tolist()


def test_a_series_is_matched_to_the_index_or_the_ids():
    index, ids = pd.Index([3, 1, 2]), [1, 2, 3]

    def rows(labels, **names):
        return as_answers(labels, 3, CLASSES, **names).by_row()

    assert rows(pd.Series({2: "birch"})) == {2: "birch"}
    assert rows(pd.Series({3: "birch", 1: None}), index=index, ids=ids) == {0: "birch"}
    assert rows(pd.Series({3: "birch"}).rename_axis("id"), index=index, ids=ids) == {2: "birch"}
    assert rows(pd.Series({"b": "maple"}), index=index, ids=["a", "b", "c"]) == {1: "maple"}
    assert rows(pd.Series({1: "birch", 2: None, 3: None}), index=index) == {0: "birch"}  # whole, so in order
    with pytest.raises(InputError, match='lacks: "7"'):
        rows(pd.Series({7: "birch"}), index=index)
    with pytest.raises(InputError, match="fits 2 rows"):
        rows(pd.Series({5: "birch"}), index=[5, 5, 6])
    with pytest.raises(InputError, match="has two answers"):
        rows(pd.Series(CLASSES, index=[1, 1]))
