"""Time and private memory of whole jobs on memory-mapped files, and what the bounded 1-NN bank costs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from performance_timing import Row, accuracy, fit, processor_seconds

import lightning_da as da

WIDTH, CLASSES = 512, 10
SIZES = (10_000, 100_000, 1_000_000)
MODELS = ("model=dsf data.batch_size=256", "model=dwmd", "model=auto")


def _write_domains(folder: Path, size: int) -> None:
    """Overlapping Gaussian classes. The target's columns have other offsets."""
    random = np.random.default_rng(0)
    centres = 4 + random.normal(0, 0.13, (CLASSES, WIDTH))
    for name, offsets in (("source", 0), ("target", random.normal(0, 0.2, WIDTH))):
        labels = random.integers(CLASSES, size=size)
        np.save(folder / f"{name}_labels.npy", labels)
        rows = np.lib.format.open_memmap(folder / f"{name}.npy", "w+", np.float32, (size, WIDTH))
        for start in range(0, size, 10_000):
            part = labels[start : start + 10_000]
            rows[start : start + 10_000] = centres[part] + offsets + random.standard_normal((len(part), WIDTH), "f")
        rows.flush()


def run_watching_memory(command: list[str]) -> int:
    """The peak of resident memory that no file backs, in bytes. It needs Linux."""
    peak = 0
    with tempfile.TemporaryFile("w+") as log, psutil.Popen(command, stdout=log, stderr=log) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = process.memory_info()
                peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read())
    return peak


def scale() -> Iterator[Row]:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            _write_domains(folder, size)
            files = [f"data.{key}={folder / key}.npy" for key in ("source", "target", "source_labels", "target_labels")]
            job = [sys.executable, "-m", "lightning_da", "data=files", *files, "trainer.accelerator=cpu"]
            job += ["baseline=false", "overwrite=true", f"output_dir={folder / 'out'}"]
            cells = []
            for model in MODELS:
                start = processor_seconds()
                peak = run_watching_memory(["env", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", *job, *model.split()])
                cells.append(f"{processor_seconds() - start:.0f} s, {peak / 1e9:.2f} GB")
        yield f"{size:,}", *cells


def bank_cost() -> Iterator[Row]:
    """What DSF loses by keeping only a sample of the source for its 1-NN."""
    with tempfile.TemporaryDirectory() as name:
        _write_domains(Path(name), 100_000)
        source, labels, target, truth = (
            np.load(f"{name}/{key}.npy") for key in ("source", "source_labels", "target", "target_labels")
        )
    data = da.PairedDataModule(source, labels, target[:10_000], truth[:10_000])
    whole, bounded = (accuracy(fit(da.DSFModule(max_bank_rows=bank), data), data) for bank in (None, 10_000))
    yield "10,000 of 100,000", f"{whole - bounded:.1f} points"
