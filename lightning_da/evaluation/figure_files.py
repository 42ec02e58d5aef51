"""Saving figures, whose labels may hold any text."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from lightning_da.core.atomic import atomic_path
from lightning_da.core.errors import check_choice


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    check_choice("A figure's file ending", path.suffix.lower(), (".png", ".pdf", ".svg"))
    with atomic_path(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=100)
