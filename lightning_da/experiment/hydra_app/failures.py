"""Hydra's errors as short messages."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError, safe_load

from lightning_da.core.errors import InputError, suggestion
from lightning_da.core.locations import config_dir


class JobFailed(BaseException):
    """Carries an error past Hydra, which would put its own lines above the message."""


def translated(error: Exception) -> Exception:
    """An InputError if ``error`` is about the config or the command line, and else ``error`` itself."""
    message = _message(error)
    return error if message is None else InputError(message).with_traceback(error.__traceback__)


def _message(error: Exception) -> str | None:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, wanted = (error.missing_cfg_file or "").rpartition("/")
        options = [option for option in error.options if not option.startswith("_")]
        return f"There is no {group} called {wanted}.{suggestion(wanted, options)} Choose from {', '.join(options)}."
    if isinstance(error, HydraException | OmegaConfBaseException | YAMLError):
        text = str(error).strip().split("\nConfig search path")[0].strip()
        if unknown := re.match(r"Could not override '([^']+)'\.\s+To append", text):
            nearest = suggestion(unknown[1], option_names()) * (unknown[1] not in option_names())
            return f"There is no option {unknown[1]} with these config groups.{nearest} Add --help to list the options."
        return text or str(error.__cause__).strip()
    if isinstance(error, ValueError) and "Config group override must be" in str(error):
        return "A config group takes the name of an option, as in logger=csv or metric=none. Add --help to list them."
    return None


def option_names() -> set[str]:
    """The groups, and the dotted keys of every option in any of them."""
    names = set()
    for path in config_dir().rglob("*.yaml"):
        text, group = path.read_text(encoding="utf-8"), path.parent.relative_to(config_dir()).as_posix().strip(".")
        is_global = not group or "@package _global_" in text
        names |= {group, *_keys(safe_load(text) or {}, "" if is_global else f"{group}.")}
    return names - {""}


def _keys(config: Mapping[str, Any], prefix: str) -> Iterator[str]:
    for key, value in config.items():
        if key not in ("defaults", "hydra") and not str(key).startswith("_"):
            yield f"{prefix}{key}"
            yield from _keys(value, f"{prefix}{key}.") if isinstance(value, Mapping) else ()
