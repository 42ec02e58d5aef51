"""Where configs, data and caches live."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def config_dir() -> Path:
    """The folder of the Hydra configs: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf" / "config.yaml").is_file() else package.parent / "conf"


def cache_dir() -> Path:
    """The writable cache for downloads and extracted features."""
    return Path(os.environ.get("LIGHTNING_DA_CACHE") or user_cache_path("lightning_da")).expanduser()


def data_root() -> Path | None:
    """The user's own benchmark folder, if they named one. It is never written to."""
    root = os.environ.get("LIGHTNING_DA_DATA")
    return Path(root).expanduser() if root else None


def is_offline() -> bool:
    return os.environ.get("LIGHTNING_DA_OFFLINE", "").lower() not in ("", "0", "false", "no")
