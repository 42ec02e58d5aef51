"""Brings one period up to date with the log and the labels."""

import dataclasses
import itertools
from functools import cached_property

import numpy as np

from lightning_da.core.errors import InputError, suggestion
from lightning_da.core.expectation import AnyPredictions
from lightning_da.core.outcome import UNKNOWN_CLASS, OpenClasses
from lightning_da.core.values import ValuePredictions
from lightning_da.inputs.columns import listed, name_key
from lightning_da.inputs.drift import Moved
from lightning_da.inputs.drift_effects import DriftEffects
from lightning_da.inputs.model_inputs import ModelInputs
from lightning_da.methods.base import Method
from lightning_da.monitoring import estimates
from lightning_da.monitoring.labels import NO_ID, LabelFiles, look_up
from lightning_da.monitoring.log import Log
from lightning_da.monitoring.store import Entry, Period, Store
from lightning_da.storage.model_drift import drift_effects, predicted
from lightning_da.storage.predicting import LARGE_MOVE

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 2**21
_MOST_LISTED = 100


@dataclasses.dataclass(frozen=True)
class Watcher:
    model: Method
    log: Log
    store: Store
    min_rows: int
    ignored: tuple[str, ...]

    def __post_init__(self) -> None:
        names = list(dict.fromkeys(owner.column for owner in self._effects.owners)) if self._effects else []
        names += (windowing.channels or []) if (windowing := self.model.pipeline.windowing) else []
        for name in (name for name in self.ignored if name_key(name) not in map(name_key, names)):
            raise InputError(f'The model has no column "{name}" to ignore.{suggestion(name, names)}')

    @cached_property
    def _effects(self) -> DriftEffects | None:
        return drift_effects(self.model)

    def update(self, name: str, labels: LabelFiles | None, file: str | None, is_stale: bool) -> Entry | None:
        """Store the period and give its entry, if its rows or labels have changed or the entry ``is_stale``."""
        is_logged = name in self.log.periods
        stored = self.store.read(name) if is_logged or is_stale or labels else None
        before = None if stored is None else stored.rows.tobytes()
        if (period := self._with_log(name, stored) if is_logged else stored) is None:
            return None
        if labels is not None:
            period.rows["label"] = labels.joined(period.rows["id"], period.rows["label"])
        if period.rows.tobytes() == before and not is_stale:
            return None
        period.entry = self._entry(name, period) | ({"file": file} if file else {})
        self.store.write(period)
        return period.entry

    def _with_log(self, name: str, stored: Period | None) -> Period:
        """``stored`` with the log's rows of that period. No row counts twice, and no label is lost.

        A log that has the whole period, grown or corrected, replaces it. One that has a part adds to it.
        """
        rows = self.log.rows(name)
        if stored is None:
            return self._predicted(name, rows, np.ones(len(rows), bool), None)
        is_new = ~np.isin(rows["key"], stored.rows["key"])
        if is_new.any() and (self.log.time is None or _covers(rows, stored.rows)):
            rows["label"] = _labels(rows, stored.rows, keeps_own=True)
            return self._predicted(name, rows, np.ones(len(rows), bool), None)
        stored.rows["label"] = _labels(stored.rows, rows, keeps_own=False)
        return self._predicted(name, rows, is_new, stored) if is_new.any() else stored

    def _predicted(self, name: str, rows: np.ndarray, chosen: np.ndarray, earlier: Period | None) -> Period:
        """``earlier`` and the ``chosen`` of the log's rows."""
        rows, effects, outcome = rows[chosen], self._effects, self.model.outcome
        outputs, counts = ([], np.zeros(())) if earlier is None else ([earlier.outputs], earlier.counts)
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // self.model.schema.n_features) if effects else 0
        sampled, samples, start = np.isin(np.arange(len(rows)), rows["key"].argsort()[: max(size, 1)]), [], 0
        for inputs in self.log.inputs(name, chosen):
            outputs.append(estimates.as_outputs(outcome, predicted(self.model, inputs)))
            own, start = np.flatnonzero(sampled[start : start + inputs.size]), start + inputs.size
            if effects is not None:
                counts = counts + effects.profile.counts(inputs.features)
                samples += [inputs.part(own)] if len(own) else []
        every = rows if earlier is None else np.concatenate([earlier.rows, rows])
        period = Period(every, np.concatenate(outputs), counts, [], 0.0)
        if effects is not None:
            sample = ModelInputs.joined(samples).part(rows["key"][sampled].argsort())  # whatever the log's order
            period.moved, period.gap = self._drift(effects, period, sample)
        if (records := self.model.records) is not None and records.channels is not None:
            found = records.channels.moved(np.concatenate(self.log.channels[name]), self.log.channel_names)
            period.moved = [
                each.entry | {"effect": None, "matters": each.entry["size"] >= LARGE_MOVE} for each in found
            ]
        if earlier is not None:
            _blend(period, earlier)
        return period

    def _drift(self, effects: DriftEffects, period: Period, sample: ModelInputs) -> tuple[Moved, float]:
        time = name_key(self.log.time or "")
        owners = [own._replace(advances=True) if name_key(own.column) == time else own for own in effects.owners]
        moved = effects.profile.differences(period.counts, len(period.rows), sample.features, owners)
        moved = effects.weighed(moved, sample)
        return moved, effects.realignment_gap(moved, sample)

    def _entry(self, name: str, period: Period) -> Entry:
        """What monitor.json says of it."""
        model, labels, is_small = self.model, period.rows["label"], len(period.rows) < self.min_rows
        predictions, known = estimates.as_predictions(model.outcome, period.outputs), ~np.isnan(labels)
        ignored, reasons = set(map(name_key, self.ignored)), []
        moved = [each for each in period.moved if not is_small and name_key(each["column"]) not in ignored]
        if names := [each["column"] for each in moved if each["matters"]]:
            reasons.append(f"The model relies on {listed(names, 5)}, which moved.")
        entry: Entry = {
            "period": name,
            "rows": len(labels),
            "too_small": is_small,
            "estimate": None if is_small else estimates.estimate(model.expected, predictions, period.gap),
            "shifted_columns": moved[:_MOST_LISTED],
            **self._predicted_summary(predictions),
            "labelled_rows": int(known.sum()),
        }
        if known.any():
            labelled = estimates.as_predictions(model.outcome, period.outputs[known])
            entry["scores"] = estimates.scores(model.outcome, labels[known], labelled)
            can_tell = known.sum() >= self.min_rows
            if can_tell and model.expected and estimates.is_worse(model.expected, labels[known], labelled):
                reasons.append("The labels show that the model does worse than its run estimated.")
        if is_small:
            entry["note"] = f"Too small to judge: it has {len(labels):,} of the {self.min_rows:,} rows that this takes."
        return entry | {"alarm": bool(reasons), "reasons": reasons}

    def _predicted_summary(self, predictions: AnyPredictions) -> Entry:
        if isinstance(predictions, ValuePredictions):
            figures = [predictions.values.mean(), *np.quantile(predictions.values, [0.1, 0.9])]
            named = zip(("mean", "low", "high"), figures, strict=True)
            return {"predicted_values": {name: float(f"{each:.6g}") for name, each in named}}
        names = [*map(str, self.model.classes), *[UNKNOWN_CLASS] * isinstance(self.model.outcome, OpenClasses)]
        shares = dict.fromkeys(names, 0.0)
        for name, count in itertools.zip_longest(names, np.bincount(predictions.labels).tolist(), fillvalue=0):
            shares[name] = round(shares[name] + count / len(predictions.labels), 6)  # type: ignore[index]
        return {"predicted_shares": shares}


def _covers(rows: np.ndarray, stored: np.ndarray) -> bool:
    """Whether ``rows`` seem to be the whole period again, rather than the part of it that is left after a rotation."""
    is_as_long = len(rows) >= len(stored) and rows["time"].min() <= stored["time"].min()
    is_as_long = is_as_long and rows["time"].max() >= stored["time"].max()
    ids = stored["id"][stored["id"] != NO_ID]
    if not (len(ids) or (rows["id"] != NO_ID).any() or np.ptp(stored["time"])):  # neither ids nor times can tell
        return is_as_long and bool(np.isin(stored["key"], rows["key"]).any())
    return is_as_long and bool(np.isin(ids, rows["id"]).all())


def _labels(rows: np.ndarray, others: np.ndarray, keeps_own: bool) -> np.ndarray:
    """The labels of ``rows``, and those that ``others`` have for the same rows or else for the same ids."""
    labels, others = np.full(len(rows), np.nan), others[~np.isnan(others["label"])]
    for field in ("id", "key") if keeps_own else ("key",):
        known = others[others[field] != NO_ID]
        known = known[known[field].argsort()]
        positions, found = look_up(rows[field], known[field])
        labels[found] = known["label"][positions]
    first, second = (rows["label"], labels) if keeps_own else (labels, rows["label"])
    return np.where(np.isnan(first), second, first)


def _blend(period: Period, earlier: Period) -> None:
    """Effects are measured on the rows at hand. So what the earlier rows showed keeps its share."""
    share, before = len(earlier.rows) / len(period.rows), {each["column"]: each for each in earlier.moved}
    period.gap += share * (earlier.gap - period.gap)
    if share > 0.5:
        kept = [own | {"size": each["size"]} if (own := before.get(each["column"])) else each for each in period.moved]
        period.moved = sorted(kept, key=lambda each: not each["matters"])
