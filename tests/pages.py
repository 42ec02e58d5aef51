"""The manual's pages and their examples."""

import re

from tests.processes import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
WITH_OWN_FILES = ["metrics.md", "models.md", "plugging-in.md"]
"""Their examples make all that they need."""


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
