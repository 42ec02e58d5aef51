"""What a release wrote. tests/fixtures/README.md says how to treat a failure in this folder."""

import json
from pathlib import Path

FROZEN = Path(__file__).parents[1] / "fixtures" / "e718b1f"


def stored(name):
    return json.loads((FROZEN / f"{name}.json").read_text())
