"""From a checkpoint and a file of new rows to predictions."""

import itertools
import logging
import os
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import torch

from lightning_da.core.atomic import atomic_path
from lightning_da.core.csv_files import check_holds_no_answers, write_rows
from lightning_da.core.errors import InputError, check_choice, check_flag
from lightning_da.core.schema import TARGET
from lightning_da.inputs.drift import drift_warning
from lightning_da.inputs.drift_effects import DriftEffects
from lightning_da.inputs.encoding.date_cells import DATE_ORDERS
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.later_files import LaterFile, NewRows
from lightning_da.inputs.model_inputs import ModelInputs
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.row_domains import OWN, RowDomains, goes_by_row, positions_by_domain
from lightning_da.inputs.series.moved_channels import channel_statistics
from lightning_da.inputs.series.windows import Windows
from lightning_da.methods.base import Method
from lightning_da.methods.network.own_encoder import EncoderLike
from lightning_da.storage.feature_files import FEATURE_FORMATS, write_features
from lightning_da.storage.loading import load_method
from lightning_da.storage.model_drift import drift_effects
from lightning_da.storage.prediction_files import prediction_rows

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("lightning_da.prediction")

_QUIET_SECONDS = 5
_KIND_LENGTH = 40
LARGE_MOVE = 0.5
"""A channel's size of shift from which it gets a warning. Another mix of classes often gives smaller ones."""


def predict_file(
    checkpoint: str | Path | Method,
    input: "str | Path | pd.DataFrame",
    output: str | Path | None = None,
    *,
    probabilities: bool = False,
    features: str | Path | None = None,
    domain: str = OWN,
    device: str | torch.device = "cpu",
    level: float | None = None,
    encoder: EncoderLike | None = None,
    id: str | None = None,
    variable: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    samples_in: str | None = None,
    date_order: str | None = None,
    image_root: str | Path | None = None,
) -> "pd.DataFrame":
    """Classify a table, array or images, read as the model's training files were.

    Args:
        checkpoint: A model.ckpt, a run's folder that holds just one, or a model, which stays on its own device.
        input: The new rows, as a path or a DataFrame. Labels in it are ignored.
        output: A CSV file for the result.
        probabilities: Add a column ``probability_<class>`` for each class.
        features: A .csv, .npy or .npz file for the adapted features. Where ``auto`` only corrects columns, a .csv
            file has those columns, in the source's units.
        domain: Whose statistics to use: ``target``, a source's name, or ``source`` for the first. By default
            the target's, unless the input has the column that told the domains apart in training.
        device: Where to run the model and its backbone.
        level: For values, the share of them that the intervals are to hold; by default as in training.
        encoder: For a checkpoint with an encoder of your own: its class, or an instance.
        id: This and the remaining options are those of :class:`Files`. By default they are as in training.

    Returns:
        The columns ``id``, ``prediction`` and ``confidence`` (for values, ``lower`` and ``upper``), in the input's
        order. A log's windows also have their ``start`` and ``end``. What the reader skipped or filled in, and
        any columns that have drifted, are logged as a warning, and listed in ``attrs["notes"]``.

    Examples:
        >>> import lightning_da
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True).frame
        >>> lab, field = iris[::2], iris[1::2].drop(columns="target")
        >>> lightning_da.fit(lab, field, label="target", model="nn").model.save("model.ckpt")
        >>> field.to_csv("new.csv", index=False)
        >>> lightning_da.predict_file("model.ckpt", "new.csv").columns.tolist()
        ['id', 'prediction', 'confidence']
    """
    import pandas as pd

    reading: dict[str, Any] = {"id": id, "variable": variable, "header": header, "sheet": sheet, "encoding": encoding}
    reading |= {"decimal": decimal, "samples_in": samples_in, "date_order": date_order, "image_root": image_root}
    job = PredictionJob(checkpoint, input, output, probabilities, features, domain, device, level, encoder, **reading)
    frame = pd.DataFrame(_joined(job.run(keep=True)))
    frame.attrs["notes"] = job.notes
    return frame


class PredictionJob:
    """Reads, predicts and writes a piece at a time. The arguments are those of :func:`predict_file`."""

    def __init__(
        self,
        checkpoint: str | Path | Method,
        input: "str | Path | pd.DataFrame",
        output: str | Path | None = None,
        probabilities: bool = False,
        features: str | Path | None = None,
        domain: str = OWN,
        device: str | torch.device = "cpu",
        level: float | None = None,
        encoder: EncoderLike | None = None,
        **reading: Any,
    ) -> None:
        self.reading = {name: value for name, value in reading.items() if value is not None}
        check_flag("probabilities", probabilities)
        check_choice("date_order", self.reading.get("date_order", DATE_ORDERS[0]), DATE_ORDERS)
        self.path = Path(input).expanduser() if isinstance(input, str | os.PathLike) else InMemory("The input", input)
        self.probabilities, self.domain = probabilities, domain
        taken = [self.path] if isinstance(self.path, Path) else []
        for path in taken:
            check_exists(path)
        if isinstance(checkpoint, Method):
            self.model = checkpoint
        else:
            taken.append(find_checkpoint(checkpoint))
            self.model = load_method(taken[-1], checked_device(device), encoder=encoder)
        self.output = destination("output", output, (".csv",), taken)
        self.features = destination("features", features, FEATURE_FORMATS, [*taken, *filter(None, [self.output])])
        self.count, self._spoke = 0, time.monotonic()
        self._notes: dict[str, str] = {}
        if level is not None:
            with warnings.catch_warnings(record=True, action="always") as caught:
                self.model = self.model.at_level(level)
            self._notes |= {str(each.message): str(each.message) for each in caught}
        self._effects, self._has_drifted = drift_effects(self.model), False
        self._channel_statistics: list[np.ndarray] = []
        self._parts: list[dict[str, np.ndarray]] = []

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())

    def run(self, keep: bool) -> list[dict[str, np.ndarray]]:
        """With ``keep``, gives each chunk's columns."""
        model, index = self.model, self.model.schema.domain_index(self.domain)
        with ExitStack() as stack:
            file = None
            if self.output:
                partial_path = stack.enter_context(atomic_path(self.output))
                file = stack.enter_context(partial_path.open("w", newline="", encoding="utf-8"))
            later = LaterFile(model.pipeline, self.path, index, str(model.device), **self.reading)
            for new in [later.whole()] if self.features else later.pieces():
                self._take(new, file, keep)
            for note in self.notes:
                logger.warning(note)
            if self.features is not None:
                own = self._own_domains(new)
                write_features(self.features, model, new, self.domain if own is None else own.names)
        return self._parts

    def _take(self, new: NewRows, file: IO[str] | None, keep: bool) -> None:
        self._note(new, is_whole=new.is_last and new.first == 0)
        for columns in self._columns(new):
            start = self.count - new.first
            rows = slice(start, start + len(columns["prediction"]))
            ids, spans = new.ids[rows], new.windows.spans if new.windows else {}
            columns = {name: values[rows] for name, values in spans.items()} | columns
            if file is not None:
                header = [["id", *columns]] if self.count == 0 else []
                write_rows(file, itertools.chain(header, prediction_rows(ids, columns)))
            if keep:
                self._parts.append({"id": ids} | columns)
            self.count += len(ids)
            total = new.first + len(new.ids)
            if time.monotonic() - self._spoke >= _QUIET_SECONDS and not (new.is_last and self.count == total):
                print(f"Predicted {self.count:,}{f' of {total:,}' if new.is_last else ''} rows", file=sys.stderr)
                self._spoke = time.monotonic()

    def _own_domains(self, new: NewRows) -> RowDomains | None:
        return new.domains.under(self.domain) if new.domains and goes_by_row(self.domain, self.model.schema) else None

    def _by_domain(self, new: NewRows) -> list[tuple[str, np.ndarray, Encoded]]:
        """Each domain's name, and its rows with their positions."""
        if (own := self._own_domains(new)) is None:
            return [(self.domain, np.arange(len(new.ids)), new.rows)]
        return [(name, at, new.rows.part(at)) for name, at in positions_by_domain(own.names, len(new.ids)).items()]

    def _inputs(self, new: NewRows, positions: np.ndarray, rows: Encoded) -> ModelInputs:
        return ModelInputs(rows, new.table.take(positions) if new.table and self.model.needs_raw_rows else None)

    def _columns(self, new: NewRows) -> Iterator[dict[str, np.ndarray]]:
        """The predictions, in runs of rows."""
        parts = self._by_domain(new)
        runs = (
            self.model.outcome.columns(predictions, self.probabilities)
            for name, positions, rows in parts
            for predictions in self.model.predict_in_chunks(self._inputs(new, positions, rows).given, name)
        )
        if len(parts) == 1:
            yield from runs
        else:
            order = np.concatenate([positions for _, positions, _ in parts]).argsort()
            yield {name: values[order] for name, values in _joined(list(runs)).items()}

    def _note(self, new: NewRows, is_whole: bool) -> None:
        """Of a file in pieces, each kind of note is kept once, from the first piece that has it."""
        notes, model = list(new.notes), self.model
        if new.windows is not None:  # these are about the whole file
            self._notes |= {note: note for note in (*notes, *self._channel_drift(new, new.windows))}
            notes = []
        parts = self._by_domain(new)
        for name, positions, rows in parts:
            if self._effects is not None and new.windows is None and model.schema.domain_index(name) == TARGET:
                notes += self._drift(self._inputs(new, positions, rows), self._effects)
        if own := self._own_domains(new):
            notes += [f"{self.path.name}: {note}" for note in own.notes]
        sources = model.schema.source_names
        if len(sources) > 1 and "source" not in sources and any(name == "source" for name, _, _ in parts):
            notes.append(f'{self.path.name}: rows that name no source are treated as the first one\'s, "{sources[0]}".')
        if self.domain is OWN and any(name != "target" for name, _, _ in parts):
            notes.append(
                f"{self.path.name}: rows of a source domain are predicted as that domain's. "
                "To treat all as the target's, set domain=target."
            )
        span = f" (First seen in the samples {new.first + 1:,} to {new.first + len(new.ids):,}.)"
        for note in notes:
            kind = note if is_whole else re.sub(r"[\d,.]+", "", note)[: len(str(self.path)) + _KIND_LENGTH]
            self._notes.setdefault(kind, note if is_whole else note + span)

    def _channel_drift(self, new: NewRows, windows: Windows) -> list[str]:
        """Judged once, on the whole file, since an hour of one class always differs from a day of all."""
        records, is_target = self.model.records, self.model.schema.domain_index(self.domain) == TARGET
        if records is None or records.channels is None or not is_target:
            return []
        self._channel_statistics.append(channel_statistics([windows]))
        if not new.is_last:
            return []
        moved = records.channels.moved(np.concatenate(self._channel_statistics), windows.channel_names)
        large = [each.entry for each in moved if each.entry["size"] >= LARGE_MOVE]
        return drift_warning(large, self.path.name, "Another mix of classes can also cause that. ")

    def _drift(self, rows: ModelInputs, effects: DriftEffects) -> list[str]:
        """A warning on the first rows in which columns that the model uses have moved."""
        if self._has_drifted:
            return []
        moved = effects.weighed(effects.profile.moved(rows.features, self.model.pipeline), rows)
        warning = drift_warning([each for each in moved if each["matters"]], self.path.name)
        self._has_drifted = bool(warning)
        return warning


def _joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def find_checkpoint(given: str | Path) -> Path:
    """``given``, or the one model in that run's or task's folder."""
    path = Path(given).expanduser()
    found = sorted([*path.glob("model.ckpt"), *path.glob("*/model.ckpt")]) if path.is_dir() else []
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} models. Give the path of one, such as {found[0]}.")
    return found[0] if found else path


def destination(option: str, given: str | Path | None, suffixes: tuple[str, ...], taken: list[Path]) -> Path | None:
    """A path to write to that would replace none of ``taken``."""
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{option} must name a {' or '.join(suffixes)} file; got {given}.")
    if any(path.resolve() == other.resolve() for other in taken):
        raise InputError(f"{option}={given} would replace a file that this command uses. Choose another name.")
    check_holds_no_answers(path)
    return path


def checked_device(name: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA asserts
        raise InputError(f"device={name} cannot be used ({str(error).splitlines()[0]}). Try device=cpu.") from None
