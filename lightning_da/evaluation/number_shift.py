"""How a column of numbers or dates differs between the domains."""

import math
import warnings
from functools import cached_property

import numpy as np
from scipy.stats import ks_2samp

from lightning_da.evaluation.column_shift import (
    EMPTY,
    MOST_BARS,
    RELEVANT,
    ColumnShift,
    Histogram,
    against,
    effective_rows,
    kuiper,
    leads,
    percent,
)

_BINS = 24
_SPARSE = 0.25
_FALSE_UNITS = 0.01
_QUANTILES = np.linspace(0.05, 0.95, 19)
_POWERS = {1: "ten", 2: "a hundred", 3: "a thousand", 6: "a million"}
_DAY = 86_400


class NumberShift(ColumnShift):
    """Gaps count as one more value. A changed unit is also looked for in the cells that are neither zero nor empty."""

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        sides = np.sort(source), np.sort(target)
        self.filled = [side[: side.searchsorted(np.nan)] for side in sides]
        self.gaps = 1 - len(self.filled[0]) / len(source), 1 - len(self.filled[1]) / len(target)
        self.distance = kuiper(*sides)
        self.sparse = np.count_nonzero(self.filled[0]) < (1 - _SPARSE) * len(source)
        if self.sparse and self.unit is not None:
            self.distance = self.distance._replace(size=max(self.distance.size, *leads(*self._orders)))

    def is_beyond_chance(self, n_columns: int) -> bool:
        """A few values can show a changed unit. They get an exact test, and a laxer one, as the fit is evidence too."""
        if super().is_beyond_chance(n_columns):
            return True
        if not (self.sparse or self.distance.size > 0.5) or self.unit is None:
            return False
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # on giving up the exact p-value
            return ks_2samp(*self._orders).pvalue * n_columns < _FALSE_UNITS

    @cached_property
    def _orders(self) -> list[np.ndarray]:
        """The sorted orders of magnitude of the values that are not zero."""
        return [np.sort(np.log10(np.abs(side[side != 0]))) for side in self.filled]

    @cached_property
    def unit(self) -> float | None:
        """The logarithm of the factor that takes the source's values to the target's, if one factor does.

        A power of ten is likely enough as a mistake to be believed on a looser fit than any other factor.
        """
        source, target = self._orders
        if not len(source) or not len(target):
            return None
        steps = target[(_QUANTILES * len(target)).astype(int)] - source[(_QUANTILES * len(source)).astype(int)]
        step = float(np.sort(steps)[len(steps) // 2])
        if abs(step) < math.log10(1.5) or not self._signs_agree():
            return None
        # A factor moves every quantile by the same step. An offset or a natural change does not.
        misfit, spread, power = np.abs(steps - step).mean(), max(source.std(), target.std(), 1e-6), round(step)
        noise = spread / math.sqrt(effective_rows(len(source), len(target)))
        if power and abs(step - power) < min(0.12 + 3 * noise, 0.35) and misfit < 0.3 * spread + 2 * noise:
            return power
        close = misfit < 0.05 * spread + 2 * noise and max(misfit, noise) < 0.08 * abs(step)
        return step if close and source[0] < source[-1] and target[0] < target[-1] else None

    def _signs_agree(self) -> bool:
        """No unit changes which values are negative, zero or positive."""
        signs = kuiper(*map(np.sign, self.filled))
        return signs.size < 2 * RELEVANT or signs.p_value > 0.01

    def findings(self) -> list[str]:
        if self.unit is not None:
            factor = 10 ** abs(self.unit)
            times = _POWERS.get(abs(self.unit), f"about {factor:,.0f}" if factor >= 20 else f"about {factor:.1f}")  # type: ignore[call-overload]
            return [f"{times} times {'larger' if self.unit > 0 else 'smaller'} in the target: another unit?"]
        constant = {
            name: self.show(side[0])
            for name, side in zip(("source", "target"), self.filled, strict=True)
            if side[0] == side[-1]
        }
        notes = [f"constant in the {name} ({value})" for name, value in constant.items()]
        if len(set(constant.values())) == 1 < len(constant):
            return []
        values = kuiper(*self.filled)
        by_gaps = abs(self.gaps[1] - self.gaps[0]) >= RELEVANT
        if len(constant) < 2 and not (by_gaps and (values.size < RELEVANT or values.p_value > 0.01)):
            notes.append(self._movement(*leads(*self.filled)))
        return notes

    def _movement(self, up: float, down: float) -> str:
        source, target = self.filled
        values = np.union1d(source, target)
        shares = [(side.searchsorted(values, "right") - side.searchsorted(values)) / len(side) for side in self.filled]
        most = np.abs(shares[1] - shares[0]).argmax()
        if abs(shares[1][most] - shares[0][most]) >= 0.8 * (up + down):
            value = f"exactly {self.show(values[most])}" if values[most] else "zero"
            return f"{value} in {against(shares[0][most], shares[1][most])}"
        if max(up, down) > 2 * min(up, down):
            for name, average in (("median", np.median), ("mean", np.mean)):
                before, after = float(average(source)), float(average(target))
                if before != after and (after > before) == (up > down):
                    new, old = self._shown_apart([after, before])
                    return f"{'higher' if up > down else 'lower'} in the target: {name} {new}, against {old}"
        before, after = (np.abs(side - np.median(side)).mean() for side in self.filled)
        if max(before, after) > 1.25 * min(before, after):
            return f"{'more' if after > before else 'less'} spread out in the target"
        return "other values in the target, at a similar level"

    def show(self, value: float, digits: int = 6) -> str:
        if value and not 1e-4 <= abs(value) < 1e12:
            return f"{value:.{digits}g}"
        return np.format_float_positional(value + 0.0, max(digits, len(str(int(abs(value))))), False, False, "-")

    def _shown_apart(self, values: list[float]) -> list[str]:
        """With as few digits as tell them apart."""
        for digits in range(3, 18):
            if len(set(shown := [self.show(value, digits) for value in values])) == len(values):
                break
        return shown

    def histogram(self) -> Histogram:
        only_values = self.sparse and self.unit is not None
        sides = [side[side != 0] if only_values else side for side in self.filled]
        gaps = (0.0, 0.0) if only_values else self.gaps
        weights = [(1 - gap) / max(len(side), 1) for side, gap in zip(sides, gaps, strict=True)]
        caption = "Of the cells that are neither zero nor empty." if only_values else ""
        values = np.unique(np.concatenate(sides))
        if len(values) <= MOST_BARS:
            labels = self._shown_apart(values.tolist()) + [EMPTY] * any(gaps)
            source, target = (
                (weight * np.bincount(values.searchsorted(side), minlength=len(values))).tolist() + [gap] * any(gaps)
                for side, weight, gap in zip(sides, weights, gaps, strict=True)
            )
            return Histogram("bars", labels, source, target, caption)
        edges = _edges([side for side in sides if len(side)], values)
        source, target = (
            (weight * np.histogram(side.clip(edges[0], edges[-1]), edges)[0]).tolist()
            for side, weight in zip(sides, weights, strict=True)
        )
        if max(gaps) >= 0.01:
            caption = f"Not shown: empty cells, {percent(gaps[0])} of the source and {percent(gaps[1])} of the target."
        return Histogram("bins", self._shown_apart(edges.tolist()), source, target, caption)


def _edges(sides: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Equal bins over all but the outer hundredth of each side. Whole numbers get bins of a whole width."""
    ends = np.concatenate([np.quantile(side, [0.005, 0.995], method="nearest") for side in sides])
    low, high = (ends.min(), ends.max()) if np.ptp(ends) else (values[0], values[-1])
    if (values == values.round()).all() and high - low < 100 * _BINS:
        width = math.ceil((high - low + 1) / _BINS)
        return np.unique(low + width * np.arange((high - low) // width + 2))
    return np.unique(np.linspace(low, high, _BINS + 1))


class DateShift(NumberShift):
    """The values are seconds since 1970."""

    unit = None

    def _movement(self, up: float, down: float) -> str:
        order = "later" if up > 2 * down else "earlier" if down > 2 * up else "other"
        before, after = (" to ".join(dict.fromkeys(map(self.show, side[[0, -1]]))) for side in self.filled)
        return f"{order} dates in the target: {after}, against {before}"

    def show(self, value: float, digits: int = 6) -> str:
        values = np.concatenate([side[[0, -1]] for side in self.filled if len(side)])
        with_time = np.ptp(values) < _BINS * _DAY and (values % _DAY).any()
        return str(np.datetime64(int(value), "s").astype("M8[s]" if with_time else "M8[D]")).replace("T", " ")
