from pathlib import Path

import pandas as pd

from lightning_da import config_dir
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.formats import read_file
from lightning_da.inputs.selection import numbers_of

PRESETS = sorted(
    path.stem for path in (config_dir() / "model").glob("*.yaml") if path.stem[0] != "_" and path.stem != "finetune"
)


def read(path, **options):
    request = Request(**options)
    return numbers_of(read_file(Path(path), request), request)


def read_text(text, name="t.csv", saved_as="utf-8", **options):
    Path(name).write_bytes(text.encode(saved_as))
    return read(name, **options)


def read_output(path):
    return pd.read_csv(path, dtype={"id": str}, keep_default_na=False)
