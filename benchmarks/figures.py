"""Writes a benchmark's figures into the manual, so that none is copied by hand.

A page marks the place of a table with ``<!-- measured: NAME -->`` and ``<!-- end -->``.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parent.parent


class Figures(NamedTuple):
    """What a benchmark has for one marked place: a table, sentences, or both."""

    name: str
    text: str


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Floats get one decimal place; format a cell yourself for more."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    cells = ([f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def write_figures(name: str, text: str, root: Path = REPOSITORY) -> None:
    """Put ``text`` in the one place of the README or the manual that is marked with ``name``."""
    place = re.compile(rf"(<!-- measured: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    pages = [root / "README.md", *(root / "docs").rglob("*.md")]
    found = [page for page in pages for _ in place.finditer(page.read_text(encoding="utf-8"))]
    if len(found) != 1:
        raise ValueError(f'The manual must mark one place for the figures "{name}"; it marks {len(found)}.')
    written = place.sub(lambda match: f"{match[1]}\n{text.strip()}\n\n{match[2]}", found[0].read_text(encoding="utf-8"))
    found[0].write_text(written, encoding="utf-8")
