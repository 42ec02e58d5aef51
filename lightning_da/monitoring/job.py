"""``lightning_da.monitor``, and the job behind the command of that name."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from filelock import FileLock, Timeout

from lightning_da.core.atomic import PARTIAL_PATTERN, write_atomically
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.tables.memory import as_frame
from lightning_da.methods.base import Method
from lightning_da.monitoring.history import History
from lightning_da.monitoring.labels import LabelFiles
from lightning_da.monitoring.log import File, Log, files_of
from lightning_da.monitoring.page import page
from lightning_da.monitoring.periods import BY_VALUE, Calendar
from lightning_da.monitoring.store import Entry, Store
from lightning_da.monitoring.watcher import Watcher
from lightning_da.storage.loading import load_method
from lightning_da.storage.predicting import checked_device, find_checkpoint

JSON, PAGE, PERIODS = "monitor.json", "monitor.html", "periods"
_INDEX = "index"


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
    min_rows: int = 20,
    overwrite: bool = False,
    logger: str | None = None,
    project: str = "lightning_da",
    entity: str | None = None,
    device: str = "cpu",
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
        id: The ids' column; by default as in training, or else a DataFrame's index.
        min_rows: A period with fewer rows gets no estimate and no alarm.
        overwrite: Forget the periods in ``output_dir``, as for another model.
        logger: ``wandb`` also sends the periods to a run of the W&B ``project`` and ``entity``.
        device: Where to run a checkpoint.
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
    calendar, files, model = (
        Calendar(every, timezone, date_order),
        files_of(input, "The log"),
        _model(checkpoint, device),
    )
    if not files:
        raise InputError("input is an empty list. Give the log's files.")
    layout = model.pipeline.selection[0] if model.pipeline.selection else None
    id_column = id or (layout and layout.id)
    files, id = _with_indexes(files, time, id, id_column, joins=labels is not None)
    reading: dict[str, Any] = {"id": id, "variable": variable, "header": header, "sheet": sheet, "encoding": encoding}
    reading |= {"decimal": decimal, "date_order": date_order}
    reading = {name: value for name, value in reading.items() if value is not None}
    settings = {"model": _digest(model), "time": time, "every": time and every, "timezone": time and timezone}
    notes, label_files = _lacking(model), None
    if labels is not None:
        name = id or id_column or "id"
        given = labels.rename("label").rename_axis(name).reset_index() if isinstance(labels, pd.Series) else labels
        given, _ = _with_indexes(files_of(given, "The labels"), None, None, name, joins=True, index_name=name)
        label_files = LabelFiles.read(given, name, label or (layout and layout.label), model.schema.outcome, notes)

    with _held(output_dir) as folder, tempfile.TemporaryFile(dir=folder) as spool:
        earlier, store = _earlier(folder, settings, overwrite), Store(folder / PERIODS)
        entries = {entry["period"]: entry for entry in [*earlier.periods, *([] if overwrite else store.entries())]}
        log, origins = Log(model, spool, calendar, time, label, reading), _file_periods(files, entries)
        for file, (period, _) in zip(files, origins, strict=True):
            log.read(file, period)
        if label_files is not None and not log.has_ids:
            raise InputError("The log has no ids to join the labels by. Name their column with id=NAME.")
        if label is not None and labels is None and not log.has_labels:
            notes.append(f'The log has no column "{label}", so it is not scored.')

        history = dataclasses.replace(earlier, measure="rmse" if model.schema.is_regression else "accuracy")
        if overwrite:
            store.clear()
        write_atomically(folder / JSON, history.as_json())  # so that no period is kept without its settings
        watcher, places = Watcher(model, log, min_rows), {} if time else dict(origins)
        for name in dict.fromkeys([*entries, *log.periods]):
            if (entry := _update(name, watcher, store, label_files, places.get(name), entries.get(name))) is not None:
                entries[name] = entry
        notes += log.notes + (label_files.notes() if label_files else [])
        history = _with_periods(history, _ordered(entries, by_name=time is not None and every != BY_VALUE), notes)
        write_atomically(folder / PAGE, page(history))
        write_atomically(folder / JSON, history.as_json())
        if logger is not None:
            from lightning_da.monitoring.tracking import send

            history = send(history, project, entity, folder if output_dir else None, folder / PAGE)
            write_atomically(folder / JSON, history.as_json())
    return history


def _update(
    name: str, watcher: Watcher, store: Store, labels: LabelFiles | None, file: str | None, entry: Entry | None
) -> Entry | None:
    """The period's entry, if anything about it has changed."""
    is_logged, min_rows = name in watcher.log.periods, watcher.min_rows
    is_resized = entry is not None and entry["too_small"] != (entry["rows"] < min_rows)
    if not (is_logged or is_resized or labels):
        return None
    stored = store.read(name)
    if (period := watcher.updated(name, stored) if is_logged else stored) is None:
        return None
    before = None if stored is None else stored.rows.tobytes()
    if labels is not None:
        period.rows["label"] = labels.joined(period.rows["id"], period.rows["label"])
    if period.rows.tobytes() == before and not is_resized:
        return None
    file = file or (entry or {}).get("file")
    period.entry = watcher.entry(name, period) | ({"file": file} if file else {})
    store.write(period)
    return period.entry


def _model(given: Any, device: str) -> Method:
    if isinstance(given, str | Path):
        return load_method(find_checkpoint(given), checked_device(device))
    for model in (given, getattr(given, "model_", None), getattr(given, "model", None)):
        if isinstance(model, Method):
            return model
    raise InputError(
        f"A {type(given).__name__} cannot be monitored as it is. Judge it first, and give the result: "
        'monitor(assess(model, source, target, label="species"), log, time="date").'
    )


def _digest(model: Method) -> str:
    """The same for a model as for its checkpoint."""
    digest = hashlib.sha256(repr((model.classes, model.schema.columns)).encode())
    profile = [] if model.records is None else [model.records.target.cuts]
    for values in (*model.state_dict().values(), *profile):
        if isinstance(values, torch.Tensor):
            digest.update(values.detach().cpu().to_dense().double().numpy().tobytes())
    if model.needs_raw_rows and model.expected is not None:  # all that tells one outside model from another
        digest.update(f"{model.expected.certainty:.6g}".encode())
    return digest.hexdigest()[:16]


def _lacking(model: Method) -> list[str]:
    notes = []
    if model.records is None:
        notes.append(
            "This model holds no sketch of its target's columns, so none can be named as moved. Checkpoints of format "
            "1 lack one, and so do models of class names alone and those that tune a network on images or series."
        )
    if model.expected is None:
        own = (
            "the width of its intervals" if model.schema.is_regression else "its confidence, which only auto calibrates"
        )
        notes.append(
            f"This model holds no estimate from its run, as those of earlier releases do not. So the estimates go by "
            f"{own}, their ranges are too narrow, and labels raise no alarm. Fit it once more for better ones."
        )
    if not model.can_predict_anew:
        notes.append("Stored predictions cannot show which columns the model uses, so every one that moves counts.")
    return notes


def _with_indexes(
    files: list[File], time: str | None, id: str | None, id_column: str | None, joins: bool, index_name: str = _INDEX
) -> tuple[list[File], str | None]:
    """The files, with a DataFrame's index as a column where that is the time or the id; and the option ``id``."""
    found: list[File] = []
    for file in files:
        if isinstance(file, InMemory) and isinstance(frame := as_frame(file.data), pd.DataFrame):
            if named := [name for name in {time, id_column} if name and name in frame.index.names]:
                frame = frame.reset_index([name for name in named if name not in frame.columns])
            if joins and id is None and not {id_column, "id"} & {*frame.columns}:
                frame, id_column = frame.assign(**{index_name: frame.index.map(str)}), index_name
            file = InMemory(file.name, frame)
        found.append(file)
    is_given = any(isinstance(file, InMemory) and id_column in getattr(file.data, "columns", ()) for file in found)
    return found, id or (id_column if is_given else None)


@contextmanager
def _held(output_dir: str | Path | None) -> Iterator[Path]:
    """The folder, in which no other monitor runs meanwhile."""
    with ExitStack() as stack:
        folder = Path(output_dir or stack.enter_context(tempfile.TemporaryDirectory())).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(
                f"Another job is running in {folder}. Wait for it, or choose another output_dir."
            ) from None
        for partial in [*folder.glob(PARTIAL_PATTERN), *(folder / PERIODS).glob(PARTIAL_PATTERN)]:
            partial.unlink()
        yield folder


def _earlier(folder: Path, settings: dict[str, Any], overwrite: bool) -> History:
    found = History.read(folder / JSON) if (folder / JSON).exists() else None
    if overwrite or (found is None and not any(Store(folder / PERIODS).entries())):
        return History([], settings=settings)
    remedy = "Choose another output_dir, or set overwrite=true to forget its periods."
    if found is None:
        raise InputError(f"{folder} holds periods, but not the {JSON} that says whose they are. {remedy}")
    for name, value in settings.items():
        if (old := found.settings.get(name)) != value:
            raise InputError(
                f"{folder} was made with {'another model' if name == 'model' else f'{name}={old}'}. {remedy}"
            )
    return found


def _file_periods(files: list[File], entries: dict[str, Entry]) -> list[tuple[str, str]]:
    """For each file, its period and its name with its folder's. That names the period too if the stem is taken."""
    taken, found = {name: entry.get("file") for name, entry in entries.items()}, []
    for file in files:
        place = file.name if isinstance(file, InMemory) else f"{file.absolute().parent.name}/{file.name}"
        name = Path(file.name).stem if isinstance(file, Path) else file.name
        name = name if taken.setdefault(name, place) == place else place
        found.append((name if name not in dict(found) else str(file), place))
    return found


def _ordered(entries: dict[str, Entry], by_name: bool) -> list[Entry]:
    """Dates and numbers by their values, and other names as they first came."""
    numbers = pd.to_numeric(pd.Series(list(entries), dtype=object), errors="coerce").to_numpy(float)
    if not by_name and np.isnan(numbers).any():
        return list(entries.values())
    keys = list(entries) if by_name else numbers.tolist()
    return [entry for _, entry in sorted(zip(keys, entries.values(), strict=True), key=lambda pair: pair[0])]


def _with_periods(earlier: History, periods: list[Entry], notes: list[str]) -> History:
    reported = {entry["period"]: entry for entry in earlier.periods}
    changed = [entry["period"] for entry in periods if entry != reported.get(entry["period"])]
    history = dataclasses.replace(earlier, periods=periods, notes=list(dict.fromkeys(notes)), changed=changed)
    is_raised = bool({*history.alarms} - {*earlier.alarms})
    return dataclasses.replace(history, needs_attention=is_raised or bool(history.latest and history.latest["alarm"]))
