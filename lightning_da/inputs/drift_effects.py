"""What the columns that moved do to a model's predictions, found by giving them their earlier values again."""

import dataclasses
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lightning_da.core.values import Values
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
_CELLS = 2**22


@dataclasses.dataclass(frozen=True)
class DriftEffects:
    profile: Profile
    pipeline: "Pipeline"
    predict: Callable[[Any], Any]

    @cached_property
    def owners(self) -> list[Owner]:
        return feature_owners(self.pipeline)[: self.profile.cuts.shape[1]]

    def weighed(self, moved: Moved, rows: ModelInputs) -> Moved:
        """Each with its ``effect`` and whether it ``matters``. Those that do come first.

        The effect is a permutation importance: the share of the probability that changes class, or the root mean square
        change in deviations of the labels. It is taken with the other moved columns put back, since one that is far off
        hides the rest. Where columns matter only together, as in an embedding, all that have any effect do.
        """
        if not moved:
            return []
        names = [each["column"] for each in moved]
        measured = names[:_MOST_COLUMNS]
        budget = min(_PREDICTED_ROWS, _CELLS // rows.features.shape[1]) // (len(measured) + 2)
        rows = rows.part(np.resize(np.random.default_rng(0).permutation(rows.size), np.clip(budget, 10, _ROWS)))
        versions = [self.restored(rows, kept) for kept in (names, [], *({*names} - {name} for name in measured))]
        found, outcome = self.predict(ModelInputs.joined(versions).given), self.pipeline.schema.outcome
        if isinstance(outcome, Values):
            base, *others = np.split(found.values / outcome.scale, len(versions))
            together, *own = (float(np.sqrt(np.mean(np.square(each - base)))) for each in others)
        else:
            base, *others = np.split(found.probabilities, len(versions))
            together, *own = (float(np.abs(each - base).sum(1).mean() / 2) for each in others)
        return with_effects(moved, dict(zip(measured, own, strict=True)), together)

    def restored(self, rows: ModelInputs, names: Collection[str], keeps_order: bool = False) -> ModelInputs:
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


def with_effects(moved: Moved, effects: dict[str, float], together: float) -> Moved:
    """``effects`` are those of some columns alone, and ``together`` is that of all."""
    are_shared = together >= LEAST_EFFECT and (
        len(effects) < len(moved) or max(effects.values(), default=0) < LEAST_EFFECT
    )
    weighed = []
    for each in moved:
        if (effect := effects.get(each["column"])) is None:
            weighed.append(each | {"effect": None, "matters": are_shared})
        else:
            matters = effect >= LEAST_EFFECT or (are_shared and round(effect, 4) > 0)
            weighed.append(each | {"effect": round(effect, 4), "matters": matters})
    return sorted(weighed, key=lambda each: (not each["matters"], -(each["effect"] or 0) * each["size"]))
