"""The adapted features, as a file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lightning_da.core.atomic import atomic_path
from lightning_da.core.csv_files import write_csv
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.later_files import NewRows
from lightning_da.inputs.row_domains import DomainChoice
from lightning_da.methods.auto.auto import Auto
from lightning_da.methods.base import Method

FEATURE_FORMATS = (".csv", ".npy", ".npz")


def write_features(path: Path, model: Method, new: NewRows, domain: DomainChoice) -> None:
    """In any of ``FEATURE_FORMATS``. A .npy file has no place for the ids."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        names, rows = _table(model, new, domain)
        write_csv(path, ["id", *names], ((name, *row) for name, row in zip(new.ids.tolist(), rows, strict=True)))
        return
    with atomic_path(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, model.transform(new.rows, domain))
        else:
            np.savez(file, X=model.transform(new.rows, domain), ids=np.array(new.ids.tolist()))


def _table(model: Method, new: NewRows, domain: DomainChoice) -> tuple[list[str], Iterable[Iterable[object]]]:
    """Where ``auto`` only corrects columns, the user's own in their own units. Features that mix them are numbered."""
    names = None if "id" in (model.schema.columns or ()) else model.feature_columns()
    if names is None or not isinstance(model, Auto) or new.windows is not None:
        features = model.transform(new.rows, domain)
        return names or [f"feature_{index}" for index in range(features.shape[1])], features
    numbers = model.correct(new.rows, domain)
    columns = {name: ["" if np.isnan(cell) else cell for cell in own.to_numpy()] for name, own in numbers.items()}
    if model.pipeline.encoding is not None and (table := new.table) is not None:
        index = ColumnIndex(table.names, table.place)
        found = {name: at for name in model.pipeline.encoding.readings if (at := index.find(name)) is not None}
        columns = {name: columns.get(name) or table.text(at).to_pylist() for name, at in found.items()} | columns
    return list(columns), zip(*columns.values(), strict=True)
