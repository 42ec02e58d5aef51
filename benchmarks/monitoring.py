"""The monitor's false alarms, the faults that it names, its estimates month by month, and its time and memory.

    python benchmarks/monitoring.py
    python benchmarks/monitoring.py --parts alarms --tables shifts

The real tables are read from LIGHTNING_DA_DATA. The rules were developed on those in its folder shifts, so the manual
gives the figures for the folder wider.
"""

import argparse
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from figures import Figures, markdown_table
from suite import real_shifts
from suite.printing import Check, at_least, at_most, verdict_table

import lightning_da

PERIODS, SIZES, FAULT_SIZES, REPEATS = 200, (30, 100, 500), (50, 200), 2
FEWEST_ROWS, SOURCE_ROWS, TARGET_ROWS = 3000, 1500, 1000
UNITS = {"times 10": (10, 0), "feet to metres": (0.3048, 0), "Celsius to Fahrenheit": (1.8, 32)}
MATTERS = 0.05
"""The share of the classes that shuffling a column must change; for values, twice as much of the labels' deviation."""

Found = Iterator[Check | Figures]


class Case(NamedTuple):
    """A model, and rows like its target's that it has not seen."""

    name: str
    model: Any
    rows: pd.DataFrame


def fitted(cache: Path, name: str, source: pd.DataFrame, target: pd.DataFrame, task: str = "auto") -> Any:
    if not (path := cache / f"{name}.ckpt").exists():
        lightning_da.fit(source, target.drop(columns="label"), "label", task=task, baseline=False).model.save(path)
    return lightning_da.load_model(path)


def cases(folder: str, cache: Path) -> Iterator[Case]:
    """Every table that is large enough, with all its domains shuffled together."""
    for group, task in (("tables", "classification"), ("regression", "regression")):
        for name, pairs in real_shifts.sets(group, folder).items():
            paths = sorted({path for pair in pairs() for path in (pair.source, pair.target)})
            table = pd.concat(map(pd.read_csv, paths)).sample(frac=1, random_state=0).reset_index(drop=True)
            if len(table) >= FEWEST_ROWS:
                source, target = table[:SOURCE_ROWS], table[SOURCE_ROWS : SOURCE_ROWS + TARGET_ROWS]
                yield Case(name, fitted(cache, name, source, target, task), table[SOURCE_ROWS + TARGET_ROWS :])


def watched(model: Any, periods: list[pd.DataFrame]) -> list[dict[str, Any]]:
    days = pd.date_range("2030-01-01", periods=len(periods))
    log = pd.concat([rows.assign(logged=day) for day, rows in zip(days, periods, strict=True)], ignore_index=True)
    return lightning_da.monitor(model, log, time="logged", every="day").periods


def columns_that_matter(case: Case) -> list[str]:
    """The three numeric ones whose shuffling changes the predictions most. Flags and codes have no unit."""
    rows, changes = case.rows[:500], {}
    before = case.model.predict(rows)[0]
    for name in rows.drop(columns="label").select_dtypes("number"):
        if rows[name].nunique() > 10:
            after = case.model.predict(rows.assign(**{name: rows[name].sample(frac=1, random_state=0).to_numpy()}))[0]
            is_value = case.model.schema.is_regression
            changes[name] = np.std(after - before) / rows["label"].std() / 2 if is_value else np.mean(after != before)
    return [name for name in sorted(changes, key=changes.__getitem__, reverse=True)[:3] if changes[name] >= MATTERS]


def faults(case: Case, size: int, random: np.random.Generator) -> Iterator[tuple[str, set[str], pd.DataFrame]]:
    """Each fault's kind, its columns and a period that has it. A sensor sticks at its median, where it shows least."""
    names = columns_that_matter(case)
    for _ in range(REPEATS):
        for name, (factor, offset) in itertools.product(names, UNITS.values()):
            rows = case.rows.sample(size, random_state=random)
            yield "Changed unit", {name}, rows.assign(**{name: rows[name] * factor + offset})
        for name in names:
            stuck = {name: case.rows[name].median()}
            yield "Stuck sensor", {name}, case.rows.sample(size, random_state=random).assign(**stuck)
        for one, other in itertools.combinations(names, 2):
            rows = case.rows.sample(size, random_state=random)
            yield "Swapped columns", {one, other}, rows.assign(**{one: rows[other], other: rows[one]})


def alarms(folder: str, cache: Path) -> Found:
    false, named, random = [], [], np.random.default_rng(0)
    for case in cases(folder, cache):
        for size in SIZES:
            periods = watched(case.model, [case.rows.sample(size, random_state=random) for _ in range(PERIODS)])
            ranges = pd.DataFrame([each["estimate"] for each in periods])
            truth = np.array([each["scores"].get("accuracy", each["scores"].get("rmse")) for each in periods])
            held = np.mean((ranges["low"] <= truth) & (truth <= ranges["high"]))
            false.append([case.name, size, 100 * np.mean([each["alarm"] for each in periods]), 100 * held])
        for size in FAULT_SIZES:
            made = list(faults(case, size, random))
            periods = watched(case.model, [rows.drop(columns="label") for *_, rows in made]) if made else []
            for (kind, names, _), entry in zip(made, periods, strict=True):
                found = {each["column"] for each in entry["shifted_columns"]}
                named.append([case.name, kind, size, 100.0 * (entry["alarm"] and names <= found)])
                if not named[-1][-1]:
                    print(f"Missed in {case.name}, {size} rows: {kind} {sorted(names)}: {entry['shifted_columns']}")
        print(f"{case.name}: false alarms", *(f"{row[2]:.1f}%" for row in false[-len(SIZES) :]), flush=True)
    quiet = pd.DataFrame(false, columns=["table", "size", "alarms", "held"])
    rates = pd.DataFrame(named, columns=["table", "kind", "size", "named"]).groupby(["kind", "size"])["named"]
    rows = [
        [size, f"{own['alarms'].mean():.2f}%", f"{own['alarms'].max():.1f}%", f"{own['held'].mean():.0f}%"]
        for size, own in quiet.groupby("size")
    ]
    header = ["Rows in a period", "False alarms", "On the worst table", "Measured score within the range"]
    text = f"On {quiet['table'].nunique()} tables:\n\n{markdown_table(header, rows)}\n\n"
    rows = [
        [kind, rates.size()[kind].iloc[0], *(f"{share:.1f}%" for share in rates.mean()[kind])]
        for kind in rates.size().index.levels[0]
    ]
    text += markdown_table(["Fault", "Trials", *(f"Named in {size} rows" for size in FAULT_SIZES)], rows)
    yield Figures(f"monitoring alarms {folder}", text)
    yield at_most(f"{folder}: percent of false alarms, on the worst table and size", quiet["alarms"].max(), 2)
    for kind, share in rates.mean().xs(FAULT_SIZES[-1], level="size").items():
        yield at_least(f"{folder}: {kind}, percent named in {FAULT_SIZES[-1]} rows", share, 95)


def electricity(root: Path) -> tuple[pd.DataFrame, ...]:
    """Its rows are in order and have no date, so a new day is where the time of day falls."""
    first, second = (pd.read_csv(root / f"electricity/year{number}.csv") for number in (1, 2))
    days = (second["period"].diff() <= 0).cumsum()
    months = 1 + 12 * days // (days.max() + 1)
    return first, second[months == 1], second.assign(month=months)[months > 1]


def weather(root: Path) -> tuple[pd.DataFrame, ...]:
    table = pd.concat([pd.read_csv(path).assign(city=path.stem) for path in sorted(root.glob("weather_aus/*.csv"))])
    years = table["Date"].str[:4].astype(int)
    return table[years < 2017], table[years.between(2017, 2018)], table[years > 2018].assign(month=lambda t: t["Date"])


def months(cache: Path) -> Found:
    root, blocks, summary = Path(os.environ["LIGHTNING_DA_DATA"]) / "shifts", [], []
    for name, split, every in (("Electricity", electricity, "value"), ("Weather", weather, "month")):
        source, target, log = split(root)
        model = fitted(cache, f"{name} by month", source, target)
        table = lightning_da.monitor(model, log, time="month", every=every).table.dropna(subset="estimate")
        held, truth = table["accuracy"].between(table["low"], table["high"]), table["accuracy"]
        errors = [(truth - guess).abs().mean() for guess in (table["estimate"], model.expected.value)]
        summary.append([name, len(table), *errors, f"{held.mean():.0%}", (table["high"] - table["low"]).mean()])
        summary[-1].append(int(table["alarm"].sum()))
        rows = [
            [month, own.rows, own.estimate, f"{own.low:.0f} to {own.high:.0f}", own.accuracy, ", ".join(own.moved[:3])]
            for month, own in table[:12].iterrows()
        ]
        blocks.append(markdown_table([f"{name}, month", "Rows", "Estimate", "Range", "True accuracy", "Alarm"], rows))
    header = ["", "Months", "Mean error", "Of the run's estimate, unmoved", "Truth in range", "Width", "Alarms"]
    yield Figures("monitoring months", "\n\n".join([markdown_table(header, summary), *blocks]))


def cost(command: str, *options: str) -> tuple[float, float]:
    """A command's processor seconds and peak megabytes."""
    arguments = [sys.executable, "-m", f"lightning_da.{command}", *options]
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    # Through a shell, since a child's peak begins at its parent's.
    process = os.posix_spawnp("sh", ["sh", "-c", '"$@"; exit $?', "sh", *arguments], os.environ, file_actions=quiet)
    _, status, usage = os.wait4(process, 0)
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def scale(cache: Path) -> Found:
    """A year's log with ids and labels, whose dates are in no order."""
    path, rows, random = Path(os.environ["LIGHTNING_DA_DATA"]) / "shifts/adult_sex", [], np.random.default_rng(0)
    table = pd.concat(map(pd.read_csv, sorted(path.glob("*.csv")))).sample(frac=1, random_state=0)
    table = table.assign(id=np.arange(len(table)))
    fitted(cache, "scale", table[:SOURCE_ROWS], table[SOURCE_ROWS : SOURCE_ROWS + TARGET_ROWS])
    days = pd.date_range("2030-01-01", "2030-12-31").astype(str).to_numpy()
    with tempfile.TemporaryDirectory() as folder:
        log, written = Path(folder, "log.csv"), 0
        given = [f"checkpoint={cache / 'scale.ckpt'}", f"input={log}"]
        for size, every in ((250_000, "month"), (1_000_000, "month"), (1_000_000, "day")):
            for start in range(written, size, len(table)):
                part = table.assign(id=table["id"] + start, date=random.choice(days, len(table)))
                part.to_csv(log, mode="a", header=start == 0, index=False)
            if size > written:
                predicting, written = cost("predict", *given, f"output={folder}/predictions.csv"), size
            options = [*given, "time=date", f"every={every}", f"output_dir={folder}/{size}{every}"]
            (seconds, memory), again = cost("monitor", *options), cost("monitor", *options)[0]
            rows.append([f"{size:,}, by {every}", predicting[0], seconds, again, round(predicting[1]), round(memory)])
    header = ["Rows", "Predict, seconds", "Monitor", "Monitor again", "Predict, MB", "Monitor, MB"]
    yield Figures("monitoring scale", markdown_table(header, rows))
    yield at_most("A million rows: the monitor's time over predict's", max(row[2] / row[1] for row in rows[1:]), 2)
    yield at_most("Peak memory for four times the rows, as a ratio", rows[1][-1] / rows[0][-1], 1.15)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=(parts := ["alarms", "months", "scale"]), default=parts)
    parser.add_argument("--tables", choices=real_shifts.FOLDERS, default="wider")
    parser.add_argument("--cache", type=Path, default=Path("outputs/monitoring"), help="where the models are kept")
    parser.add_argument("--write", action="store_true", help="put the figures into the manual")
    options = parser.parse_args()
    runs = {
        "alarms": alarms(options.tables, options.cache),
        "months": months(options.cache),
        "scale": scale(options.cache),
    }
    found = [each for part in options.parts for each in runs[part]]
    for each in found:
        if isinstance(each, Figures):
            print(f"\n{each.text}")
    return verdict_table(found, options.write)


if __name__ == "__main__":
    sys.exit(main())
