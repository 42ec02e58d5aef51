"""Labels in a file of their own, several instruments in one file, and data whose scores would mislead."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.io import savemat

from lightning_da import AutoModule, Files, InputError, NearestNeighbourModule, PairedDataModule, predict_file

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(60, 2)).round(3), columns=["a", "b"]).assign(
    id=np.arange(60) + 501, label=RNG.choice(["yes", "no, never"], 60)
)
SHUFFLED = TABLE[["id", "label"]].sample(frac=1, random_state=0)


@pytest.fixture(autouse=True)
def _tables():
    TABLE.assign(a=-TABLE["a"]).to_csv("lab.csv", index=False)
    TABLE.drop(columns="label").to_csv("field.csv", index=False)


WRITERS = {
    "truth.csv": lambda name: SHUFFLED.to_csv(name, index=False),
    "reversed.csv": lambda name: SHUFFLED.iloc[:, ::-1].to_csv(name, index=False, sep=";"),
    "no header.txt": lambda name: SHUFFLED.to_csv(name, index=False, header=False, sep="\t"),
    "other names.csv": lambda name: SHUFFLED.to_csv(name, index=False, header=["case", "outcome"]),
    "more rows.csv": lambda name: (
        pd.concat([SHUFFLED, SHUFFLED.assign(id=SHUFFLED["id"] + 100)]).assign(by="me").to_csv(name, index=False)
    ),
    "truth.xlsx": lambda name: SHUFFLED.to_excel(name, index=False),
    "truth.parquet": lambda name: SHUFFLED.to_parquet(name, index=False),
    "one column.txt": lambda name: Path(name).write_text("\n".join(TABLE["label"])),
}


@pytest.mark.parametrize("name", WRITERS)
def test_labels_are_joined_by_id(name):
    WRITERS[name](name)
    assert Files("lab.csv", "field.csv", target_labels=name).domain("field").labels.tolist() == TABLE["label"].tolist()
    assert Files("field.csv", "lab.csv", source_labels=name).domain("field").labels.tolist() == TABLE["label"].tolist()


@pytest.mark.parametrize("key", ["id", "case"])
def test_labels_are_joined_by_a_column_that_only_the_target_has(key):
    SHUFFLED.rename(columns={"id": key}).to_csv("truth.csv", index=False)
    files = Files(TABLE.drop(columns="id"), TABLE.rename(columns={"id": key}), target_labels="truth.csv")
    assert files.domain("target").labels.tolist() == TABLE["label"].tolist()


def test_rows_without_ids_take_labels_by_their_position_from_0_and_values_may_have_commas():
    np.save("rows.npy", TABLE[["a", "b"]])
    TABLE["label"].sample(frac=1, random_state=0).to_csv("truth.csv")
    assert (
        Files("rows.npy", "rows.npy", source_labels="truth.csv").domain("source").labels.tolist()
        == TABLE["label"].tolist()
    )
    Path("values.txt").write_text("\n".join(f"{row},5" for row in range(60)))
    assert Files("rows.npy", "rows.npy", source_labels="values.txt").domain("source").labels[:2].tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("truth", "rows", "message"),
    [
        (SHUFFLED[SHUFFLED["id"] != 503], TABLE, 'no label for the ids "503"'),
        (pd.concat([SHUFFLED, SHUFFLED[:1]]), TABLE, "row 62.* occurs twice"),
        (SHUFFLED, TABLE.drop(columns="id"), "gives its labels by id, and .* has no ids"),
    ],
)
def test_labels_that_cannot_be_joined_stop_a_source_and_leave_a_target_unscored(truth, rows, message):
    truth.to_csv("truth.csv", index=False)
    rows = rows.drop(columns="label")
    with pytest.raises(InputError, match=message):
        Files(rows, rows, source_labels="truth.csv").tasks()
    files = Files("lab.csv", rows, target_labels="truth.csv")
    assert files.domain("target").labels is None
    assert pd.Series(files.notes()).str.contains(f"not scored.*{message}").any()


def test_two_instruments_and_one_of_several_properties_in_one_file():
    lab, line, contents = RNG.random((30, 40)), RNG.random((30, 40)), RNG.random((30, 3))
    savemat("both.mat", {"lab": {"data": lab}, "line": {"data": line}, "contents": {"data": contents}})
    for target in ("both.mat", None):
        data = Files("both.mat", target, "contents.data:2", variable=["lab.data", "line.data"]).datamodule()
        for domain, rows in ((data.source_domains[0], lab), (data.target_domain, line)):
            np.testing.assert_array_equal(domain.rows, rows)
            np.testing.assert_array_equal(domain.labels, contents[:, 1])
    for options, message in (
        ({"variable": "lab.data", "label": "contents.data"}, "data.label=contents.data:1"),
        ({"variable": "lab.data", "label": "contents.data:4"}, "Choose one from 1 to 3"),
        ({}, r"data.variable=\[SOURCE,TARGET\]"),
    ):
        with pytest.raises(InputError, match=message):
            Files("both.mat", "both.mat", **options).tasks()


def test_several_labels_in_an_svmlight_row_are_refused():
    Path("lab.svm").write_text("3 1:1 2:2\n1,2 1:0.5 2:1\n2,13 1:1 2:3\n")
    with pytest.raises(InputError, match='row 2 has several labels, "1,2"'):
        Files("lab.svm", "lab.svm").tasks()


@pytest.mark.parametrize("second", [1e7 / np.arange(1000, 1200, 10), np.arange(20) + 1])
@pytest.mark.parametrize("word", ["Wavenumber", ""])
def test_a_second_header_is_no_sample(second, word):
    spectra = pd.DataFrame(np.vstack([second, RNG.random((30, 20))]).round(3), columns=range(1000, 1200, 10))
    spectra.insert(0, "label", [word, *RNG.choice(["pure", "mixed"], 30)])
    spectra.to_csv("lab.csv", index=False, sep=";")
    with pytest.raises(InputError, match=r"row 2, with the numbers .* is a second header"):
        Files("lab.csv", "lab.csv").tasks()


def test_an_arrow_stream_is_read_unless_it_is_cut_off():
    stored = pa.Table.from_pandas(TABLE)
    with pa.ipc.new_stream("lab.arrow", stored.schema) as writer:
        writer.write_table(stored, 20)
    np.testing.assert_array_equal(Files("lab.arrow", "field.csv").domain("lab").rows, TABLE[["a", "b"]])
    Path("cut.arrow").write_bytes(Path("lab.arrow").read_bytes()[:-8])
    with pytest.raises(InputError, match="cut off"):
        Files("cut.arrow", "field.csv").tasks()


def test_a_target_that_is_in_the_source_gets_a_warning():
    shops = TABLE.assign(shop=[f"shop {row % 40}" for row in range(60)])
    other = shops.assign(a=shops["a"] + 0.5)
    coarse = shops[["a", "b", "label"]].round()

    def shares(sources, target):
        return [each.split()[1] for each in Files(sources, target).warnings() if "in the source too" in each]

    assert shares([other, shops], shops[::-1]) == ["100%"]
    assert shares(shops, pd.concat([shops[:30], other[30:]])) == ["50%"]
    assert shares(other, shops) == shares(shops, shops.drop(columns="label")) == shares(coarse[:40], coarse[40:]) == []


@pytest.mark.parametrize(
    "scale", [lambda y: 2.3 * y, lambda y: -np.exp(y), lambda y: y.round(1).mask(y.index % 2 == 0)]
)
def test_a_copy_of_a_regressions_label_gets_a_warning(scale):
    table = TABLE.assign(label=TABLE["a"] + 0.5 * TABLE["b"])
    assert Files(table, TABLE[["a", "b"]]).warnings() == []
    table = table.assign(final=scale(table["label"]))
    assert Files(table, table.drop(columns="label")).warnings()[0].startswith('"final" alone gives away')


def test_a_sentinel_among_a_regressions_labels_is_refused_and_a_slip_is_named():
    def files(value, **options):
        TABLE.assign(label=(100 + 10 * TABLE["a"] + 10 * TABLE["b"]).mask(TABLE.index % 30 == 4, value)).to_csv(
            "lab.csv", index=False
        )
        return Files("lab.csv", "field.csv", **options)

    with pytest.raises(InputError, match=r'lab.csv, row 6, column "label": the label -9999 is far .* 1 more'):
        files(-9999).tasks()
    assert files(-9999, wild="keep").domain("lab").labels[4] == -9999
    assert files(10234.5).warnings()[0].startswith('lab.csv, row 6, column "label": the label 10234.5 is far')
    assert Files(TABLE.assign(label=np.exp(3 * RNG.normal(size=60))), "field.csv").warnings() == []


def test_later_rows_are_predicted_as_their_own_domains():
    batches = pd.concat([TABLE.assign(a=TABLE["a"] + 9 * number, batch=f"b{number}") for number in range(3)])
    batches = batches.drop(columns="id").sample(frac=1, random_state=0)
    batches.to_csv("all.csv", index=False)
    data = Files("all.csv", domain="batch", target_domain="b2", preprocess="zscore").datamodule()
    model = NearestNeighbourModule().fit(data)
    predicted = predict_file(model, "all.csv", features="features.npy")
    assert predicted["prediction"].tolist() == batches["label"].tolist()
    assert not any("moved away" in note for note in predicted.attrs["notes"])
    own = data.sources[data.schema.domain_index("b1")].all()
    np.testing.assert_allclose(np.load("features.npy")[batches["batch"] == "b1"], own, atol=1e-5)
    assert predict_file(model, "all.csv", domain="target")["prediction"].tolist() != batches["label"].tolist()


def test_later_dates_are_no_drift():
    rows = TABLE[["a", "b"]].assign(day=pd.date_range("2021-01-01", periods=60))
    model = AutoModule(adapt=False).fit(PairedDataModule(rows, TABLE["label"], rows))
    for shift, is_moved in ((0, False), (3, True)):
        rows.assign(a=rows["a"] + shift, day=rows["day"] + pd.Timedelta(days=200)).to_csv("new.csv", index=False)
        notes = " ".join(predict_file(model, "new.csv").attrs["notes"])
        assert ("moved away" in notes, '"day"' in notes) == (is_moved, False)
