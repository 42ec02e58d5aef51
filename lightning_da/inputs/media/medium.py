"""The kinds of file that are each one row."""

import os
from typing import NamedTuple

from lightning_da.backbones import decoding
from lightning_da.backbones.sound import spec


class Medium(NamedTuple):
    noun: str
    suffixes: frozenset[str]
    unreadable: frozenset[str]
    """Formats that cannot be decoded. They are refused, because ignoring them would drop rows silently."""
    usual_formats: str

    def includes(self, name: str) -> bool:
        suffix = os.path.splitext(name)[1].lower()
        return suffix in self.suffixes or suffix in self.unreadable


IMAGES = Medium(
    "image",
    decoding.SUFFIXES,
    frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".dcm"}),
    "JPEG or PNG",
)
SOUNDS = Medium("sound", spec.SUFFIXES, frozenset({".m4a", ".aac", ".wma", ".amr"}), "WAV or FLAC")
