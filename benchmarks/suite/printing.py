"""Markdown tables, and the requirements that decide the exit status."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from figures import Figures, write_figures


class Check(NamedTuple):
    requirement: str
    measured: float | str
    passed: bool


def at_least(what: str, value: float, least: float) -> Check:
    return Check(f"{what}: at least {least:g}", f"{value:.2f}", value >= least)


def at_most(what: str, value: float, most: float) -> Check:
    return Check(f"{what}: at most {most:g}", f"{value:.2f}", value <= most)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def verdict_table(found: Sequence[Check | Figures], write: bool = False) -> int:
    """Print the checks, and give the exit status. With ``write``, put the figures into the manual."""
    checks = [each for each in found if isinstance(each, Check)]
    for each in found:
        if write and isinstance(each, Figures):
            write_figures(*each)
    rows = [[check.requirement, check.measured, "pass" if check.passed else "FAIL"] for check in checks]
    table("Requirements", ["", "measured", ""], rows)
    return int(not all(check.passed for check in checks))
