"""From config nodes to objects, with errors that name the option."""

from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from lightning_da.core.errors import InputError, check_options
from lightning_da.experiment.hydra_app.failures import translated


def build(config: dict[str, Any], key: str, **given: Any) -> Any:
    """Instantiate ``config[key]``. ``given`` replaces its options, and may hold any objects."""
    node = config[key]
    try:
        target = get_object(node["_target_"])
    except ImportError as error:
        raise InputError(
            f"{key}._target_ is {node['_target_']}, which cannot be imported ({error.__cause__ or error}). "
            "Correct it, or put its folder on PYTHONPATH."
        ) from None
    check_options(key, target, [name for name in node if not name.startswith("_")])
    try:
        made = instantiate(_escaped(node), _convert_="all", _partial_=bool(given))
        return made(**given) if given else made
    except InstantiationException as error:
        cause = error.__cause__ or error
        if isinstance(cause, InputError):
            raise InputError(f"In the {key} config: {cause}") from None
        raise (translated(cause) if isinstance(cause, Exception) else cause) from None


def named_encoder(given: str) -> Any:
    """What a command's ``encoder=`` names: a class or function to import, or a YAML file with a ``_target_``."""
    if not given.lower().endswith((".yaml", ".yml")):
        try:
            return get_object(given.replace(":", "."))
        except (ImportError, ValueError) as error:
            raise InputError(
                f"encoder is {given}, which cannot be imported ({error.__cause__ or error}). "
                "Write it as my_module.MyEncoder, and put its folder on PYTHONPATH."
            ) from None
    try:
        node = OmegaConf.to_container(OmegaConf.load(Path(given).expanduser()), resolve=True)
    except (OSError, YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"The encoder's file {given} cannot be read ({error}). Correct it or its path.") from None
    if not isinstance(node, dict) or "_target_" not in node:
        raise InputError(f"{given} names no encoder. Start it with a line such as _target_: my_module.MyEncoder")
    return build({"encoder": node}, "encoder")


def _escaped(value: Any) -> Any:
    """The config is resolved already, so a ``${`` that is left is part of a name."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value
