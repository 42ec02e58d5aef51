import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ.update(LIGHTNING_DA_OFFLINE="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
# The tests run side by side, and on problems this small more threads only wait for each other.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

pytest_plugins = ["tests.samples"]

SLOW_FIXTURES = {"cli", "real_data"}
SLOW_TESTS = (
    # These start processes, or run whole jobs and pages.
    *("cli/", "ddp/", "experiment/", "monitoring/", "reporting/", "test_doc_commands", "test_memory"),
    *("test_notebooks", "test_packaging", "test_benchmark_figures"),
    *("examples_run", "imports_no_training_library", "training/test_platforms"),
    *("transformers_is_needed", "backbones/test_libraries", "backbones/test_sentences"),
    # These export a graph.
    *("onnx", "export", "methods/test_heads"),
    # These fit many models.
    *("estimators/test_checks", "estimators/test_fit", "estimators/test_presets", "estimators/test_result"),
    *(
        "evaluation/test_answered",
        "evaluation/test_estimate",
        "evaluation/test_value_ranges",
        "evaluation/test_verdict",
    ),
    *("methods/test_auto.py", "methods/test_auto_tables", "methods/test_learners", "methods/test_scale"),
    "methods/test_series_views",
    *("estimators/test_assess", "estimators/test_levels"),
    *("data/test_sparse", "training/test_modules", "training/test_plug_in"),
    *("a_finished_run_is_reported", "an_old_run_is_adapted", "a_config_means_what_it_did"),
)
"""A test is marked ``slow`` if it uses one of those fixtures, or if its file or its name holds one of these."""


def pytest_itemcollected(item):
    place = item.nodeid.partition("[")[0]
    if SLOW_FIXTURES & set(item.fixturenames) or any(part in place for part in SLOW_TESTS):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _private_folders(tmp_path, monkeypatch):
    """No test writes into the checkout or the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIGHTNING_DA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PL_GLOBAL_SEED", raising=False)


_DATA_ROOT = Path(os.environ["LIGHTNING_DA_DATA"]).resolve() if os.environ.get("LIGHTNING_DA_DATA") else None
if _DATA_ROOT is not None:
    os.environ["LIGHTNING_DA_DATA"] = str(_DATA_ROOT)


@pytest.fixture(scope="session")
def real_data():
    """``real_data("office31/resnet50")`` is that path under the data root.

    Without it the test skips, or fails if LIGHTNING_DA_REQUIRE_DATA is set, as it is in CI.
    """

    def find(relative):
        if _DATA_ROOT is None or not (_DATA_ROOT / relative).exists():
            stop = pytest.fail if os.environ.get("LIGHTNING_DA_REQUIRE_DATA") else pytest.skip
            stop(f"needs real data: {relative} under LIGHTNING_DA_DATA")
        return _DATA_ROOT / relative

    return find


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())


@pytest.fixture
def cli(tmp_path, capfd):
    """Runs the main command in this process, on the CPU and without plots unless the arguments say otherwise."""
    from lightning_da.cli.main import main

    def run(*arguments, folder="out", check=True):
        defaults = [f"output_dir={tmp_path / folder}", "logger.plots=false", "trainer.accelerator=cpu"]
        given = {str(argument).partition("=")[0] for argument in arguments}
        status = main([*(item for item in defaults if item.partition("=")[0] not in given), *map(str, arguments)])
        outcome = Outcome(status, *capfd.readouterr(), tmp_path / folder)
        assert (status == 0) == check, outcome.err
        return outcome

    return run
