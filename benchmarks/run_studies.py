"""Reruns the studies of docs/results.md, several jobs at a time.

    python benchmarks/run_studies.py outputs/studies --workers 8
    python benchmarks/run_studies.py outputs/studies dwmd_c dwmd_beta --set trainer.accelerator=cpu

Each job gets one thread. Run it again to continue: finished tasks are kept.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import platform
import shlex
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from studies import STUDIES

from lightning_da import config_dir

MACHINE = "machine.txt"


def single_jobs(command: str) -> list[list[str]]:
    """The overrides of each job of a sweep, its experiment's own sweep included."""
    given = [word for word in shlex.split(command) if word != "-m"]
    experiment = next(word.partition("=")[2] for word in given if word.startswith("+experiment="))
    preset = OmegaConf.load(Path(config_dir(), "experiment", f"{experiment}.yaml"))
    swept = [f"{key}={values}" for key, values in OmegaConf.select(preset, "hydra.sweeper.params", default={}).items()]
    axes = {}
    for override in OverridesParser.create().parse_overrides(swept + given):
        key = override.get_key_element()
        sweeps = override.is_sweep_override()
        axes[key] = (
            [f"{key}={value}" for value in override.sweep_string_iterator()] if sweeps else [override.input_line]
        )
    return [list(job) for job in itertools.product(*axes.values())]


def is_finished(folder: Path) -> bool:
    return any(json.loads(path.read_text())["status"] == "finished" for path in folder.rglob("results.json"))


def run(folder: Path, overrides: list[str]) -> int:
    from lightning_da.cli.main import main

    folder.mkdir(parents=True, exist_ok=True)
    (folder / MACHINE).write_text(processor())
    with open(folder / "log.txt", "w", encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
        status = main([*overrides, f"output_dir={folder}", "resume=true", "logger.plots=false"])
    print("failed:" if status else "done:", folder, *overrides, flush=True)
    return status


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="gets a folder for each study")
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(STUDIES)}")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides for every job")
    options = parser.parse_args()
    if unknown := set(options.names) - set(STUDIES):
        parser.error(f"there is no study {', '.join(sorted(unknown))}")

    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        started = []
        for name in options.names or STUDIES:
            for number, overrides in enumerate(single_jobs(STUDIES[name])):
                folder = options.folder.absolute() / name / str(number)
                if not is_finished(folder):
                    started.append(pool.submit(run, folder, [*overrides, *options.set]))
        return max((job.result() for job in started), default=0)


if __name__ == "__main__":
    sys.exit(main())
