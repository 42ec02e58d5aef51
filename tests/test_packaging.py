"""The package as users install it: from a wheel and from a git URL, and run far from the checkout."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from tests import processes
from tests.pages import run_page, shortened
from tests.support import feature_models, options, shifted_blobs, write_small_benchmark

SOURCES = ("lightning_da", "conf", "pyproject.toml", "README.md", "LICENSE")
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A git repository of the sources, which is subject to .gitignore as the real one is."""
    if shutil.which("git") is None:
        pytest.skip("needs git")
    folder = tmp_path_factory.mktemp("checkout")
    for name in (*SOURCES, ".gitignore"):
        path = processes.REPOSITORY / name
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Sources"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


def files_under(folder, prefix=""):
    return {
        prefix + path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.suffix in (".py", ".pyi", ".yaml", ".jinja")
    }


def run_installed(site, *jobs):
    for name in [name for name in sys.modules if name.partition(".")[0] == "lightning_da"]:
        del sys.modules[name]
    sys.path.insert(0, str(site))
    import lightning_da

    assert lightning_da.config_dir() == site / "lightning_da" / "conf"
    for job in jobs:
        assert processes.run_main(*job, "trainer.max_steps=1", "baseline=false", "logger.plots=false") == 0, job
    assert len(run_page("README.md", adjust=shortened)["result"].predictions) == len(pd.read_csv("predictions.csv"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_is_whole_and_runs_the_readme_and_every_config_group(checkout, tmp_path, origin):
    requirement = f"git+{checkout.as_uri()}"
    if origin == "wheel":  # built through the source archive, as a release is
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", checkout], check=True)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    site = tmp_path / "site"
    subprocess.run([*PIP_INSTALL, "--target", site, requirement], check=True)
    expected = files_under(checkout / "lightning_da") | files_under(checkout / "conf", "conf/")
    assert files_under(site / "lightning_da") == expected

    source, labels, target, _ = shifted_blobs(width=4)
    pd.DataFrame(source).add_prefix("x").assign(species=labels).to_csv("lab.csv", index=False)
    for name in ("field.csv", "new.csv"):
        pd.DataFrame(target).add_prefix("x").to_csv(name, index=False)
    task = [*write_small_benchmark(tmp_path / "data"), "data.source=dslr", "data.target=webcam"]
    jobs = [[*task, "model=dsf", "metric=cmd", "backbone=resnet50", "strategy=ddp", "logger=wandb", "trainer=default"]]
    if origin == "wheel":
        jobs += [[*task, "-m", f"model={','.join(feature_models())}"], ["-m", f"metric={','.join(options('metric'))}"]]
    child = processes.start(run_installed, site, *jobs, LIGHTNING_DA_DATA=str(tmp_path / "data"))
    assert processes.exit_code(child) == 0
