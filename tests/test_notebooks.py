"""Runs each notebook at a small size, in one shared kernel."""

import ast
import importlib
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

from tests.methods.support import write_published_files

ROOT = Path(__file__).parents[1]
SMALL = 'STEPS = 1; MODELS = ["nn", "dwmd"]'
every_notebook = pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def kernel():
    manager = AsyncKernelManager()
    yield manager
    if manager.has_kernel:
        run_sync(manager.shutdown_kernel)(now=True)


@every_notebook
def test_it_runs_draws_and_leaves_no_file(path, kernel, tmp_path):
    write_published_files(tmp_path / "data", "office31", "resnet50")
    (tmp_path / "work").mkdir()
    setup = f"""
%reset -f
import os, sys
sys.path.insert(0, {str(ROOT)!r})
os.chdir({str(tmp_path / "work")!r})
os.environ["LIGHTNING_DA_DATA"] = {str(tmp_path / "data")!r}
del os, sys
"""
    notebook = nbformat.read(path, as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source = f"{setup}{parameters.source}\n{SMALL}"
    client = NotebookClient(notebook, km=kernel, timeout=600)
    try:
        client.execute()
    finally:
        if client.kc is not None:
            client.kc.stop_channels()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any((tmp_path / "work").iterdir())


@every_notebook
def test_it_uses_only_the_public_api_and_starts_no_process(path):
    cells = [cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    imports = [node for node in ast.walk(ast.parse("\n".join(cells))) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("lightning_da")]
    assert ours
    assert not re.search(r"subprocess|os\.system", "\n".join(cells))  # and a shell escape would not have parsed
    for node in ours:
        assert node.module in ("lightning_da", "lightning_da.metrics")
        assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)
