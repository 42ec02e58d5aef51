"""The validators that fit the model again: source hold-out accuracy and circular validation (Zhong et al. 2010)."""

from collections.abc import Callable

import numpy as np

from lightning_da.data.domain import Domain
from lightning_da.data.subsets import held_out, sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.base import Method
from lightning_da.training.modules import PairedDataModule

_ROWS = 10_000
_HELD_SHARE = 0.2

Fitter = Callable[[PairedDataModule, str], Method]
"""Fits a new model to the data. The text names the fit."""


def refit_scores(data: PairedDataModule, fit: Fitter) -> dict[str, float | None]:
    """Both are percent of a held-out fifth of the source's groups, or ``None`` if no class has a row to spare.

    ``source_holdout`` is scored by a model fitted without that fifth. That model then labels the target, and
    ``circular`` is scored by a second model, which adapts from those labels back to the source.
    """
    seed, (kept, held) = data.schema.seed, _split(data.training)
    if not held or len(np.unique(np.concatenate([part.labels for part in kept]))) < 2:
        return {"source_holdout": None, "circular": None}
    given = data.target_domain
    target = given.unlabelled().part(sample_indices(len(given), _ROWS, seed))
    target.name = "target"

    forward = fit(_like(data, kept, target), "source_holdout")
    holdout = _accuracy([forward.predict(part, part.name).labels for part in held], held)
    target.labels = forward.predict(target).labels
    if len(np.unique(target.labels)) < 2:  # nothing but this one class could be learned
        guesses = [np.full(len(part), target.labels[0]) for part in held]
    else:
        sources = {part.name: part for part in kept}
        backward = (fit(_like(data, [target], sources[part.name]), f"circular{i}") for i, part in enumerate(held))
        guesses = [model.predict(part).labels for model, part in zip(backward, held, strict=True)]
    return {"source_holdout": holdout, "circular": _accuracy(guesses, held)}


def _split(data: TrainingData) -> tuple[list[Domain], list[Domain]]:
    """Each source's rows to fit on, and its held-out ones if it has any. No group has rows on both sides."""
    seed, sources = data.schema.seed, data.source_domains
    chosen = [sample_indices(len(source), _ROWS // len(sources), seed) for source in sources]
    strata = [
        labels[rows].numpy() * len(sources) + index
        for index, (labels, rows) in enumerate(zip(data.strata, chosen, strict=True))
    ]
    groups = None if data.source_groups is None else np.concatenate(list(map(np.take, data.source_groups, chosen)))
    mask = held_out(np.concatenate(strata), groups, _HELD_SHARE, seed)
    parts = list(zip(sources, chosen, np.split(mask, np.cumsum(list(map(len, chosen)))[:-1]), strict=True))
    kept = [source.part(rows[~spare]) for source, rows, spare in parts]
    return kept, [source.part(rows[spare]) for source, rows, spare in parts if spare.any()]


def _like(data: PairedDataModule, sources: list[Domain], target: Domain) -> PairedDataModule:
    return PairedDataModule(
        sources,
        target=target.unlabelled().renamed(f"{target.name} (unlabelled)"),
        batch_size=data.batch_size,
        balanced=data.balanced,
        preprocess=data.schema.preprocess,
        num_workers=data.num_workers,
        seed=data.schema.seed,
        dtype=data.target.dtype,
        origin=data.schema.origin,
    )


def _accuracy(guesses: list[np.ndarray], parts: list[Domain]) -> float:
    truth = np.concatenate([part.labels for part in parts])
    return float(100 * np.mean(np.concatenate(guesses).astype(str) == truth.astype(str)))
