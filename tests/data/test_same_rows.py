"""A table gives the same rows in memory, in every format, and in pieces."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from torch.utils.data import TensorDataset

from lightning_da import Domain, Files, InputError, NearestNeighbourModule, PairedDataModule, predict_file
from lightning_da.inputs.readers import splitting
from lightning_da.inputs.tables import grid
from tests.inputs.mixed import mixed_table


def random_table(seed, size=60):
    rng = np.random.default_rng(seed)
    table = mixed_table(size, seed).assign(
        count=rng.integers(-5000, 5000, size),
        tiny=rng.normal(size=size).round(6) / 1000,
        code=rng.choice(["A;1", 'say "no"', "x,y", "Ünï", "AA", "Aa"], size),
        took=pd.to_timedelta(rng.integers(0, 5000, size), "min"),
    )
    features = rng.permutation(table.columns.drop("label"))[: rng.integers(3, 10)]
    return table[[*features, "label"]]


def as_text(table):
    return table.astype({name: "string" for name in ("took", "seen") if name in table})


def write_arff(table, path):
    table = as_text(table)
    kinds = {name: "numeric" if table[name].dtype.kind in "if" else "string" for name in table}
    header = "".join(f"@attribute '{name}' {kind}\n" for name, kind in kinds.items())
    cells = table.map(lambda cell: "?" if pd.isna(cell) else f"'{cell}'")
    with open(path, "w", encoding="utf-8") as file:
        file.write(f"@relation r\n{header}@data\n" + "\n".join(map(",".join, cells.to_numpy())))


def write_stream(table, path):
    with pa.ipc.new_stream(path, (stored := pa.Table.from_pandas(table)).schema) as writer:
        writer.write_table(stored)


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "csv.gz": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-16"),
    "tsv": lambda table, path: table.to_csv(path, sep="\t", lineterminator="\r\n", na_rep="NA"),
    "xlsx": lambda table, path: as_text(table).to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: table.to_feather(path),
    "arrows": write_stream,
    "jsonl": lambda table, path: table.to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=15
    ),
    "arff": write_arff,
}


def assert_same(data, expected):
    assert (data.schema.columns, data.schema.classes) == (expected.schema.columns, expected.schema.classes)
    assert data.source_labels[0].equal(expected.source_labels[0])
    for own, other in ((data.sources[0], expected.sources[0]), (data.target, expected.target)):
        torch.testing.assert_close(own.all(), other.all())


@pytest.mark.parametrize("seed", range(5))
def test_every_format_gives_what_the_table_in_memory_does(seed):
    source, target = random_table(seed), random_table(seed).sample(40, random_state=0, ignore_index=True)
    expected = Files(source, target).datamodule()
    for suffix, write in WRITERS.items():
        write(source, f"lab.{suffix}")
        write(target, f"field.{suffix}")
        assert_same(Files(f"lab.{suffix}", f"field.{suffix}").datamodule(), expected)
    for convert in (
        pl.from_pandas,
        lambda table: pl.from_pandas(table).lazy(),
        pa.Table.from_pandas,
        lambda table: table.to_dict("records"),
    ):
        assert_same(Files(convert(source), convert(target)).datamodule(), expected)
    rows = pl.from_pandas(source)
    assert_same(
        PairedDataModule(rows.drop("label"), rows["label"], pl.from_pandas(target), preprocess="auto"), expected
    )


def test_arrays_and_sparse_matrices_give_what_their_files_do():
    rows, labels = sparse.random(50, 8, 0.2, "csr", random_state=0), np.arange(50) % 3
    np.savez("lab.npz", X=rows.toarray(), y=labels)
    expected = Files("lab.npz", "lab.npz").datamodule()
    for given in (
        rows,
        rows.todok(),
        rows.toarray(),
        rows.toarray().tolist(),
        rows.toarray().reshape(50, 2, 4),
        torch.tensor(rows.toarray()),
    ):
        assert_same(Files(given, given, labels).datamodule(), expected)
    assert_same(Files(rows, "lab.npz", source_labels=labels.tolist()).datamodule(), expected)
    with pytest.raises(InputError, match="source is an array, so it has no label column"):
        Files(rows, rows).tasks()


def test_a_model_predicts_records_dicts_polars_and_paths():
    table = mixed_table(80)
    model = NearestNeighbourModule().fit(Files(table, table[:9]).datamodule())
    new = mixed_table(12, seed=1).drop(columns="label")
    new.to_csv("new.csv", index=False)
    expected = model.transform(new)
    for rows in (new.to_dict("records"), new.to_dict("list"), pl.from_pandas(new), "new.csv"):
        np.testing.assert_allclose(model.transform(rows), expected, atol=1e-6)
    for row, record in enumerate(new.astype(object).where(new.notna(), None).to_dict("records")):
        np.testing.assert_allclose(model.transform(record), expected[[row]], atol=1e-6)


def test_an_array_of_windows_is_served_as_a_dataset_of_them_is():
    windows, labels = torch.randn(20, 6, 30), torch.arange(20) % 2
    batches = [
        next(iter(PairedDataModule(rows, labels, rows, batch_size=8).train_dataloader()))
        for rows in (TensorDataset(windows), windows, windows.numpy())
    ]
    assert batches[0].source.shape == (8, 6, 30)
    assert all(batch.source.equal(batches[0].source) and batch.target.equal(batches[0].target) for batch in batches)
    windows[3, 0, 0] = np.nan
    with pytest.raises(InputError, match="source, row 4: a value is missing"):
        PairedDataModule(windows, labels, windows)


@pytest.mark.parametrize("labels", [[True, False], ["1", "2"], [1, 2], ["a", "b"]])
def test_a_programs_classes_come_back_in_their_own_type(labels):
    rows = pd.DataFrame({"x": np.arange(6) / 2})
    for files in (Files(rows.assign(label=labels * 3), rows), Files(rows, rows, labels * 3)):
        assert repr(files.datamodule().schema.classes) == repr(sorted(labels))


def test_labels_that_are_partly_numbers_and_partly_their_text_are_the_numbers():
    assert Domain("lab", np.eye(4), pd.Series([0, "1", "0", 1.0])).labels.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("seed", range(8))
def test_a_file_in_pieces_gives_what_the_whole_does(monkeypatch, seed):
    """Each piece alone would read its dates and its amounts either way, except one at a random place."""
    rng, size = np.random.default_rng(seed), 1500

    def table(size, telling):
        days = np.where(telling, rng.integers(13, 29, size), rng.integers(1, 13, size))
        seen = pd.to_datetime({"year": 2021, "month": rng.integers(1, 13, size), "day": days})
        amounts = rng.integers(1000, 9000, size) + np.where(telling, 0.25, 0)
        return pd.DataFrame({"seen": seen, "amount": amounts, "site": rng.choice(["é", "b", "B", "new"], size)})

    def write(rows, path, day_first, comma):
        amounts = rows["amount"].map(lambda value: f"{value:,.2f}".removesuffix(".00"))
        rows = rows.assign(amount=amounts.str.translate(str.maketrans(",.", ".,")) if comma else amounts)
        dates = "%d/%m/%Y" if day_first else "%m/%d/%Y"
        rows.to_csv(path, index=False, sep=",;\t"[seed % 3], date_format=dates, encoding="cp1252")

    source, new = table(200, np.arange(200) % 2 == 0), table(size, np.arange(size) == rng.integers(size))
    write(source.assign(label=source["seen"].dt.month), "lab.csv", day_first=True, comma=False)
    write(new, "new.csv", day_first=seed % 4 == 0, comma=seed % 2)
    model = NearestNeighbourModule().fit(Files("lab.csv", "lab.csv", encoding="cp1252", decimal="point").datamodule())
    whole = predict_file(model, "new.csv")
    monkeypatch.setattr(splitting, "_BLOCK_CHARACTERS", 4000)
    monkeypatch.setattr(grid, "_PIECE_CELLS", 300)
    pieces = predict_file(model, "new.csv")
    assert any("First seen" in note for note in pieces.attrs["notes"]) or not whole.attrs["notes"]
    assert pieces["id"].tolist() == list(range(size))
    assert pieces["prediction"].tolist() == whole["prediction"].tolist() == model.predict(new).labels.tolist()
