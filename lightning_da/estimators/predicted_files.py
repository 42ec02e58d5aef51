"""A user's data together with the predictions of a model that was fitted elsewhere."""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lightning_da.core.errors import InputError, check_flag, check_options
from lightning_da.core.schema import REGRESSION
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain
from lightning_da.data.file_arguments import Inputs, as_inputs, for_each
from lightning_da.data.files import Files, _Loaded
from lightning_da.data.outside import Outside, rows_of
from lightning_da.data.tasks import Paths, Task
from lightning_da.inputs.columns import ColumnIndex, name_key
from lightning_da.inputs.contents import Layout, Request
from lightning_da.inputs.media.reading import medium_of
from lightning_da.inputs.options import Names, as_names
from lightning_da.inputs.readers.formats import read_whole
from lightning_da.inputs.readers.in_memory import InMemory
from lightning_da.inputs.tables.table import LABEL_NAMES, Table
from lightning_da.methods.outside import calling
from lightning_da.methods.outside.meaning import Meaning, Returned
from lightning_da.methods.outside.model import OutsideModel
from lightning_da.methods.outside.stored import columns_of, joined, read_stored

_CONVENTIONAL = (*LABEL_NAMES, "id", "index", "")
_MOST_PATHS = 9


class PredictedFiles(Files):
    """:class:`Files` with what a model of your own predicts for their rows, as ``data=predictions`` builds them.

    Args:
        predictions: The columns that hold its stored predictions: classes or values, a probability for each class,
            or both. The target must have them, and the source may.
        source_predictions: A file of them for each source, joined to its rows by id.
        target_predictions: The same for each target.
        trained_on_source: Whether the model was fitted on the source's rows. By default that is judged.
        model: In Python, the model itself in place of its predictions, as :func:`assess` takes it.
        options: The arguments of :class:`Files`. ``classes`` name the model's scores, in order.

    Examples:
        >>> import pandas as pd
        >>> lab = pd.DataFrame({"x": [0.1, 0.2, 0.8, 0.9], "label": ["a", "a", "b", "b"]})
        >>> field = pd.DataFrame({"x": [0.3, 0.7], "p_b": [0.2, 0.9]})
        >>> PredictedFiles(lab, field, predictions="p_b").read("target").outside.outputs.predicted.tolist()
        ['a', 'b']
    """

    def __init__(
        self,
        source: Inputs = None,
        target: Inputs = None,
        *,
        predictions: Names = None,
        source_predictions: Paths = None,
        target_predictions: Paths = None,
        trained_on_source: bool | None = None,
        model: Any = None,
        **options: Any,
    ) -> None:
        check_options("data", Files, options)
        if trained_on_source is not None:
            check_flag("data.trained_on_source", trained_on_source)
        self.columns_given, self.model, self.trained_on_source = list(as_names(predictions)), model, trained_on_source
        if len(self.columns_given) == 1 and not target_predictions and Path(self.columns_given[0]).is_file():
            target_predictions = self.columns_given.pop()
        if (model is None) == (not self.columns_given and not target_predictions):
            raise InputError(
                "Name the columns that hold the model's predictions with data.predictions=NAME, or their file with "
                "data.target_predictions=FILE."
                if model is None
                else "Give the model or its stored predictions, and not both."
            )
        if model is not None:
            calling.check_model(model)
            options["task"] = calling.task_of(model) if options.get("task", "auto") == "auto" else options["task"]
        sides = [_each(source), _each(target)]
        self._as_given = [rows for side in sides for rows in side]
        source, target = ([calling.as_table(rows) for rows in side] for side in sides)
        super().__init__(source, target, **options)
        if not self.sources:
            raise InputError("Give labelled rows like those that the model was fitted on, as data.source.")
        self._files = [
            *for_each("source", self.sources, source_predictions, "predictions"),
            *for_each("target", self.targets or self.sources, target_predictions, "predictions"),
        ]

    def known_classes(self, task: Task) -> list[Any] | None:
        known, outside = super().known_classes(task), self.domain(task.target).outside
        return None if known is None or outside is None else list(dict.fromkeys([*known, *outside.classes]))

    def notes(self) -> list[str]:
        own = "Columns are encoded, filled and scaled only for the models that judge and correct yours."
        return [own, *super().notes()]

    def columns(self) -> list[dict[str, str]]:
        held = set(map(name_key, self.columns_given))
        treatment = {"treatment": "holds the model's predictions"}
        return [each | treatment if name_key(each["column"]) in held else each for each in super().columns()]

    def fingerprints(self) -> dict[str, str]:
        """A model that is called again may round its values otherwise, so only its classes count."""
        found = super().fingerprints()
        for name in dict.fromkeys(task.target for task in self.tasks()):
            outside = self.domain(name).outside
            if outside is not None and outside.outputs is not None and (outside.classes or self.model is None):
                digest = hashlib.sha256(repr(outside.outputs.predicted.tolist()).encode())
                found[f"What the model predicts for {name}"] = digest.hexdigest()[:32]
        return found

    def _load(self) -> _Loaded:
        if (first := self._table(0, self._request)) is not None:
            self._request = dataclasses.replace(self._request, exclude=(*self._request.exclude, *self._unused(first)))
        loaded = super()._load()
        domains = [*loaded.first.domains, *loaded.as_read.values(), *loaded.as_targets.values()]
        by_name = {domain.name: domain for domain in domains}
        labels = {name: by_name[name].labels for task in loaded.tasks for name in task.sources}
        every = np.concatenate(list(labels.values()))
        known = [] if are_values(every) else np.unique(every).tolist()
        model, found, rows = self._predict(loaded, by_name, first, known)

        may_be_counts = len(known) > 2 and self._options.task == "auto" and every.dtype.kind == "i"
        if may_be_counts and any(each.has_fractions for each in found.values()):
            self._options = dataclasses.replace(self._options, task=REGRESSION)
            self._request = dataclasses.replace(self._request, task=REGRESSION)
            return self._load()
        if known:
            meaning = Meaning.of(list(found.values()), list(map(labels.get, found)), known, self.classes)
            model = dataclasses.replace(model, meaning=meaning)
        outputs = {name: model.meaning(returned, name) for name, returned in found.items()}
        for domain in domains:
            if (own := outputs.get(domain.name)) is not None and len(own.predicted) != len(domain):
                raise InputError(
                    f"There are {len(own.predicted):,} predictions for the {len(domain):,} windows of {domain.name}. "
                    "Cut the windows as your model takes them, and give them as an array."
                )
            domain.labels = model.meaning.as_its_own(domain.labels)
            domain.outside = Outside(own, model.meaning.classes, model, rows.get(domain.name), self.trained_on_source)
        if known and outputs[loaded.tasks[0].target].probabilities is None:
            loaded.notes.append("The model gives no probabilities, so each confidence is 1, and the AUC says little.")
        return loaded

    def _predict(
        self, loaded: _Loaded, domains: dict[str, Domain], first: Table | None, classes: list[Any]
    ) -> tuple[OutsideModel, dict[str, Returned], dict[str, Any]]:
        """The model, as yet without a meaning; what it gives for each domain; and the rows that it was given."""
        selection, targets = loaded.first.steps.selection, [task.target for task in loaded.tasks]
        layout = Layout(0) if selection is None else selection.layout
        roles = (layout.label, self._request.id and layout.id, *layout.unused)  # it may need a column called id
        features, others = calling.model_features(self.model, layout), list(filter(None, roles))
        model = OutsideModel(Meaning([]), features, others, self.columns_given, self.model)
        found, rows, tables = dict[str, Returned](), dict[str, Any](), {0: first}
        is_split = self._split_by is not None
        for number, name in enumerate(
            dict.fromkeys([*(each for task in loaded.tasks for each in task.sources), *targets])
        ):
            place, is_target = 0 if is_split else min(number, len(self._as_given) - 1), name in targets
            if place not in tables:
                tables[place] = self._table(place, dataclasses.replace(self._request, like=layout, side="target"))
            if (table := tables[place]) is not None and is_split:
                table = table.take(self._positions[name])
            if self.model is None:
                file = self._files[int(is_target) if is_split else number]
                if (stored := self._stored(domains[name], table, file, layout, is_target)) is not None:
                    found[name] = read_stored(stored, classes and (self.classes or classes), self._request)
                    model = dataclasses.replace(model, columns=stored.names)
            else:
                is_file = table is not None and not table.is_from_program
                rows[name] = model.inputs(table if is_file else self._rows(domains[name], place))
                if is_target or not calling.is_ours(self.model):
                    found[name] = calling.call(self.model, rows[name], name)
        return model, found, rows

    def _table(self, place: int, request: Request) -> Table | None:
        """An input with all its columns, if it is a table that the model cannot be given as it came."""
        given = [*self.sources, *self.targets][place]
        if isinstance(given, InMemory):
            is_needed = hasattr(given.data, "columns") and (self.model is None or place == 0)
        else:
            is_needed = medium_of(given, self.backbone) is None
        found = read_whole(given, dataclasses.replace(request, labels="ignored")) if is_needed else None
        return found if isinstance(found, Table) else None

    def _unused(self, source: Table) -> list[str]:
        """The columns that hold predictions, or that the model says it does not take."""
        index, taken = ColumnIndex(source.names, source.place), set(calling.named_columns(self.model))
        if not taken & set(source.names):
            return [name for name in self.columns_given if index.matches(name)]
        return [name for name in source.names if name not in taken and name_key(name) not in _CONVENTIONAL]

    def _rows(self, domain: Domain, place: int) -> Any:
        given = self._as_given[place]
        if not isinstance(given, str | Path):
            given = calling.as_given(given)
            return rows_of(given, self._positions[domain.name]) if self._split_by is not None else given
        if domain.paths is not None or domain.windows is not None:
            raise InputError(
                f"Your model may read {given} in another way than lightning_da does. Give its rows as an array, or "
                "give the model's stored predictions with data.target_predictions=FILE."
            )
        return domain.matrix

    def _stored(
        self, domain: Domain, table: Table | None, file: Path | None, layout: Layout, is_needed: bool
    ) -> Table | None:
        """The columns of a domain's predictions. A source may do without."""
        if file is not None:
            return joined(file, domain, table, layout, self.columns_given, self._request)
        if table is not None and self.columns_given:
            index = ColumnIndex(table.names, table.place)
            if is_needed or any(map(index.matches, self.columns_given)):
                return columns_of(table, self.columns_given)
        if is_needed:
            raise InputError(f"{domain.name} has no columns. Give its predictions as data.target_predictions=FILE.")
        return None


def _each(given: Inputs) -> Sequence[Any]:
    """The inputs of one side. A list of texts is one input, unless it names files."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    if all(isinstance(each, str) for each in given) and len(given) > _MOST_PATHS and not os.path.exists(given[0]):
        return [given]
    return given if len(as_inputs("source", given)) == len(given) else [given]
