"""Whether the classes are clusters, which is what self-training assumes (Chapelle and Zien 2005)."""

import warnings

from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.methods.self_training.committee import typical_height

NARROW = 64
"""Rows with fewer features, or with categories, are a table. Others are wide features, such as an embedding."""
CLUSTERS_IN_A_TABLE, CLUSTERS_IN_FEATURES = 0.4, 0.15
"""The least agreement with k-means. It finds less of the classes among many columns, however well they cluster."""
CLEAR_CLUSTERS = 0.75
_FEW_VALUES, _MOSTLY_CODES = 10, 0.75


def are_clusters(clustering: float, width: int) -> bool:
    """Whether :func:`clustering_of` has found enough agreement, for rows of this width."""
    return clustering >= (CLUSTERS_IN_A_TABLE if width < NARROW else CLUSTERS_IN_FEATURES)


def distinct_values(rows: Tensor) -> Tensor:
    """The number of distinct values in each column."""
    return 1 + (rows.sort(0).values.diff(dim=0) > 0).sum(0)


def clustering_of(rows: Tensor, labels: Tensor, seed: int) -> float:
    """The adjusted mutual information between the classes and k-means on the leading principal components.

    Columns of a few codes form clusters whatever the classes are, so rows of mostly those give 0.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import adjusted_mutual_info_score

    values = distinct_values(rows[:: 1 + len(rows) // 1000])
    if (values[values > 1] <= _FEW_VALUES).float().mean() > _MOSTLY_CODES:
        return 0.0
    centred = rows - rows.mean(0)
    leading = centred @ leading_axes(centred, NARROW, seed)
    means = KMeans(int(labels.max()) + 1, n_init=4, random_state=seed % 2**32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        found = means.fit_predict((leading / typical_height(leading)).cpu().numpy())
        return float(adjusted_mutual_info_score(labels.cpu().numpy(), found))
