"""Any input of a series backbone: a file, a folder of them, an array or a DataFrame."""

from pathlib import Path

from torch import Tensor

from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.readers.numpy_files import map_array, open_npz
from lightning_da.inputs.series.arrays import from_array, from_series_variables
from lightning_da.inputs.series.series import Series
from lightning_da.inputs.series.windowing import Windowing
from lightning_da.inputs.tables.memory import as_numpy


def read_series(given: Path | InMemory, request: Request, windowing: Windowing, domain: str | None = None) -> Series:
    """One file, array or DataFrame. ``domain`` names the column or variable that tells the domains apart."""
    if isinstance(given, InMemory):
        data = as_numpy(given.data) if isinstance(given.data, Tensor) else given.data
        return from_array(given.name, data, request, windowing)
    check_exists(given)
    suffix = given.suffix.lower()
    if suffix == ".npy":
        return from_array(given, map_array(given), request, windowing)
    from lightning_da.inputs.readers.matlab import open_matlab

    with (open_npz if suffix == ".npz" else open_matlab)(given) as variables:
        return from_series_variables(given, variables, request, suffix == ".mat", windowing, domain)
