"""The rows of to_label.csv, as the HTML page shows them."""

import io
from pathlib import Path
from typing import Any

from PIL import Image

from lightning_da.backbones.decoding import decode, read_bytes
from lightning_da.core.errors import InputError
from lightning_da.data.answer_files import IMAGE
from lightning_da.evaluation.result import Result, unanswered

_ROWS, _COLUMNS, _LONGEST, _THUMBNAIL = 200, 8, 200, 96


def questions(result: Result) -> dict[str, Any] | None:
    """The ``columns``, and the ``cells`` and any ``thumbnail`` of the ``rows`` that have no answer yet."""
    try:
        columns = result.contents.questions
    except InputError:
        return None
    names, images = [name for name in columns if name not in ("label", IMAGE)], columns.get(IMAGE)
    shown = [
        {
            "cells": [str(columns[name][line])[:_LONGEST] for name in names[:_COLUMNS]],
            "thumbnail": None if images is None else _thumbnail(images[line]),
        }
        for line in unanswered(columns)[:_ROWS]
    ]
    return {"columns": names[:_COLUMNS], "more": len(names[_COLUMNS:]), "rows": shown}


def _thumbnail(path: str) -> bytes | None:
    try:
        pixels = decode(read_bytes(Path(path)), Path(path), _THUMBNAIL, crop=True)
    except (InputError, OSError):
        return None
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    return content.getvalue()
