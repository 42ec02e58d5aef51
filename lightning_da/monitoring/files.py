"""The files of a log or of its labels."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from lightning_da.core.errors import InputError
from lightning_da.inputs.media.reading import medium_of
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.monitoring.store import Entry

File = Path | InMemory


def files_of(given: Any, name: str, columns: Sequence[str | None]) -> list[File]:
    """A path, a pattern, a folder of tables, a DataFrame or an array; or a list of those.

    Args:
        columns: Those that a DataFrame may have as its index instead.
    """
    files: list[File] = []
    for number, each in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        if not isinstance(each, str | os.PathLike):
            if isinstance(each, pd.DataFrame) and (levels := {*columns} & {*each.index.names} - {None, *each.columns}):
                each = each.reset_index(list(levels))
            files.append(InMemory(f"{name} {number}" if isinstance(given, list | tuple) else name, each))
        elif (path := Path(each).expanduser()).is_dir() and medium_of(path, "none") is None:
            files += _in_order([own for own in path.iterdir() if own.is_file() and own.name[0] not in "._~"], path)
        elif not path.exists() and glob.has_magic(str(path)):
            files += _in_order(list(map(Path, glob.glob(str(path)))), path)
        else:
            check_exists(path)
            files.append(path)
    return list({file.resolve() if isinstance(file, Path) else file: file for file in files}.values())


def _in_order(paths: list[Path], place: Path) -> list[Path]:
    """With batch2 before batch10."""
    if not paths:
        raise InputError(f"There are no files in {place}. Check the path; it is relative to {Path.cwd()}.")
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def file_periods(files: list[File], entries: dict[str, Entry]) -> list[tuple[str, str]]:
    """For each file, its period and its name with its folder's. That names the period too if the stem is taken."""
    taken, found = {name: entry.get("file") for name, entry in entries.items()}, list[tuple[str, str]]()
    for file in files:
        place = file.name if isinstance(file, InMemory) else f"{file.absolute().parent.name}/{file.name}"
        name = Path(file.name).stem if isinstance(file, Path) else file.name
        name = name if taken.setdefault(name, place) == place else place
        found.append((name if name not in dict(found) else str(file), place))
    return found
