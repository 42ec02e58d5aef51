"""The rows of to_label.csv, as the HTML page shows them."""

import io
from pathlib import Path
from typing import Any

import soundfile
from PIL import Image

from lightning_da.backbones.decoding import decode, read_bytes
from lightning_da.backbones.sound import decoding as sound_decoding
from lightning_da.core.errors import InputError
from lightning_da.data.answer_files import IMAGE, SOUND
from lightning_da.evaluation.result import Result, unanswered
from lightning_da.inputs.media.medium import SOUNDS

_ROWS, _COLUMNS, _LONGEST, _THUMBNAIL = 200, 8, 200, 96
_CLIP_SECONDS, _CLIP_RATE = 5, 16_000


def questions(result: Result) -> dict[str, Any] | None:
    """The ``columns``, and the ``cells`` and any ``thumbnail`` or ``clip`` of the ``rows`` that have no answer yet."""
    try:
        columns = result.contents.questions
    except InputError:
        return None
    images, sounds = columns.get(IMAGE), columns.get(SOUND)
    if sounds and not (isinstance(sounds[0], str) and SOUNDS.includes(sounds[0]) and len(columns) <= 4):
        sounds = None  # a table's own column of that name
    names = [name for name in columns if name not in ("label", IMAGE, sounds and SOUND)]
    shown = [
        {
            "cells": [str(columns[name][line])[:_LONGEST] for name in names[:_COLUMNS]],
            "thumbnail": None if images is None else _thumbnail(images[line]),
            "clip": None if sounds is None else _clip(sounds[line]),
        }
        for line in unanswered(columns)[:_ROWS]
    ]
    return {"columns": names[:_COLUMNS], "more": len(names[_COLUMNS:]), "rows": shown}


def _clip(path: str) -> bytes | None:
    """The start of a sound, as FLAC."""
    try:
        samples = sound_decoding.decode(read_bytes(Path(path)), Path(path), _CLIP_RATE)
    except InputError:
        return None
    content = io.BytesIO()
    soundfile.write(content, samples[: _CLIP_SECONDS * _CLIP_RATE].clip(-1, 1), _CLIP_RATE, format="FLAC")
    return content.getvalue()


def _thumbnail(path: str) -> bytes | None:
    try:
        pixels = decode(read_bytes(Path(path)), Path(path), _THUMBNAIL, crop=True)
    except (InputError, OSError):
        return None
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=80)
    return content.getvalue()
