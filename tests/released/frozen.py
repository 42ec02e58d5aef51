"""What the releases wrote. tests/fixtures/README.md says how to treat a failure in this folder."""

import json
from pathlib import Path

RELEASES = {name: Path(__file__).parents[1] / "fixtures" / name for name in ("e718b1f", "eefdb7a")}
FROZEN = RELEASES["e718b1f"]


def stored(name, release="e718b1f"):
    return json.loads((RELEASES[release] / f"{name}.json").read_text())
