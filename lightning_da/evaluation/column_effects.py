"""How much a model's predictions depend on each column, from a predictor alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

import numpy as np
from scipy import sparse

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import OpenPredictions, Predictions
from lightning_da.core.values import ValuePredictions, Values
from lightning_da.data.domain import Domain
from lightning_da.data.subsets import sample_indices
from lightning_da.evaluation.outside_effects import imitation, outputs_with_each_replaced
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.rows import take

Predictor = Callable[[Encoded], Predictions | OpenPredictions | ValuePredictions]

_ROWS, _PREDICTED_ROWS = 200, 3000
"""For one column, and for all of them together."""
_MOST_FEATURES = 1000
"""Among more, as in an embedding, no single one decides anything."""


def column_effects(
    predict: Predictor, pipeline: Pipeline, sources: Sequence[Domain], target: Domain, names: Sequence[str]
) -> dict[str, float]:
    """The permutation importance of each named column, with the replacement values drawn from the sources.

    Permuting within the target would miss a column that the model relies on and that is stuck or empty there.
    For classes the effect is the mean share of a row's probability that moves to other classes. For values it is the
    root mean square change, in standard deviations of the source's labels. Very wide rows get no effects.
    Where only a model's stored predictions are at hand, trees that imitate it are asked in its place.
    """
    if not names or pipeline.schema.n_features > _MOST_FEATURES:
        return {}
    size = min(_ROWS, _PREDICTED_ROWS // len(names))
    outputs = None
    with suppress(InputError):  # a user's function may take no rows but those that it was given
        outputs = outputs_with_each_replaced(sources, target, names, size)
    if outputs is None:
        rows = _with_each_replaced(pipeline, sources, target, names, size)
        if target.outside is not None:
            found = imitation(sources, target)(cast(np.ndarray, rows.rows))
        else:
            given = predict(rows)
            found = given.values[:, None] if isinstance(given, ValuePredictions) else given.probabilities
        outputs = np.split(found, len(names) + 1)
    (before, *after), outcome = outputs, pipeline.schema.outcome
    if isinstance(outcome, Values):
        effects = [np.sqrt(np.mean((each - before) ** 2)) / outcome.scale for each in after]
    else:
        effects = [np.abs(each - before).sum(1).mean() / 2 for each in after]
    return dict(zip(names, map(float, effects), strict=True))


def _with_each_replaced(
    pipeline: Pipeline, sources: Sequence[Domain], target: Domain, names: Sequence[str], size: int
) -> Encoded:
    """Some target rows, and then the same with each column taken from the sources."""
    (own, own_words), (donors, donor_words) = _sample([target], size), _sample(sources, size)
    order = np.random.default_rng(0).choice(len(donors), len(own))
    encoding, rows, words = pipeline.encoding, [own], [own_words]
    spans = _positions(target) if encoding is None else encoding.spans()
    for name in names:
        features, counts = np.zeros(own.shape[1], bool), own_words
        features[spans[name]] = True
        if encoding is not None and encoding.readings[name].kind == "text":  # all the texts share the last block
            features[-encoding.text_width :] = True
            counts = None if donor_words is None else donor_words[order]
        rows.append(np.where(features, donors[order], own))
        words.append(counts)
    return Encoded(np.vstack(rows), None if own_words is None else sparse.vstack(words, "csr"))


def _sample(domains: Sequence[Domain], size: int) -> tuple[np.ndarray, sparse.csr_matrix | None]:
    """About ``size`` dense rows, evenly from the domains, and their word counts if they have any."""
    chosen = [(domain, sample_indices(len(domain), -(-size // len(domains)), seed=0)) for domain in domains]
    rows = np.vstack([take(domain.rows, indices).numpy() for domain, indices in chosen])
    words = [domain.words[indices] for domain, indices in chosen if domain.words is not None]
    return rows, sparse.vstack(words, "csr") if words else None


def _positions(target: Domain) -> dict[str, slice]:
    """Where each column of a table of plain numbers is among the features."""
    return {column.name: slice(index, index + 1) for index, column in enumerate(target.typed_columns())}
