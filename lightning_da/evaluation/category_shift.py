"""How a column of categories differs between the domains."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_da.evaluation.column_shift import (
    EMPTY,
    MOST_BARS,
    RELEVANT,
    ColumnShift,
    Distance,
    Histogram,
    against,
    effective_rows,
    percent,
)

_SHUFFLES = 20
_LONGEST_NAME = 40


class CategoryShift(ColumnShift):
    """The total variation distance, less what chance gives: thousands of rare values differ between any two samples.

    Args:
        source: A sample of the source's cells. A gap counts as one more category.
        target: A sample of the target's.
        whole: All the cells of the source and of the target, so that a category is not new for being missed.
    """

    def __init__(self, source: pa.Array, target: pa.Array, whole: tuple[pa.ChunkedArray, pa.ChunkedArray]) -> None:
        self.whole, self.gaps = whole, (whole[0].null_count / len(whole[0]), whole[1].null_count / len(whole[1]))
        coded = pa.concat_arrays([source, target]).dictionary_encode(null_encoding="encode")
        self.names, n, m = coded.dictionary, len(source), len(target)
        first, second = (
            np.bincount(part, minlength=len(self.names)) for part in np.split(coded.indices.to_numpy(), [n])
        )
        self.shares, pooled = (first / n, second / m), first + second

        def variation(counts: np.ndarray) -> float:
            return float(np.abs(counts / n - (pooled - counts) / m).sum(-1).mean() / 2)

        chance = variation(np.random.default_rng(0).multivariate_hypergeometric(pooled, n, _SHUFFLES))
        excess = max(0.0, variation(first) - chance)
        p_value = math.exp(-2 * excess**2 * effective_rows(n, m))  # McDiarmid's bound
        self.distance = Distance(excess / max(1 - chance, 1e-6), p_value)

    def findings(self) -> list[str]:
        source, target = (side.drop_null() for side in self.whole)
        known, notes = source.unique(), []
        new = target.filter(pc.invert(pc.is_in(target, known)))
        new_share = len(new) / len(self.whole[1])
        if count := len(new.unique()):
            what = f'1 new category ("{_short(new[0].as_py())}")' if count == 1 else f"{count:,} new categories"
            notes.append(f"{what}, in {percent(new_share)} of the target")
        for name, values in (("source", known), ("target", target.unique())):
            if len(values) == 1:
                notes.append(f'constant in the {name} ("{_short(values[0].as_py())}")')
        before, after = self.shares
        change = np.abs(after - before) * pc.is_in(self.names, known).to_numpy(zero_copy_only=False)
        most, by_gaps = int(change.argmax()), abs(self.gaps[1] - self.gaps[0]) >= 0.8 * self.distance.size
        if not by_gaps and change[most] > min(RELEVANT, new_share):
            moved = f'"{_short(self.names[most].as_py())}" is {against(before[most], after[most])}'
            notes.insert(0 if new_share < RELEVANT else len(notes), moved)
        return notes

    def histogram(self) -> Histogram:
        before, after = self.shares
        shown = np.argsort(-np.abs(after - before), kind="stable")[:MOST_BARS]
        shown = shown[np.argsort(-(before + after)[shown], kind="stable")]
        labels = [EMPTY if name is None else _short(name) for name in self.names.take(shown).to_pylist()]
        caption = f"The {len(shown)} of {len(before):,} categories that changed most." * (len(shown) < len(before))
        return Histogram("bars", labels, before[shown].tolist(), after[shown].tolist(), caption)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."
