"""Raw logs: each of eight people left out in turn, and the memory that predicting a long log takes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from figures import markdown_table, write_figures

CUT = ["data=files", "backbone=series", "data.time=seconds", "data.window=128", "logger.plots=false"]
STEPS = 10_000_000


def people(logs: Path, folder: Path) -> str:
    run = folder / "people"
    command = [sys.executable, "-m", "lightning_da", *CUT, f"data.source={logs}", f"output_dir={run}", "resume=true"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    runs = json.loads((run / "results.json").read_text())["runs"]
    rows = [[each["target"], each["baseline_accuracy"], each["accuracy"]] for each in runs]
    means = np.mean([row[1:] for row in rows], axis=0).tolist()
    return markdown_table(["Person left out", "Accuracy without adaptation", "With `auto`"], [*rows, ["Mean", *means]])


def write_long_log(one: Path, path: Path) -> None:
    """One person's log over and over, with a clock that runs on."""
    table = pyarrow.csv.read_csv(one)
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with kind(path, table.schema) as writer:
        for start in range(0, STEPS, len(table)):
            times = pa.array(np.arange(start, start + len(table)) / 50)
            piece = table.set_column(table.column_names.index("seconds"), "seconds", times)
            writer.write_table(piece.slice(0, STEPS - start))


def memory(logs: Path, folder: Path) -> str:
    source, target, *_ = sorted(logs.iterdir())
    run, rows = folder / "pair", []
    given = [f"data.source={source}", f"data.target={target}", f"output_dir={run}", "overwrite=true"]
    subprocess.run([sys.executable, "-m", "lightning_da", *CUT, *given], check=True, stdout=subprocess.DEVNULL)
    for name, suffix in {"CSV": ".csv", "Parquet": ".parquet"}.items():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            log, output = Path(scratch, f"log{suffix}"), Path(scratch, "predictions.csv")
            write_long_log(target, log)
            command = [sys.executable, "-m", "lightning_da.predict", f"checkpoint={run}", f"input={log}"]
            process = subprocess.Popen([*command, f"output={output}"], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"Predicting the {name} file failed.")
            windows = len(output.read_text().splitlines()) - 1
            rows.append(
                [name, f"{windows:,}", f"{usage.ru_maxrss * 1024 / 1e9:.2f}", round(usage.ru_utime + usage.ru_stime)]
            )
    table = markdown_table(["Format", "Windows", "Peak memory (GB)", "CPU time (s)"], rows)
    return f"The predict command on a log of {STEPS:,} steps and six channels, on one thread under Linux:\n\n{table}"


PARTS = {"people": people, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    root = os.environ.get("LIGHTNING_DA_DATA")
    parser.add_argument("--root", type=Path, default=root, help="holds recordings/activities, a log for each person")
    parser.add_argument("--folder", type=Path, default=Path("outputs/logs"), help="keeps the runs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--write", action="store_true", help="put the tables into the manual")
    arguments = parser.parse_args()
    if arguments.root is None:
        parser.error("name the data with --root, or with LIGHTNING_DA_DATA")
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts:
        text = PARTS[name](arguments.root / "recordings" / "activities", arguments.folder.absolute())
        print(text, end="\n\n", flush=True)
        if arguments.write:
            write_figures(f"logs {name}", text)


if __name__ == "__main__":
    main()
