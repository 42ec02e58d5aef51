"""What the columns that moved do to a model's predictions, found by giving them their earlier values again."""

import dataclasses
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lightning_da.core.expectation import AnyPredictions, certainty
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.drift import Moved, Profile
from lightning_da.inputs.encoding.encoders import Categories
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.feature_owners import Owner, feature_owners
from lightning_da.inputs.model_inputs import ModelInputs
from lightning_da.inputs.tables.table import Table, is_text

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

LEAST_EFFECT = 0.02
"""From this on, a column matters."""
_ROWS, _PREDICTED_ROWS, _MOST_COLUMNS = 300, 3000, 30
_GAP_ROWS, _CELLS = 1000, 2**22
_COSTLY_POINTS, _COSTLY_RATIO = 2, 1.02
"""A loss of accuracy, and a rise of the RMSE."""
_LARGE_PART = 0.15
"""Of the difference between two rows' predictions."""
_DEVIATIONS = 3.29
"""In the width of a 90% interval."""


@dataclasses.dataclass(frozen=True)
class DriftEffects:
    profile: Profile
    pipeline: "Pipeline"
    predict: Callable[[ModelInputs], AnyPredictions] | None
    """``None`` if the model's predictions are stored ones. Every column then matters."""
    informative: np.ndarray
    """For each feature, whether the source shows that it tells of the label."""

    @cached_property
    def owners(self) -> list[Owner]:
        return feature_owners(self.pipeline)[: self.profile.cuts.shape[1]]

    @cached_property
    def _informative_columns(self) -> set[str]:
        return {owner.column for owner, tells in zip(self.owners, self.informative, strict=False) if tells}

    def weighed(self, moved: Moved, rows: ModelInputs) -> Moved:
        """Each with its ``effect`` and whether it ``matters``. Those that do come first.

        The effect is a permutation importance: the share of the probability that changes class, or the root mean square
        change in deviations of the labels. It is taken with the other moved columns put back, since one that is far off
        hides the rest. Most models respond a little to noise, so a column that tells nothing of the label matters only
        if its move is costly, or its effect is a large part of all that sways the model. Where columns matter only
        together, as in an embedding, all that have any effect do.
        """
        if not moved or self.predict is None:
            return [each | {"effect": None, "matters": True} for each in moved]
        names = [each["column"] for each in moved]
        groups = [names, *([name] for name in names[:_MOST_COLUMNS] if names[1:])]
        budget = min(_PREDICTED_ROWS, _CELLS // rows.features.shape[1]) // (len(groups) + 1)
        size = int(np.clip(budget, 10, _ROWS))
        n_rows, rows = min(size, rows.size), _resized(rows, size)
        versions = [self._restored(rows, {*names} - {*group}) for group in ([], *groups)]
        found = self.predict(ModelInputs.joined(versions))
        fields = (np.split(field, len(versions)) for field in found)
        base, *others = (type(found)(*own) for own in zip(*fields, strict=True))
        together, *own = (
            self._judged(group, each, base, rows, n_rows) for group, each in zip(groups, others, strict=True)
        )
        alone = dict(zip(names, own or [together], strict=False))
        are_shared = together[1] and (len(alone) < len(names) or not any(matters for _, matters in own))
        weighed = []
        for each in moved:
            effect, matters = alone.get(each["column"], (None, False))
            weighed.append(each | {"effect": effect, "matters": matters or (are_shared and effect != 0)})
        return sorted(weighed, key=lambda each: (not each["matters"], -(each["effect"] or 0) * each["size"]))

    def _judged(
        self, names: Collection[str], given: Any, restored: Any, rows: ModelInputs, n_rows: int
    ) -> tuple[float, bool]:
        """The effect of these columns' move, and whether it matters. ``n_rows`` of the rows are distinct."""
        if isinstance(outcome := self.pipeline.schema.outcome, Values):
            effect, error = _gap(given, restored) / outcome.scale, certainty(restored) / _DEVIATIONS
            spread = math.sqrt(2) * restored.values.std() / outcome.scale
            is_costly = math.hypot(error, effect * outcome.scale) >= _COSTLY_RATIO * error
        else:
            effect = float(np.abs(given.probabilities - restored.probabilities).sum(1).mean() / 2)
            spread = np.abs(restored.probabilities - np.roll(restored.probabilities, 1, 0)).sum(1).mean() / 2
            chosen = np.take_along_axis(restored.probabilities, given.probabilities.argmax(1)[:, None], 1)[:, 0]
            losses = 100 * (restored.probabilities.max(1) - chosen)
            is_costly = losses.mean() - _DEVIATIONS / 2 * losses.std() / math.sqrt(n_rows) >= _COSTLY_POINTS
        informs = not self._informative_columns.isdisjoint(names)
        own = rows.features[:, np.flatnonzero([owner.column in names for owner in self.owners])]
        is_stuck = np.array_equal(own[1:], own[:-1], equal_nan=True)  # which changes half of what shuffling does
        least = LEAST_EFFECT if informs or is_costly else max(LEAST_EFFECT, _LARGE_PART * spread)
        return round(effect, 4), bool(effect >= least / (2 if is_stuck else 1))

    def realignment_gap(self, weighed: Moved, rows: ModelInputs) -> float:
        """What the predictions lose if it was the measurement of the columns that matter that moved.

        That is points of accuracy, or for values their root mean square change.
        """
        if self.predict is None or not (names := {each["column"] for each in weighed if each["matters"]}):
            return 0.0
        rows = _resized(rows, max(rows.size, min(_GAP_ROWS, _CELLS // rows.features.shape[1])))
        return _gap(self.predict(rows), self.predict(self._restored(rows, names, keeps_order=True)))

    def _restored(self, rows: ModelInputs, names: Collection[str], keeps_order: bool = False) -> ModelInputs:
        """With these columns' values drawn from the profile: at random, or as each row ranks among ``rows``."""
        random, features = np.random.default_rng(0), np.array(rows.features[:], np.float64)
        quantiles = random.random((rows.size, len(self.owners)))
        chosen = np.flatnonzero([owner.column in names for owner in self.owners])
        if keeps_order:
            own = np.where(np.isnan(features[:, chosen]), np.inf, features[:, chosen])
            ranks = np.lexsort((quantiles[:, chosen], own), axis=0).argsort(0)
            filled = np.isfinite(own).sum(0).clip(min=1)
            quantiles[:, chosen] = np.where(np.isfinite(own), (ranks + 0.5) / filled, quantiles[:, chosen])
        features[:, chosen] = self.profile.values_at(quantiles)[:, chosen]
        words, shuffled = rows.encoded.words, random.permutation(rows.size)
        if words is not None and self.owners[-1].column in names and not keeps_order:
            words = words[shuffled]
        table = rows.table and self._with_cells(rows.table, features, names, None if keeps_order else shuffled)
        return ModelInputs(Encoded(features, words), table)

    def _with_cells(
        self, table: Table, features: np.ndarray, names: Collection[str], shuffled: np.ndarray | None
    ) -> Table:
        """Numbers follow ``features``. With ``shuffled``, a category takes the source's commonest values in turn."""
        columns, index = list(table.columns), ColumnIndex(table.names, table.place)
        encoders = self.pipeline.encoding.encoders if self.pipeline.encoding else {}
        firsts = {owner.column: (feature, owner) for feature, owner in reversed(list(enumerate(self.owners)))}
        for name in names:
            if (position := index.find(name)) is None:
                continue
            (feature, owner), column, encoder = firsts[name], columns[position], encoders.get(name)
            if owner.number is not None:
                cells = pa.array(owner.as_given(features[:, feature]))
            elif shuffled is None:
                continue
            elif isinstance(encoder, Categories):
                spelled = {code: text for text, code in encoder.spellings.items()}
                common = [spelled[code] for code in sorted({*encoder.levels, 0, 1}) if code in spelled]
                cells = pa.array(np.array(common, object)[shuffled % len(common)])
            else:
                cells = column.take(shuffled).combine_chunks()
            with suppress(pa.ArrowException):  # whole numbers in another unit stay fractions
                cells = cells.cast(column.type if is_text(column) or column.null_count < len(column) else cells.type)
            columns[position] = pa.chunked_array([cells])
        return dataclasses.replace(table, columns=columns)


def _resized(rows: ModelInputs, size: int) -> ModelInputs:
    """A sample of them. A few rows are repeated, since each copy gets other values."""
    return rows.part(np.resize(np.random.default_rng(0).permutation(rows.size), size))


def _gap(given: AnyPredictions, realigned: AnyPredictions) -> float:
    """The points of accuracy that ``given`` loses if ``realigned`` is right; or for values, their RMS difference."""
    if isinstance(given, ValuePredictions) or isinstance(realigned, ValuePredictions):
        return float(np.sqrt(np.mean(np.square(given[0] - realigned[0]))))
    chosen = given.probabilities.argmax(1)[:, None]
    return 100 * float(np.take_along_axis(given.probabilities - realigned.probabilities, chosen, 1).mean())
