"""The package's config groups in someone else's Hydra app."""

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin

from lightning_da.core.locations import config_dir


class _SearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append(provider="lightning_da", path=f"file://{config_dir()}")


def register_configs() -> None:
    """Add the package's config groups to Hydra's search path. Call it before ``hydra.main`` or ``initialize``."""
    Plugins.instance().register(_SearchPath)
