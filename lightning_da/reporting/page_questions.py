"""The rows of to_label.csv, as the HTML page shows them."""

import csv
import io
import itertools
from pathlib import Path
from typing import Any

from PIL import Image

from lightning_da.backbones.decoding import decode, read_bytes
from lightning_da.core.errors import InputError
from lightning_da.data.answer_files import IMAGE

_ROWS, _COLUMNS, _LONGEST, _THUMBNAIL = 200, 8, 200, 96


def questions(folder: Path, run: dict[str, Any]) -> dict[str, Any] | None:
    """The ``columns``, and the ``cells`` and any ``thumbnail`` of the ``rows`` that have no answer yet."""
    try:
        with (folder / run["to_label"]).open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            rows = list(itertools.islice((row for row in reader if not row["label"]), _ROWS))
            names = [name for name in reader.fieldnames or [] if name not in ("label", IMAGE)]
    except (OSError, KeyError, ValueError, csv.Error):
        return None
    shown = [
        {"cells": [(row[name] or "")[:_LONGEST] for name in names[:_COLUMNS]], "thumbnail": _thumbnail(row.get(IMAGE))}
        for row in rows
    ]
    return {"columns": names[:_COLUMNS], "more": len(names[_COLUMNS:]), "rows": shown}


def _thumbnail(path: str | None) -> bytes | None:
    if not path:
        return None
    try:
        pixels = decode(read_bytes(Path(path)), Path(path), _THUMBNAIL, crop=True)
    except (InputError, OSError):
        return None
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    return content.getvalue()
