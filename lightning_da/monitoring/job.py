"""``lightning_da.monitor``, and the job behind the command of that name."""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.inputs.contents import Request
from lightning_da.inputs.options import Names, as_names
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.monitoring.files import file_periods, files_of
from lightning_da.monitoring.history import History
from lightning_da.monitoring.labels import LabelFiles
from lightning_da.monitoring.log import Log
from lightning_da.monitoring.models import lacking, model_digest, model_in
from lightning_da.monitoring.page import page
from lightning_da.monitoring.periods import BY_VALUE, Calendar
from lightning_da.monitoring.store import Entry, held
from lightning_da.monitoring.watcher import Watcher

JSON, PAGE = "monitor.json", "monitor.html"


def monitor(
    checkpoint: Any,
    input: Any,
    output_dir: str | Path | None = None,
    *,
    time: str | None = None,
    every: str = "month",
    timezone: str | None = None,
    labels: Any = None,
    label: str | None = None,
    id: str | None = None,
    ignore: Names = None,
    min_rows: int = 20,
    overwrite: bool = False,
    logger: str | None = None,
    project: str = "lightning_da",
    entity: str | None = None,
    device: str = "cpu",
    encoder: EncoderLike | None = None,
    variable: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> History:
    """Judge a model on each period of a log: its estimate, the columns that moved, and its scores if labels have come.

    Args:
        checkpoint: A model.ckpt, a run's folder, a model, or a :class:`Result`. For a model of your own, give what
            :func:`assess` returned. Periods are compared with the target of that run.
        input: The log: a path, a pattern, a folder, a DataFrame, or a list of those.
        output_dir: Where to keep monitor.json, monitor.html and the predictions. A later call adds to what is there.
            By default nothing is kept.
        time: The column that holds each row's date. Without it, each file is one period.
        every: ``hour``, ``day``, ``week``, ``month``, ``quarter`` or ``year``; or ``value`` for a column that names
            the periods itself.
        timezone: Where periods begin at midnight, for times that name their zone; by default UTC.
        labels: Labels that are not in the log, in the same forms with a column of ids; or a Series by id.
        label: The labels' column; by default as in training.
        id: The ids' column; by default as in training, or else ``id``.
        ignore: Columns that may move without an alarm, such as a counter or a season's temperature.
        min_rows: A period with fewer rows gets no estimate and no alarm.
        overwrite: Forget the periods in ``output_dir``, as for another model.
        logger: ``wandb`` also sends the periods to a run of the W&B ``project`` and ``entity``.
        device: Where to run a checkpoint.
        encoder: For a checkpoint with an encoder of your own: its class, or an instance.
        variable: This and the remaining options are those of :class:`Files`. By default they are as in training.

    Examples:
        >>> import numpy as np, pandas as pd, lightning_da
        >>> rows = pd.DataFrame(np.random.default_rng(0).normal(size=(260, 2)), columns=["size", "weight"])
        >>> run = lightning_da.fit(rows[:100], rows[100:200], label=rows["size"][:100] > 0, model="nn")
        >>> log = rows[200:].assign(date=pd.date_range("2024-01-01", periods=60))
        >>> log.loc[log["date"] >= "2024-02-01", "size"] = 3.0
        >>> monitor(run, log, time="date").alarms
        ['2024-02']
    """
    check_integer("min_rows", min_rows)
    check_flag("overwrite", overwrite)
    check_choice("logger", logger, (None, "wandb"))
    calendar, model = Calendar(every, timezone, date_order), model_in(checkpoint, device, encoder)
    reading: dict[str, Any] = {"variable": variable, "header": header, "sheet": sheet, "encoding": encoding}
    reading |= {"decimal": decimal, "date_order": date_order}
    reading = {name: value for name, value in reading.items() if value is not None}
    settings: dict[str, Any] = {"model": model_digest(model), "time": time}
    settings |= {"every": time and every, "timezone": time and timezone}

    with held(output_dir) as store, tempfile.TemporaryFile(dir=store.home) as spool:
        earlier = History.read(store.home / JSON) if (store.home / JSON).exists() else History([])
        kept = {} if overwrite else store.settings() or earlier.settings
        _check_same(kept, settings, store.home)
        earlier = earlier if kept else History([])
        entries = {entry["period"]: entry for entry in [*earlier.periods, *(store.entries() if kept else ())]}
        log = Log(model, spool, calendar, time, label, id or kept.get("id"), reading)
        watcher = Watcher(model, log, store, min_rows, as_names(ignore))
        settings |= {"id": log.id, "min_rows": min_rows, "ignore": list(watcher.ignored)}

        files = files_of(input, "The log", [time, log.id_column])
        origins = file_periods(files, entries)
        for file, (period, _) in zip(files, origins, strict=True):
            log.read(file, period)
        if not log.periods and not entries:
            raise InputError(f"The log has no rows to monitor. {' '.join(log.notes)}".strip())
        notes = lacking(model) + log.notes
        late = None if labels is None else _late_labels(labels, log, notes)
        if late is None and label is not None and not log.has_labels:
            notes.append(f'The log has no column "{label}", so it is not scored.')

        if not kept:
            (store.home / JSON).unlink(missing_ok=True)
        store.begin(kept or settings, anew=not kept)
        places, is_stale = {} if time else dict(origins), bool(kept) and kept != settings
        for name in dict.fromkeys([*entries, *log.periods]):
            file_name = places.get(name) or entries.get(name, {}).get("file")
            if (entry := watcher.update(name, late, file_name, is_stale)) is not None:
                entries[name] = entry
        store.begin(settings, anew=False)

        history = dataclasses.replace(
            _with_periods(earlier, _ordered(entries, by_name=time is not None and every != BY_VALUE)),
            measure="rmse" if model.schema.is_regression else "accuracy",
            settings=settings,
            notes=list(dict.fromkeys(notes + (late.notes() if late else []))),
        )
        write_atomically(store.home / PAGE, page(history))
        write_atomically(store.home / JSON, history.as_json())
        if logger is not None:
            from lightning_da.monitoring.tracking import send

            history = send(history, project, entity, store.home if output_dir else None, store.home / PAGE)
            write_atomically(store.home / JSON, history.as_json())
    return history


def _check_same(kept: dict[str, Any], settings: dict[str, Any], folder: Path) -> None:
    for name in (name for name in settings if kept and kept.get(name) != settings[name]):
        old = "another model" if name == "model" else f"{name}={kept[name]}" if kept.get(name) else f"no {name}"
        raise InputError(
            f"The periods in {folder} were made with {old}. "
            "Choose another output_dir, or set overwrite=true to forget them."
        )


def _late_labels(given: Any, log: Log, notes: list[str]) -> LabelFiles:
    if log.periods and not log.has_ids:
        raise InputError("The log has no ids to join the labels by. Name their column with id=NAME.")
    if isinstance(given, pd.Series):
        given = pd.DataFrame({log.id_column: given.index, "label": given.array})
    files = files_of(given, "The labels", [log.id_column])
    options: dict[str, Any] = {name: log.reading.get(name) for name in ("encoding", "decimal")}
    request = Request(log.label_column, log.id_column, header=True, predicting=True, **options)
    return LabelFiles.read(files, request, log.model.schema.outcome, notes)


def _ordered(entries: dict[str, Entry], by_name: bool) -> list[Entry]:
    """Dates and numbers by their values, and other names as they first came."""
    numbers = pd.to_numeric(pd.Series(list(entries), dtype=object), errors="coerce").to_numpy(float)
    if not by_name and np.isnan(numbers).any():
        return list(entries.values())
    keys = list(entries) if by_name else numbers.tolist()
    return [entry for _, entry in sorted(zip(keys, entries.values(), strict=True), key=lambda pair: pair[0])]


def _with_periods(earlier: History, periods: list[Entry]) -> History:
    reported = {entry["period"]: entry for entry in earlier.periods}
    changed = [entry["period"] for entry in periods if entry != reported.get(entry["period"])]
    history = dataclasses.replace(earlier, periods=periods, changed=changed)
    is_raised = bool({*history.alarms} - {*earlier.alarms})
    return dataclasses.replace(history, needs_attention=is_raised or bool(history.latest and history.latest["alarm"]))
