"""The command line's presets, for Python callers."""

from collections.abc import Mapping
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.types import RunMode
from omegaconf import OmegaConf

from lightning_da.errors import check_choice
from lightning_da.locations import config_dir


def preset_names(group: str) -> list[str]:
    return sorted(path.stem for path in (config_dir() / group).glob("*.yaml") if not path.stem.startswith("_"))


def compose_for_files(choices: Mapping[str, str]) -> dict[str, Any]:
    """The resolved config of ``data=files`` with these options of config groups."""
    for group, name in choices.items():
        check_choice(group, name, preset_names(group))
    # A loader of our own, since hydra.initialize is global and fails inside a caller's Hydra app.
    loader = ConfigLoaderImpl(create_config_search_path(str(config_dir())))
    overrides = ["data=files", *(f"{group}={name}" for group, name in choices.items())]
    base = version.VersionBase.instance()
    callers = base.getbase()
    version.setbase("1.3")
    try:
        config = OmegaConf.masked_copy(
            loader.load_configuration("config", overrides, RunMode.RUN, from_shell=False),
            ["model", "metric", "data", "backbone", "trainer", "seed"],
        )
    finally:
        base.version_base = callers
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
