"""The examples in the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.processes import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["metrics.md", "models.md", "plugging-in.md"])
def test_the_examples_run(page, cli, monkeypatch, tmp_path):
    """A block that starts with a comment naming a file is saved as that file."""
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in blocks(page):
        if name := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(code)
        elif language == "python":
            exec(code, namespace)
        elif language == "bash":
            outcome = cli(*shlex.split(code)[3:])
            assert f"metric={outcome.results['metric']}" in code
            assert "discrepancy" in (outcome.folder / "clean-worn/curves.csv").read_text()
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
