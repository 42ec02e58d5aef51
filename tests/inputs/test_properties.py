"""Seeded random tables: any way of writing one reads back the same, and damage never gives another result."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lightning_da import Files, InputError

WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "european.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "windows.tsv": lambda table, path: table.to_csv(
        path, index=False, sep="\t", encoding="utf-16", lineterminator="\r\n"
    ),
    "t.csv.gz": lambda table, path: table.to_csv(path, index=False),
    "t.csv.zip": lambda table, path: table.to_csv(path, index=False),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.feather": pd.DataFrame.to_feather,
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
}


def random_table(seed):
    random = np.random.default_rng(seed)
    size = random.integers(25, 60)
    kinds = [
        lambda: (random.normal(size=size) * 10.0 ** random.integers(3)).round(2),
        lambda: random.integers(5, size=size),
        lambda: random.choice(["oak", "élm, old", 'the "ash"', "a;b"], size),
        lambda: np.datetime_as_string(np.datetime64("2020-01-01") + random.integers(900, size=size)),
    ]
    table = pd.DataFrame(
        {f"column {index}": kinds[kind]() for index, kind in enumerate([0, *random.integers(4, size=4)])}
    )
    return table.mask(random.random(table.shape) < 0.08).assign(label=random.choice(["x", "y"], size))


def read(path):
    data = Files("source.csv", path).datamodule()
    return data.target.all().numpy().round(5).tolist(), data.target_domain.labels.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_table_reads_the_same_however_it_is_written(seed):
    (table := random_table(seed)).to_csv("source.csv", index=False)
    for name, write in WRITERS.items():
        write(table.sample(frac=1, axis=1, random_state=seed), name)
        assert read(name) == read("t.csv"), name


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.zip", "t.xlsx"])
def test_a_flipped_bit_in_a_file_with_checksums_gives_a_clear_error_or_the_same_rows(name):
    (table := random_table(0)).to_csv("source.csv", index=False)
    WRITERS[name](table, name)
    expected, content, same = read(name), Path(name).read_bytes(), 0
    for place in np.random.default_rng(0).integers(8 * len(content), size=30):
        damaged = bytearray(content)
        damaged[place // 8] ^= 1 << place % 8
        Path(name).write_bytes(damaged)
        with suppress(InputError):
            assert read(name) == expected
            same += 1
    assert same < 30
