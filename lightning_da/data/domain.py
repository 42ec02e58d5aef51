"""One domain's rows and labels, as the user has them."""

import copy
import hashlib
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from lightning_da.backbones.class_names import embed_class_names
from lightning_da.core.errors import InputError, check_choice, suggestion
from lightning_da.core.schema import CLASSIFICATION, REGRESSION, TASKS
from lightning_da.core.values import are_values
from lightning_da.data.outside import Outside
from lightning_da.inputs.columns import ColumnIndex, listed
from lightning_da.inputs.contents import Request
from lightning_da.inputs.datasets import RowsOnly, as_dataset, needs_dataset, rows_at
from lightning_da.inputs.encoding.cells import as_typed_table
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.encoding.words import Counts, Running
from lightning_da.inputs.label_values import as_values
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.row_roles import as_groups, as_weights, one_a_row
from lightning_da.inputs.rows import Rows, chunk_indices, shape_of_a_row, take
from lightning_da.inputs.rules import LATEST
from lightning_da.inputs.selection import picked, select_rows
from lightning_da.inputs.series.windows import Windows
from lightning_da.inputs.series_features.features import SeriesFeatures
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_frame, as_table
from lightning_da.inputs.tables.numbers import as_numbers
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.tables.table import Table
from lightning_da.inputs.tables.typed import Column, digest_of

_BY_ROW = ("labels", "ids", "groups", "weights", "scored", "index", "words", "paths", "outside", "_row_numbers")


class Grouping(NamedTuple):
    """How a task's rows are grouped."""

    by: str | None = None
    """In words that complete "Rows are grouped by ...", or ``None`` if every row stands alone."""
    inferred: bool = False


@dataclass(eq=False)
class Domain:
    """A named set of rows.

    Args:
        name: Used in messages, results and folder names.
        rows: An array, memory map, tensor or sparse matrix with the rows along its first axis; a pandas or Polars
            DataFrame with columns of any type; or a ``Dataset`` or ``DataLoader`` of ``x``, ``(x, label)`` or dicts.
        labels: A class or a value for each row; for your own module, any numbers. By default, those in the Dataset's
            items, if any.
        ids: What the predictions call each row; by default its position, from 0.
        columns: The features' names; by default those of a DataFrame.
        groups: What each row is of, such as a patient, so that no fold parts such rows: a value for each row, or the
            name of a column, which is then no feature.
        weights: How much each row of a source counts, given in the same ways.
    """

    name: str
    rows: Any
    labels: Any = None
    ids: Any = None
    columns: list[str] | None = None
    groups: Any = None
    weights: Any = None

    group_column: str | None = field(default=None, init=False, repr=False)
    grouping: "Grouping | None" = field(default=None, init=False, repr=False)
    """Once a task has settled its groups. They are then integer codes, or ``None`` if every row stands alone."""
    index: Any = field(default=None, init=False, repr=False)
    """That of the DataFrame that the rows came in."""
    labels_in_items = False
    """Whether the Dataset's items hold the labels. Only single labels are also copied to ``labels``."""
    words: "Counts | None" = field(default=None, init=False, repr=False)
    """The sparse counts of a table's texts."""
    paths: np.ndarray | None = field(default=None, init=False, repr=False)
    """Of the images or sounds that the rows were read from."""
    windows: Windows | None = field(default=None, init=False, repr=False)
    """Of series: the windows that the rows are, or that they were made of."""
    all_windows: Windows | None = field(default=None, init=False, repr=False)
    """Of a log that is a source: also those that have no label, as a target has them."""
    scored: np.ndarray | None = field(default=None, init=False, repr=False)
    """Which of a target's rows have a label, if only some may. The other entries of ``labels`` mean nothing."""
    outside: Outside | None = field(default=None, init=False, repr=False)
    """What a model that was fitted elsewhere says of the rows."""
    _raw: list[Column] | None = field(default=None, init=False, repr=False)
    _encoded_by: str | None = field(default=None, init=False, repr=False)
    _label_form = None
    _place: object = field(default=None, init=False, repr=False)
    _row_numbers = None

    def __post_init__(self) -> None:
        self.rows = as_frame(self.rows)
        self.index = self.rows.index if hasattr(self.rows, "iloc") else None
        self.windows = self.rows if isinstance(self.rows, Windows) else None
        groups, weights, self.groups, self.weights = self.groups, self.weights, None, None
        if needs_dataset(self.rows):
            self.rows = as_dataset(self.rows, self.name)
        else:
            table = as_table(self.rows, self.name, self.columns)
            is_whole = isinstance(table, Frame) and _names(groups, weights)  # a long id would be rounded as a float
            self.rows, self.columns = table if is_whole else _numbers_if_plain(table), table.names
            if isinstance(table, Matrix):
                self._place, self._row_numbers = table.place, table.row_numbers
        if len(self.rows) == 0:
            raise InputError(f"{self.name} has no rows. Give it some, or choose another domain.")
        if self.labels is None and isinstance(self.rows, Dataset):
            self.labels_in_items, self.labels = _labels_of_dataset(self.rows)
        if self.labels is not None:
            given = np.asarray(self.labels.detach().cpu() if isinstance(self.labels, Tensor) else self.labels)
            self.labels = as_label_array(given, self.name)
            self._label_form = (given.dtype, given.shape[1:] if len(given) == len(self) else ())
        self.ids = np.arange(len(self)) if self.ids is None else np.asarray(self.ids)
        if self.columns is not None and self.row_shape != (len(self.columns),):
            raise InputError(f"{self.name} has {len(self.columns)} column names for rows of shape {self.row_shape}.")
        for what, values in (("labels", self.labels), ("ids", self.ids)):
            if values is not None and len(values) != len(self):
                raise InputError(f"{self.name} has {len(self)} rows but {len(values)} {what}. Give one for each row.")
        vars(self).update(vars(self.with_roles(groups, weights)))

    def with_roles(self, groups: Any, weights: Any, is_target: bool = False) -> "Domain":
        """With these groups and weights, where they are not ``None``. A target may lack their columns."""
        domain, request = self._without(_names(groups, weights)), Request(in_python=True)
        if (column := self._role("groups", groups, is_target)) is not None:
            name = column.names[0] if isinstance(groups, str) else None
            required = not is_target and self.labels is not None
            domain = domain._with(groups=as_groups(column, required), group_column=name, grouping=None)
        if not is_target and (column := self._role("weights", weights, is_target)) is not None:
            domain = domain._with(weights=as_weights(column, request))
        return domain

    def _role(self, role: str, given: Any, is_target: bool) -> Table | None:
        if not isinstance(given, str):
            return None if given is None else one_a_row(given, len(self), self.name, role)
        if (position := ColumnIndex(self.columns or [], self.name).find(given)) is not None:
            return as_typed_table(self.table.pick([position]))
        if is_target:
            return None
        has = f"Its columns are {listed(self.columns, 20)}." if self.columns else "Give one value for each row."
        raise InputError(
            f'{self.name} has no column "{given}" for data.{role}.{suggestion(given, self.columns or [])} {has}'
        )

    def _without(self, names: Sequence[str]) -> "Domain":
        index = ColumnIndex(self.columns or [], self.name) if names else None
        if index is None or not (dropped := {index.find(name) for name in names} - {None}):
            return self
        if not (kept := [position for position in range(len(index.names)) if position not in dropped]):
            raise InputError(f"{self.name} has no feature columns, only {listed(names)}. Give it some.")
        table, columns = self.table, [index.names[position] for position in kept]
        rest = Frame(table.place, table.frame.iloc[:, kept], columns) if isinstance(table, Frame) else table.pick(kept)
        return self._with(rows=_numbers_if_plain(rest), columns=columns)

    def grouped(self, codes: np.ndarray | None, grouping: "Grouping") -> "Domain":
        return self._with(groups=codes, grouping=grouping)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def row_shape(self) -> tuple[int, ...]:
        return (len(self.rows.names),) if self.awaits_encoding else shape_of_a_row(self.rows)

    @property
    def awaits_encoding(self) -> bool:
        """Whether ``rows`` is still a table of cells."""
        return isinstance(self.rows, Table | Frame)

    @property
    def matrix(self) -> Matrix:
        """``rows``, able to name its cells as they were given."""
        return Matrix(self._place or self.name, self.rows, self.columns, self._row_numbers)

    @property
    def table(self) -> Table | Frame | Matrix:
        """``rows``, unless they are a Dataset, with their columns' names."""
        return self.rows if self.awaits_encoding else self.matrix

    def encoded(self, encoded: Encoded, columns: list[str] | None, raw: list[Column], digest: str | None) -> "Domain":
        """With its table's features as rows. ``digest`` is that of the encoding, if they needed one."""
        return self._with(rows=encoded.rows, words=encoded.words, columns=columns, _raw=raw, _encoded_by=digest)

    def with_windows(self, windows: Windows) -> "Domain":
        """With its rows as series."""
        return self._with(rows=windows, windows=windows, columns=None, labels_in_items=False)

    @property
    def unscored(self) -> np.ndarray:
        """The numbers of the rows whose entries in ``labels`` mean nothing."""
        return np.zeros(0, np.int64) if self.scored is None else np.flatnonzero(~self.scored)

    def with_series_features(self, rows: np.ndarray, digest: str) -> "Domain":
        """With these features of its windows as rows. ``digest`` is that of the step that made them."""
        return self._with(rows=rows, _raw=[], _encoded_by=digest)

    def lacks_features(self, series: SeriesFeatures) -> bool:
        return self._encoded_by != series.digest

    def features_for(self, pipeline: Pipeline, device: str = "cpu") -> Encoded:
        """Its rows as ``pipeline`` takes them, whichever pipeline they were made for."""
        encoding, series = pipeline.encoding, pipeline.series
        if self.windows is not None:
            if series is not None and not self.lacks_features(series):
                return Encoded(self.rows)
            return pipeline.encode(self.windows, self.name, None, device)
        if encoding is None or self._raw is None:
            return pipeline.encode(self.rows, self.name, self.columns, device)
        if self._encoded_by == encoding.digest:
            return Encoded(self.rows, self.words)
        kinds = {column.name: column.kind for column in self._raw}
        if other := [name for name, reading in encoding.readings.items() if kinds.get(name) != reading.kind]:
            raise InputError(f"{self.name} lacks columns as the model reads them: {listed(other)}. Give it the table.")
        return encoding(self._raw, self.name, Running(device))

    def own_labels(self) -> np.ndarray | None:
        """The labels in the type and shape in which they were given, if they are numbers."""
        if self.labels is None or self.labels.dtype.kind not in "biuf":
            return None
        if self._label_form is None or self._label_form[0].kind not in "biuf":
            return self.labels
        return self.labels.astype(self._label_form[0]).reshape(len(self), *self._label_form[1])

    def typed_columns(self) -> Iterator[Column]:
        """The features as the user has them: neither encoded, filled nor scaled. Nameless ones are numbered from 1."""
        if self._raw is not None:
            yield from self._raw
        elif isinstance(self.rows, np.ndarray | SparseRows):
            for index, values in enumerate(self.rows.by_column() if isinstance(self.rows, SparseRows) else self.rows.T):
                yield Column(self.columns[index] if self.columns else str(index + 1), "number", values)

    def check_finite(self) -> None:
        """Refuse NaN, infinity and values beyond float32. Datasets are not read for this."""
        self.with_columns(self.columns, self.row_shape, self.name)

    def with_columns(
        self,
        columns: Sequence[str] | None,
        row_shape: Sequence[int],
        owner: str,
        allow_missing: bool = False,
        rules: int = LATEST,
    ) -> "Domain":
        """This domain with the columns that ``owner`` has, matched by name if both have names."""
        request = Request(allow_missing=allow_missing, in_python=True, source_name=owner, rules=rules)
        rows = select_rows(self.rows, self.name, columns, row_shape, request, self.columns)
        return self if rows is self.rows else self._with(rows=rows, columns=columns and list(columns))

    def part(self, indices: np.ndarray) -> "Domain":
        """The chosen rows. A matrix's are copied."""
        rows = rows_at(self.rows, indices)
        parts = {name: whole[indices] for name in _BY_ROW if (whole := getattr(self, name)) is not None}
        raw = self._raw and [column._replace(values=column.values.take(indices)) for column in self._raw]
        return self._with(rows=rows, _raw=raw, windows=self.windows and self.windows.part(indices), **parts)

    def with_rows(self, rows: Rows) -> "Domain":
        return self._with(rows=rows)

    def labelled_as(self, given: "Domain") -> "Domain":
        """The reverse of :meth:`unlabelled`. ``given`` has the same rows, perhaps not yet encoded."""
        rows = given.rows if isinstance(given.rows, Dataset) and self.windows is None else self.rows
        kept = {name: getattr(given, name) for name in ("labels", "labels_in_items", "scored", "ids", "paths")}
        return self._with(rows=rows, **kept)

    def with_values(self) -> "Domain":
        """With its labels as the values of a regression, even if they are whole."""
        if self.labels is None or self.labels.ndim != 1:
            return self
        if self.labels.dtype.kind not in "biuf":
            cells, request = self.labels.tolist(), Request(in_python=True)
            return self._with(labels=as_values(cells, lambda row: f"{self.name}, row {row + 1}", request, None))
        return self._with(labels=self.labels.astype(np.float64))

    def with_paths(self, paths: Sequence[Path] | None) -> "Domain":
        return self._with(paths=None if paths is None else np.array([str(path.absolute()) for path in paths], object))

    def renamed(self, name: str) -> "Domain":
        return self._with(name=name)

    def unlabelled(self) -> "Domain":
        """Without the labels, and without the ids, which for images name the classes' folders."""
        rows = RowsOnly(self.rows) if isinstance(self.rows, Dataset) and self.windows is None else self.rows
        ids = np.arange(len(self))
        return self._with(rows=rows, labels=None, labels_in_items=False, scored=None, ids=ids, paths=None)

    def _with(self, **changes: Any) -> "Domain":
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def fingerprint(self) -> str:
        """A digest of the rows, labels, ids, column names, and any groups and weights given.

        A Dataset may supply its own for the rows.
        """
        digest = hashlib.sha256()
        if self.windows is not None:
            digest.update(self.windows.fingerprint().encode())
        elif self._encoded_by is not None:  # the cells, since encoding text rounds differently on other machines
            digest.update(digest_of(self._raw or []).encode())
        elif hasattr(self.rows, "fingerprint"):
            digest.update(self.rows.fingerprint().encode())
        else:
            for indices in chunk_indices(self.rows):
                digest.update(take(self.rows, indices, seeds=indices).contiguous().numpy().data)
        labels = None if self.labels is None else self.labels.tolist()
        digest.update(repr((self.row_shape, labels, self.ids.tolist(), self.columns)).encode())
        for values in (None if self.grouping and self.grouping.inferred else self.groups, self.weights):
            digest.update(b"" if values is None else repr(values.tolist()).encode())
        return digest.hexdigest()[:32]


def _names(*roles: Any) -> list[str]:
    return [role for role in roles if isinstance(role, str)]


def _numbers_if_plain(table: Table | Frame | Matrix) -> np.ndarray | Table | Frame:
    if isinstance(table, Table):
        return table
    own = picked(table, None, request := Request(allow_missing=True, in_python=True))
    if isinstance(own, Matrix):
        return own.values
    with suppress(InputError):
        return table if own.declared else as_numbers(own, request)  # type: ignore[return-value]
    return table  # type: ignore[return-value]


def named_classes(classes: Sequence[Any], backbone: str | Mapping[str, Any], name: str) -> Domain:
    """One row for each class: its name's embedding."""
    names = list(dict.fromkeys(map(str, classes)))
    if (rows := embed_class_names(backbone, names)) is None:
        raise InputError("Class names without a source need a backbone that also embeds text: backbone=siglip_base.")
    return Domain(name, rows, names)


def _labels_of_dataset(dataset: Any) -> tuple[bool, list[Any] | None]:
    first = dataset[0]
    if not isinstance(first, tuple | list) or len(first) < 2:
        return False, None
    if np.prod(np.shape(first[1])) != 1:  # masks may be as large as the rows
        return True, None
    labels = (dataset[index][1] for index in range(len(dataset)))
    return True, [label.item() if isinstance(label, Tensor) else label for label in labels]


def as_label_array(labels: Any, name: str) -> np.ndarray:
    """Text, integers if all labels are whole, or else the numbers as they are. Among numbers, "1" is 1."""
    array = np.asarray(labels)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim == 0:
        raise InputError(f"The labels of {name} must be one a row; got {array.item()!r}.")
    if array.dtype.kind == "O":
        for row, label in enumerate(array):
            if not isinstance(label, str | int | float | np.generic) or label != label:
                raise InputError(f"{name}, row {row + 1}: the label is missing ({label!r}). Fill it in.")
        cells = array.tolist()
        if any(isinstance(label, str) for label in cells) and not all(isinstance(label, str) for label in cells):
            with suppress(ValueError):
                cells = [float(label) if isinstance(label, str) else label for label in cells]
        array = np.asarray(cells)
    if array.dtype.kind != "f":
        return array if array.dtype.kind in "biu" else array.astype(str)
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(f"{name}, row {bad[0, 0] + 1}: the label {array[tuple(bad[0])]} is not a number. Fill it in.")
    whole = array.ndim == 1 and (array == np.round(array)).all() and np.abs(array).max(initial=0) < 2.0**63
    return array.astype(np.int64) if whole else array


def by_domain(role: Any, domains: Sequence[Sized]) -> list[Any]:
    """Groups or weights for each domain, from a column's name, a list with an entry for each, or one for all rows."""
    if role is None or isinstance(role, str):
        return [role] * len(domains)
    if isinstance(role, list | tuple) and len(role) == len(domains) and all(np.ndim(each) for each in role):
        return list(role)
    if len(domains) == 1 or np.ndim(role) == 0:
        return [role] * len(domains)
    return np.split(np.asarray(role), np.cumsum([len(domain) for domain in domains[:-1]]))


def for_task(task: str, sources: Sequence[Domain], others: Sequence[Domain] = ()) -> list[Domain]:
    """All the domains, with labels as values if ``task`` or any source's labels call for a regression."""
    check_choice("task", task, TASKS)
    continuous = next((source for source in sources if are_values(source.labels)), None)
    if continuous is not None and task == CLASSIFICATION:
        row = int(np.argmax(continuous.labels != continuous.labels.round()))
        raise InputError(
            f"{continuous.name}, row {row + 1}: the label {continuous.labels[row]} is not a class. "
            "Classes are text or whole numbers; to predict a quantity, set the task to regression."
        )
    regresses = task == REGRESSION or continuous is not None
    return [domain.with_values() if regresses else domain for domain in (*sources, *others)]
