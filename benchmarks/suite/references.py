"""What a practitioner would train anyway, from scikit-learn and skada. None of it uses the package."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

LOGISTIC, BLEND = "logistic", "blend"
_CATEGORIES = 20
_SKADA_OPTIONS = {"LinearOTMappingAdapter": {"reg": 1e-3}}
"""At its default of 1e-8, the map of one-hot columns or of spectra is not finite."""


def encode(source: pd.DataFrame, target: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The commonest categories one-hot, and gaps filled with the source's median and flagged."""
    columns = []
    for name, cells in source.items():
        both = pd.concat([cells, target[name]])
        if not pd.api.types.is_numeric_dtype(cells):
            columns += [both == value for value in cells.value_counts().index[:_CATEGORIES]]
        elif cells.notna().any():
            columns.append(pd.to_numeric(both, errors="coerce").fillna(cells.median()))
        if cells.isna().any():
            columns.append(both.isna())
    rows = np.column_stack(columns)
    return rows[: len(source)], rows[len(source) :]


def logistic(source: np.ndarray, labels: np.ndarray, target: np.ndarray, seed: int) -> np.ndarray:
    return LogisticRegression(max_iter=200).fit(source, labels).predict_proba(target)


def blend(
    source: np.ndarray, labels: np.ndarray, target: np.ndarray, seed: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean probabilities of boosted trees, extra trees and a standardised logistic regression."""
    scale = StandardScaler().fit(source).transform
    learners = (
        (HistGradientBoostingClassifier(random_state=seed), np.asarray),
        (ExtraTreesClassifier(100, min_samples_leaf=3, random_state=seed), np.asarray),
        (LogisticRegression(C=0.3, max_iter=200), scale),
    )
    fitted = ((learner.fit(view(source), labels, sample_weight=weights), view) for learner, view in learners)
    return np.mean([learner.predict_proba(view(target)) for learner, view in fitted], axis=0)


def adapted_by_skada(adapter: str, rows: np.ndarray, domains: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """All the rows after one of skada's adapters, and the source's weights if it gives any."""
    import skada

    adapted = getattr(skada, adapter)(**_SKADA_OPTIONS.get(adapter, {})).fit_transform(rows, sample_domain=domains)
    adapted, extra = adapted if isinstance(adapted, tuple) else (adapted, {})
    weights = extra["sample_weight"][domains > 0] if "sample_weight" in extra else None
    return adapted, None if weights is None else weights / weights.mean()


def _skada(adapter: str, source: np.ndarray, labels: np.ndarray, target: np.ndarray, seed: int) -> np.ndarray:
    """The blend after an adapter, on columns standardised over both domains."""
    rows = StandardScaler().fit_transform(np.vstack([source, target]).astype(np.float64))
    domains = np.repeat([1, -2], [len(source), len(target)])
    adapted, weights = adapted_by_skada(adapter, rows, domains)
    return blend(adapted[domains > 0], labels, adapted[domains < 0], seed, weights)


SKADA = {
    "skada_linear_ot": partial(_skada, "LinearOTMappingAdapter"),
    "skada_coral": partial(_skada, "CORALAdapter"),
    "skada_weights": partial(_skada, "DiscriminatorReweightAdapter"),
}
REFERENCES: dict[str, Callable[..., np.ndarray]] = {LOGISTIC: logistic, BLEND: blend, **SKADA}
