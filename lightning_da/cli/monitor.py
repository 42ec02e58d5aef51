"""Watch a model's log, period by period. Running it again adds what is new.

  python -m lightning_da.monitor checkpoint=run input=log.csv time=date every=month output_dir=watch
  python -m lightning_da.monitor checkpoint=run 'input=[may.csv,june.csv]' output_dir=watch

  checkpoint=PATH     a model.ckpt, or a run's folder that holds just one
  input=PATH          the log: a file, a list [a.csv,b.csv], a quoted pattern such as logs/*.csv, or a folder
  output_dir=PATH     where monitor.json and monitor.html are kept; by default watch
  time=NAME           the column of dates; without it, each file is one period
  every=month         or hour, day, week, quarter, year; or value, for a column that names the periods itself
  timezone=NAME       where periods begin at midnight, for times that name their zone; by default UTC
  labels=PATH         files of ids and labels, which may come long after their rows
  label=NAME, id=NAME the columns of labels and of ids; by default as in training
  ignore=[a,b]        columns that may move without an alarm, such as a counter
  min_rows=20         a period with fewer rows gets no estimate and no alarm
  fail_on_alarm=true  exit with status 3 if this run raises an alarm, or the latest period has one
  overwrite=true      forget the periods in output_dir, as for another model
  logger=wandb        also send the periods to W&B; project=NAME and entity=NAME say where
  device=NAME         cpu (the default) or cuda
  encoder=NAME        for a model with an encoder of your own, as for the predict command

The log is read as the training files were. To change that, set variable, header, sheet,
encoding, decimal or date_order, as for data=files.
"""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from lightning_da.cli.exits import run_command
from lightning_da.cli.options import parse_options
from lightning_da.core.errors import InputError, check_flag

ALARM = 3
"""The exit status under ``fail_on_alarm``. That of an error is 1."""
_FLAGS = ("fail_on_alarm", "overwrite", "header")
_OPTIONS = (
    *("checkpoint", "input", "output_dir", "time", "every", "timezone", "labels", "label", "id", "min_rows", *_FLAGS),
    *(
        "ignore",
        "logger",
        "project",
        "entity",
        "device",
        "encoder",
        "variable",
        "sheet",
        "encoding",
        "decimal",
        "date_order",
    ),
)


def _items(text: str) -> list[str]:
    """One path or name, or a list of them as for Hydra."""
    if not (text.startswith("[") and text.endswith("]")) or Path(text).exists():
        return [text]
    [cells] = csv.reader([text[1:-1]], quotechar="'" if text[1:-1].lstrip()[:1] == "'" else '"', skipinitialspace=True)
    return [cell.strip().strip("'\"") for cell in cells if cell.strip()]


def _run(arguments: Sequence[str]) -> int:
    options = parse_options(arguments, _OPTIONS, _FLAGS)
    if not {"checkpoint", "input"} <= set(options):
        raise InputError("Name the model and its log: checkpoint=run input=log.csv. Add --help to list the options.")
    if "every" in options and "time" not in options:
        raise InputError("every needs the column of dates, as in time=date. Without both, each file is one period.")
    check_flag("fail_on_alarm", fails := options.pop("fail_on_alarm", False))
    options |= {name: _items(options[name]) for name in ("input", "labels", "ignore") if name in options}
    if options.get("min_rows", "").isdecimal():
        options["min_rows"] = int(options["min_rows"])
    if "encoder" in options:
        from lightning_da.experiment.hydra_app.building import named_encoder

        options["encoder"] = named_encoder(options["encoder"])

    from lightning_da.monitoring.job import JSON, PAGE, monitor  # the first import of torch

    folder = Path(options.setdefault("output_dir", "watch"))
    history = monitor(**options)
    print(history.text())
    print(f"New or changed periods: {len(history.changed):,}. Wrote {folder / JSON} and {folder / PAGE}")
    return ALARM if fails and history.needs_attention else 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return the exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help"} & set(arguments):
        print(__doc__)
        return 0
    statuses: list[int] = []
    return run_command(lambda: statuses.append(_run(arguments))) or statuses[0]
