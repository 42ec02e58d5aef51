"""The name=value arguments of the commands that do without Hydra."""

from collections.abc import Sequence
from typing import Any

from lightning_da.core.errors import InputError, check_choice


def parse_options(arguments: Sequence[str], names: Sequence[str], flags: Sequence[str]) -> dict[str, Any]:
    """Each value as text, but for those of ``flags``."""
    options: dict[str, Any] = {}
    for argument in arguments:
        key, _, value = argument.partition("=")
        if not value:
            raise InputError(f"Write each option as name=value, and quote a path with spaces; got {argument!r}.")
        check_choice("An option's name", key, names)
        if len(value) > 1 and value[0] == value[-1] in "'\"":  # quoted as for Hydra
            value = value[1:-1]
        options[key] = {"true": True, "false": False}.get(value.lower(), value) if key in flags else value
    return options
