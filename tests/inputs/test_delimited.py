import csv
import io
import random
from pathlib import Path

import pandas as pd
import pytest

from lightning_da import InputError
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers import splitting
from lightning_da.inputs.readers.formats import read_file, read_whole

ABOVE = "x,note,label\n" + "0.5,fine,a\n" * 150


def table_of(text, **options):
    Path("t.csv").write_bytes(text.encode())
    return read_whole(Path("t.csv"), Request(**options))


def rows_of(table):
    return [list(row) for row in zip(*(table.text(i).to_pylist() for i in range(len(table.names))), strict=True)]


@pytest.mark.parametrize("block", [20, 300, 2**22])
@pytest.mark.parametrize("odd", [[], ['5" disk', ' "a, b"', " padded"]])
def test_any_cut_into_blocks_matches_the_csv_module(monkeypatch, block, odd):
    monkeypatch.setattr(splitting, "_BLOCK_CHARACTERS", block)
    choose = random.Random(0).choice
    cells = ["1.5", "", "é", '"a, b"', '"say ""hi"""', '"two\nlines"', '""', *odd]
    lines = [choose([f"{n},{choose(cells)},{choose(cells)}"] * 8 + ["", ",,"] + [" "] * bool(odd)) for n in range(600)]
    text = ABOVE + "\n".join(lines)
    records = enumerate(csv.reader(io.StringIO(text), skipinitialspace=True), 1)
    expected = {number: row for number, row in records if number > 1 and any(row)}
    table = table_of(text.replace("\n", "\r\n"))
    assert dict(zip(table.row_numbers.tolist(), rows_of(table), strict=True)) == expected


def test_regular_rows_are_not_split_one_by_one(monkeypatch):
    records = splitting.Splitter.records

    def only_the_head(self, block=None):
        assert block is None
        return records(self)

    monkeypatch.setattr(splitting.Splitter, "records", only_the_head)
    assert len(table_of(ABOVE + '1,"a, ""b""\nc",x\n\n' * 50)) == 200


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n", "row 154 has 2 cells"),
        ("1,a,b,c\n", "row 154 has 4 cells"),
        ('1,fine,"a\n2,fine,a\n', "row 154 .*quote"),
        ('1,"so" fine,a\n', "row 154 .*quote"),
        ('1,"fine,a\n2,fine,a\n3,fine",a\n', "row 154: a quote runs on"),
    ],
)
def test_a_fault_far_down_is_named_by_its_row(rows, message):
    with pytest.raises(InputError, match=message):
        table_of(ABOVE + '1,"two\nlines",a\n\n' + rows)


TEXTS = [
    "Well, it broke\nwithin a day",
    "cost 1,000\nor so",
    'a; b; "c" | d\te',
    "long " * 30_000 + ",",
    ";\n" * 300 + "end",
    "label",
    "Average",
]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("repeats", [1, 16])
def test_free_text_comes_back_as_written(separator, repeats):
    frame = pd.DataFrame({"text": [*TEXTS[:-1] * repeats, TEXTS[-1]]}).assign(label=lambda frame: frame.index % 2)
    before = csv.field_size_limit()
    for columns in (["text", "label"], ["label", "text"]):
        frame[columns].to_csv("t.csv", index=False, sep=separator)
        contents = read_file(Path("t.csv"), Request())
        assert contents.table.text(columns.index("text")).to_pylist() == frame["text"].tolist()
        assert contents.labels.tolist() == frame["label"].tolist()
    assert csv.field_size_limit() == before


def test_two_stray_quotes_among_texts_are_refused():
    with pytest.raises(InputError, match="row 3: a quote runs on"):
        table_of('text,label\nhello,spam\n"win now,spam\nsee you",ham\n')


@pytest.mark.parametrize("texts", [["good; cheap", "bad", "so so", "fine"], ["good; cheap", "bad; dear", "a | b; c"]])
def test_a_target_of_one_column_of_text(texts):
    Path("s.csv").write_text("text,label\ngood,a\n")
    layout = read_file(Path("s.csv"), Request()).layout
    assert rows_of(table_of("text\n" + "\n".join(texts), like=layout)) == [[text] for text in texts]


@pytest.mark.parametrize("name", ["mushroom_habitat/woods", "youtube_spam/pop", "amazon_reviews/dvd", "nir_corn/m5"])
def test_real_tables_match_pandas(real_data, name):
    path = real_data(f"shifts/{name}.csv")
    table, frame = read_whole(path, Request()), pd.read_csv(path, dtype=str, keep_default_na=False)
    assert table.names == list(frame)
    for position, column in enumerate(frame):
        assert table.text(position).to_pylist() == frame[column].str.strip().tolist()


@pytest.mark.parametrize("texts", [['"Great" film', 'a 5" disk'], ['"so it', 'ends"'], ['"never closed', "fine"]])
def test_tab_separated_text_need_not_quote_its_quotes(texts):
    rows = [[text, "good"] for text in (*["plain"] * 120, *texts)]
    table = table_of("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in rows))
    assert rows_of(table) == rows
    assert "part of the text" in table.notes[0]
    with pytest.raises(InputError, match=r"row 3.*quote"):
        table_of('text\tlabel\n"two\nlines"\tgood\n"Great" film\tgood\n')
