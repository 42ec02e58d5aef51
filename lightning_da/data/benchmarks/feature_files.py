"""The benchmarks' feature files, in the layouts in which they are published."""

from pathlib import Path

from lightning_da.core.errors import InputError
from lightning_da.data.domain import Domain
from lightning_da.inputs.contents import Request
from lightning_da.inputs.readers.formats import read_file
from lightning_da.inputs.selection import numbers_of


def read_feature_file(path: Path, name: str) -> Domain:
    try:
        request = Request(labels="optional", samples_in="rows")
        contents = numbers_of(read_file(path, request), request)
    except InputError as error:
        raise InputError(f"{error} If it was downloaded, delete it to download it again.") from None
    return Domain(name, contents.rows, contents.labels, contents.ids)
