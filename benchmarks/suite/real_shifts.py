"""Naturally shifted files. Their folder's index.json gives each set a ``group`` and its ``pairs`` of files."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from suite.tasks import FilePair

FOLDERS = ("shifts", "wider")
"""Under LIGHTNING_DA_DATA."""


def sets(group: str, folder: str | None = None) -> dict[str, Callable[[], list[FilePair]]]:
    """Each set's tasks, by its name. ``group`` is tables, signals, text or regression; by default from all folders."""
    roots = [Path(os.environ["LIGHTNING_DA_DATA"]) / name for name in ([folder] if folder else FOLDERS)]
    return {
        name: partial(_pairs, root, entry["pairs"])
        for root in roots
        for name, entry in json.loads((root / "index.json").read_text()).items()
        if entry["group"] == group
    }


def _pairs(folder: Path, pairs: list[list[str]]) -> list[FilePair]:
    return [FilePair(folder / source, folder / target) for source, target in pairs]
