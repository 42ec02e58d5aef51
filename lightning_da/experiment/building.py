"""From config nodes to objects, with errors that name the option."""

import difflib
import inspect
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from lightning_da.errors import InputError


def build(config: dict[str, Any], key: str) -> Any:
    """Instantiate ``config[key]``."""
    node = config[key]
    try:
        target = get_object(node["_target_"])
    except ImportError as error:
        raise InputError(
            f"{key}._target_ is {node['_target_']}, which cannot be imported ({error.__cause__ or error}). "
            "Correct it, or put its folder on PYTHONPATH."
        ) from None
    known = inspect.signature(target).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        for name in node:
            if name not in known and not name.startswith("_"):
                options = difflib.get_close_matches(name, known, n=1) or known
                raise InputError(f"There is no option {key}.{name}. Try {', '.join(options) or 'leaving it out'}.")
    try:
        return instantiate(_escaped(node), _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        raise (InputError(f"In the {key} config: {cause}") if isinstance(cause, InputError) else cause) from None


def _escaped(value: Any) -> Any:
    """The config is resolved already, so a ``${`` that is left is part of a name."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
