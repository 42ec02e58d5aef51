"""A sketch of the rows that a model was adapted to, by which it notices that new rows have moved away."""

import math
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_da.inputs.columns import listed
from lightning_da.inputs.encoding.encoders import Numbers

if TYPE_CHECKING:
    from lightning_da.inputs.pipeline import Pipeline

_QUANTILES = np.linspace(0.05, 0.95, 19)
_ROWS, _CELLS, _MOST_FEATURES = 5000, 2**22, 4096
_RELEVANT, _FALSE_ALARMS = 0.1, 0.001


def _sample(rows: Any) -> np.ndarray:
    size = max(100, min(_ROWS, _CELLS // rows.shape[1]))
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), min(size, len(rows)), replace=False))
    return np.asarray(rows[chosen][:, :_MOST_FEATURES], np.float64)


def _shares(sample: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Of each feature: the share of rows below each cut, the share up to it, and last the share that are filled."""
    room = 1e-6 * np.abs(cuts) + 1e-30  # a file of float32 may round a value that many rows share
    edges = np.concatenate([cuts - room, cuts + room, np.full_like(cuts[:1], np.inf)])
    return np.stack([(sample < edge).mean(0) for edge in edges])


class Profile(NamedTuple):
    """Inner quantiles of each feature, before filling and scaling. Of very wide rows, the first few thousand."""

    cuts: Tensor
    shares: Tensor
    size: int

    @classmethod
    def of(cls, rows: Any) -> "Profile":
        ordered = np.sort(_sample(rows), axis=0)
        ranks = np.multiply.outer(_QUANTILES, np.maximum((~np.isnan(ordered)).sum(0) - 1, 0)).round().astype(int)
        cuts = np.nan_to_num(np.take_along_axis(ordered, ranks, 0))
        return cls(torch.from_numpy(cuts), torch.from_numpy(_shares(ordered, cuts)).float(), len(ordered))

    def moved(self, rows: Any, pipeline: "Pipeline") -> list[dict[str, Any]]:
        """The ``column``, ``size`` and ``note`` of each that differs by a relevant amount beyond chance, largest first.

        The size is Kolmogorov's distance at the quantiles, and the test is the Dvoretzky-Kiefer-Wolfowitz bound.
        """
        sample, cuts, before = _sample(rows), self.cuts.numpy(), self.shares.numpy()
        now = _shares(sample, cuts)
        differences = np.abs(now - before)
        for span in _date_features(pipeline):  # later rows have later dates, so only their gaps can tell
            differences[:-1, span] = 0
        sizes = differences.max(0)
        chance = math.sqrt(math.log(2 * len(sizes) / _FALSE_ALARMS) / 2 * (1 / self.size + 1 / len(sample)))
        found, owners = dict[str, dict[str, Any]](), _owners(pipeline, len(sizes))
        for index in np.argsort(-sizes)[: int((sizes > max(_RELEVANT, chance)).sum())]:
            name, number = owners[index]
            note = "distributed differently"
            if abs(now[-1, index] - before[-1, index]) > sizes[index] / 2:
                note = f"empty in {1 - now[-1, index]:.0%} of the rows, against {1 - before[-1, index]:.0%} before"
            elif number is not None:
                with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                    medians = np.array([np.nanmedian(sample[:, index]), cuts[len(cuts) // 2, index]])
                new, old = (f"{value:.4g}" for value in medians * number.scale + number.centre)
                note = note if new == old else f"its median is {new}, against {old} before"
            found.setdefault(name, {"column": name, "size": round(float(sizes[index]), 4), "note": note})
        return list(found.values())


def _date_features(pipeline: "Pipeline") -> list[slice]:
    encoding = pipeline.encoding
    return (
        [span for name, span in encoding.spans().items() if encoding.readings[name].kind == "date"] if encoding else []
    )


def _owners(pipeline: "Pipeline", width: int) -> list[tuple[str, Numbers | None]]:
    """For each feature, the user's column; and how it was scaled, if it is a number."""
    encoding, plain = pipeline.encoding, Numbers(0.0, 1.0, False)
    if encoding is None:
        return [(name, plain) for name in pipeline.schema.columns or map(str, range(1, width + 1))]
    texts = " and ".join(name for name, reading in encoding.readings.items() if reading.kind == "text")
    owners: list[tuple[str, Numbers | None]] = []
    for name, span in encoding.spans().items():
        encoder = encoding.encoders[name]
        owners += [
            (name, encoder if isinstance(encoder, Numbers) and i == 0 else None) for i in range(span.stop - span.start)
        ]
    return owners + [(texts, None)] * encoding.text_width


def drift_warning(moved: list[dict[str, Any]], place: str) -> list[str]:
    if not moved:
        return []
    first = "; ".join(f'"{each["column"]}" ({each["note"]})' for each in moved[:3])
    more = f"; and {listed([each['column'] for each in moved[3:]], 5)}" if moved[3:] else ""
    return [
        f"{place} has moved away from the rows that the model was adapted to: {first}{more}. "
        "To adapt the model to it: python -m lightning_da.adapt"
    ]
