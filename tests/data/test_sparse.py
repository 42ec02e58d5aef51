import numpy as np
import pytest
from sklearn.preprocessing import normalize

from lightning_da.data.domain import Domain
from lightning_da.data.subsets import read_sparse
from lightning_da.data.training_data import TrainingData

COUNTS = np.random.default_rng(0).poisson(0.2, (60, 40)).astype(np.float32)
LABELS = np.arange(60) % 2


def prepared(rows, preprocess=None):
    return TrainingData.prepare([Domain("s", rows, LABELS)], Domain("t", rows), preprocess).sources[0]


@pytest.mark.parametrize(
    ("rows", "preprocess", "expected"),
    [
        (COUNTS, None, True),
        (COUNTS, ["l2", "rescale"], True),
        (COUNTS, "standardize", False),
        (COUNTS + 1, None, False),
        (COUNTS * 0.3, None, False),
        (-COUNTS, None, False),
    ],
)
def test_which_rows_count_as_sparse(rows, preprocess, expected):
    assert prepared(rows, preprocess).is_sparse is expected


def test_sparse_rows_are_read_through_the_pipeline():
    rows, chosen = prepared(COUNTS, "l2"), np.array([7, 3, 3, 59])
    read = read_sparse(rows, chosen)
    assert (read.format, read.dtype) == ("csr", np.float32)
    np.testing.assert_allclose(read.toarray(), normalize(COUNTS[chosen]), rtol=1e-6)
    assert read_sparse(rows, chosen[:0]).shape == (0, 40)
