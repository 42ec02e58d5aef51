"""Shifts that are made on purpose are found and named, and none is found where there is none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import norm

from lightning_da.data.domain import Domain
from lightning_da.evaluation.shifted_columns import shifted_columns
from lightning_da.inputs.tables.typed import Column

DAY = 86_400
NUMBERS = {
    "mass": lambda random, n: random.normal(70, 12, n).round(1),
    "signed": lambda random, n: random.normal(0, 3, n),
    "heavy tail": lambda random, n: random.lognormal(0, 2, n),
    "mostly zero": lambda random, n: random.lognormal(5, 1, n) * (random.random(n) < 0.05),
    "mostly empty": lambda random, n: np.where(random.random(n) < 0.05, random.uniform(1, 9, n), np.nan),
    "count": lambda random, n: random.poisson(1, n),
    "flag": lambda random, n: random.random(n) < 0.04,
    "coded gaps": lambda random, n: np.where(random.random(n) < 0.8, -1, random.uniform(50, 400, n)),
    "constant": lambda random, n: np.full(n, 2015),
}
KINDS = {"colour": "category", "zip": "category", "seen": "date", "review": "text"}


@dataclass
class Typed:
    """A domain whose columns have the kinds of ``KINDS``, or are numbers."""

    table: pd.DataFrame
    windows = None

    def __len__(self):
        return len(self.table)

    def typed_columns(self):
        for name, cells in self.table.items():
            kind = KINDS.get(name, "number")
            numeric = kind in ("number", "date")
            yield Column(
                name, kind, cells.to_numpy(float) if numeric else pa.array(list(cells), "string", from_pandas=True)
            )


def halves(seed=0, rows=1000):
    random, n = np.random.default_rng(seed), 2 * rows
    table = pd.DataFrame({name: draw(random, n).astype(float) for name, draw in NUMBERS.items()})
    table["colour"] = random.choice(np.array(["red", "green", "blue", None]), n, p=[0.5, 0.3, 0.15, 0.05])
    table["zip"] = random.integers(0, rows, n).astype(str)
    table["seen"] = DAY * random.integers(18262, 18628, n)  # the year 2020
    table["review"] = [" ".join(f"w{word}" for word in words) for words in random.zipf(1.3, (n, 8))]
    return table[:rows], table[rows:]


def compare(source, target):
    return shifted_columns([Typed(source)], Typed(target))


@pytest.mark.parametrize("rows", [1, 2, 10, 60, 1000])
def test_two_random_halves_have_no_shifted_column(rows):
    for seed in range(10):
        found = compare(*halves(seed, rows))
        assert (found.entries, found.counts) == ([], {"compared": 13, "shifted": 0})


def test_thousands_of_columns_raise_no_false_alarm_and_hide_no_true_one(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (1400, 3000))
    rows[:] = np.random.default_rng(0).normal(size=rows.shape)
    rows[700:, 41] += 1
    found = shifted_columns([Domain("a", rows[:700])], Domain("b", rows[700:]))
    assert [entry["column"] for entry in found.entries] == ["42"]


def test_a_difference_that_is_real_but_slight_is_left_out():
    source, target = np.random.default_rng(0).normal(size=(2, 20_000, 2))
    (entry,) = shifted_columns([Domain("a", source)], Domain("b", target + np.array([0.15, 1]))).entries
    assert (entry["column"], entry["size"]) == ("2", pytest.approx(2 * norm.cdf(0.5) - 1, abs=0.02))


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize(("factor", "words"), [(0.1, "ten times smaller"), (1000, "a thousand times larger")])
def test_a_column_in_another_unit_is_first_with_its_note(name, factor, words):
    source, target = halves()
    (entry,) = compare(source, target.assign(**{name: target[name] * factor})).entries
    assert (entry["column"], entry["note"]) == (name, f"{words} in the target: another unit?")


@pytest.mark.parametrize(("rows", "width", "share"), [(20, 700, 1), (200, 15, 0.05)])
def test_a_few_values_show_another_unit(rows, width, share):
    source, target = (
        np.random.default_rng(0).uniform(1, 5, (2, rows, width)) * (np.arange(rows) < share * rows)[:, None]
    )
    target[:, 2] /= 10
    (entry,) = shifted_columns([Domain("a", source)], Domain("b", target)).entries
    assert entry == {"column": "3", "size": 1, "note": "ten times smaller in the target: another unit?"}


def blank(cells, share):
    return cells.where(np.arange(len(cells)) >= share * len(cells))


@pytest.mark.parametrize(
    ("name", "change", "note"),
    [
        ("mass", lambda cells: cells * 2.2046, "about 2.2 times larger in the target: another unit?"),
        ("mass", lambda cells: cells + 100, "higher in the target: median 1"),
        ("signed", lambda cells: cells - 4, "lower in the target: median -"),
        ("mass", lambda cells: 70 + (cells - 70) * 3, "more spread out in the target"),
        ("mass", lambda cells: cells * 0 + 5, "constant in the target (5)"),
        ("mass", lambda cells: blank(cells, 0.3).fillna(0), "zero in 30% of the target, against 0% of the source"),
        ("mass", lambda cells: blank(cells, 0.3).fillna(-9999), "exactly -9999 in 30% of the target"),
        ("constant", lambda cells: cells + np.arange(len(cells)) % 3, "constant in the source (2015)"),
        ("mass", lambda cells: blank(cells, 0.4), "empty in 40% of the target, against 0% of the source"),
        *((name, lambda cells: blank(cells, 1), "empty in the target") for name in ("mass", *KINDS)),
        ("review", lambda cells: blank(cells, 0.4), "empty in 40% of the target"),
        ("colour", lambda cells: blank(cells, 0.4).fillna("grey"), '1 new category ("grey"), in 4'),
        ("colour", lambda cells: [f"c{row % 12}" for row in range(len(cells))], "12 new categories, in 100% of"),
        ("colour", lambda cells: blank(cells, 0.5).fillna("blue"), '"blue" is 58% of the target'),
        ("seen", lambda cells: cells + 366 * DAY, "later dates in the target: 2021-01-0"),
        ("seen", lambda cells: cells - 100 * DAY, "earlier dates in the target: 2019-09-2"),
        ("review", lambda cells: cells.str.replace("w", "v"), '100% of the target\'s words are new; more often "v1"'),
        ("review", lambda cells: cells + " 包丁", 'more often "丁", "包"'),
    ],
)
def test_a_change_gets_its_note_and_histograms(name, change, note):
    source, target = halves()
    found = compare(source, target.assign(**{name: change(target[name])}))
    (entry,) = found.entries
    assert entry["column"] == name
    assert note in entry["note"]
    histogram = found.histograms[name]
    bars = len(histogram["labels"]) - (histogram["layout"] == "bins")
    assert len(histogram["source"]) == len(histogram["target"]) == bars > 0


def test_a_size_is_the_share_of_rows_that_changed_whatever_the_kind():
    source, target = halves(rows=4000)
    changes = {
        "review": (0.8, "new"),
        "colour": (0.65, "grey"),
        "seen": (0.5, 0),
        "mass": (0.35, 500),
        "signed": (0.2, np.nan),
    }
    changed = {name: blank(target[name], share).fillna(value) for name, (share, value) in changes.items()}
    entries = compare(source, target.assign(**changed)).entries
    assert [(entry["column"], entry["size"]) for entry in entries] == [
        (name, pytest.approx(share, abs=0.05)) for name, (share, _) in changes.items()
    ]


def test_histograms_hold_each_domains_shares():
    source, target = halves()
    target = target.assign(count=target["count"] * 4 + 1, colour=blank(target["colour"], 0.5))
    histograms = compare(source, target).histograms
    edges = np.array(histograms["count"]["labels"], float)
    for side, table in (("source", source), ("target", target)):
        expected = np.histogram(table["count"].clip(upper=edges[-1]), edges)[0] / len(table)
        assert histograms["count"][side] == pytest.approx(expected)
        shares = table["colour"].fillna("(empty)").value_counts(normalize=True).to_dict()
        assert dict(zip(histograms["colour"]["labels"], histograms["colour"][side], strict=True)) == pytest.approx(
            shares
        )


def test_several_sources_are_pooled():
    source, target = halves()
    low = source["mass"] < 70
    sources = [Typed(source[low]), Typed(source[~low])]
    assert [entry["column"] for entry in shifted_columns(sources[:1], Typed(target)).entries] == ["mass"]
    found = shifted_columns(sources, Typed(target.assign(signed=target["signed"] / 10)))
    assert [entry["column"] for entry in found.entries] == ["signed"]


def test_a_category_that_the_sample_missed_is_not_new():
    source = pd.DataFrame({"zip": [*map(str, range(10_000)), *["common"] * 30_000]})
    (entry,) = compare(source, source[:10_000]).entries
    assert entry["note"].startswith('"common" is 0% of the target')
