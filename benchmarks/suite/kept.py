"""Figures that are kept on disk, so that a benchmark can be stopped and continued."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lightning_da.core.atomic import write_atomically


def kept(folder: Path, name: str, measure: Callable[[], Any]) -> Any:
    path = folder / (re.sub(r"\W+", "_", name) + ".json")
    if not path.exists():
        write_atomically(path, json.dumps(measure()))
    return json.loads(path.read_text())
