"""The validators that fit the model again: source hold-out accuracy and circular validation (Zhong et al. 2010)."""

from collections.abc import Callable

import numpy as np

from lightning_da.data.domain import Domain
from lightning_da.data.subsets import sample_indices
from lightning_da.methods.base import Method
from lightning_da.training.modules import PairedDataModule

_ROWS = 10_000
_HELD_ONE_IN = 5

Fitter = Callable[[PairedDataModule, str], Method]
"""Fits a new model to the data. The text names the fit."""


def refit_scores(data: PairedDataModule, fit: Fitter) -> dict[str, float | None]:
    """Both are percent of a held-out fifth of the source, or ``None`` if no class has a row to spare.

    ``source_holdout`` is scored by a model fitted without that fifth. That model then labels the target, and
    ``circular`` is scored by a second model, which adapts from those labels back to the source.
    """
    seed, kept, held = data.schema.seed, [], []
    for source in data.source_domains:
        rows = sample_indices(len(source), _ROWS // len(data.source_domains), seed)
        spare = _spare(source.labels[rows], seed)
        kept.append(source.part(rows[~spare]))
        held += [source.part(rows[spare])] if spare.any() else []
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


def _spare(labels: np.ndarray, seed: int) -> np.ndarray:
    """A mask of a fifth of each class, never its only row."""
    order, mask = np.random.default_rng(seed).permutation(len(labels)), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        mask[order[labels[order] == label][1::_HELD_ONE_IN]] = True
    return mask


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
