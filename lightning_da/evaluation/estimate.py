"""The accuracy or the RMSE to expect on the target, with a 90% range."""

from dataclasses import dataclass

import numpy as np

from lightning_da.witness.ranges import Range
from lightning_da.witness.views import Views

_WIDE_POINTS, _WIDE_RATIO = 15, 2
_NOTABLY_FAR = 0.1


@dataclass(frozen=True)
class Estimate:
    """In percent, or for values in their unit. The truth should lie between ``low`` and ``high`` nine times in ten."""

    value: float
    low: float
    high: float
    wide: bool = False
    """Whether the range is too wide to act on, so that only labelled rows can tell."""

    @classmethod
    def of_accuracy(cls, shares: Range) -> "Estimate":
        low, value, high = (100 * float(share) for share in shares)
        return cls(value, low, high, wide=high - low > _WIDE_POINTS)

    @classmethod
    def of_error(cls, standardised: Range, scale: float) -> "Estimate":
        """``scale`` is the standard deviation of the source's labels."""
        low, value, high = (scale * float(error) for error in standardised)
        return cls(value, low, high, wide=high > _WIDE_RATIO * low and high - low > scale * _WIDE_POINTS / 100)

    def entry(self) -> dict[str, float]:
        return {name: float(f"{getattr(self, name):.4g}") for name in ("value", "low", "high")}


def far_outside(views: Views) -> list[str]:
    """A warning if many target rows are unlike every source row."""
    if (share := float(np.mean(views.outside > 0.5))) < _NOTABLY_FAR:
        return []
    return [
        f"Far outside the source: {share:.0%} of the target's rows are unlike any source row, and centring or "
        "rescaling the columns may not explain that. Check the shifted columns for another unit or kind of "
        "measurement, or answer the rows to label."
    ]
