import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import normalize

from lightning_da import DomainAdaptationClassifier, Files, InputError
from lightning_da.data.domain import Domain
from lightning_da.data.preparation import prepare
from lightning_da.data.subsets import read_sparse
from lightning_da.inputs.options import DataOptions
from lightning_da.inputs.rows import extremes

COUNTS = np.random.default_rng(0).poisson(0.2, (60, 40)).astype(np.float32)
LABELS = np.arange(60) % 2
MEASURED = np.column_stack([COUNTS > 0, np.arange(60) * 500 + 20_000])
"""Indicators, and an income."""


def prepared(rows, preprocess=None):
    return prepare([Domain("s", rows, LABELS)], Domain("t", rows), DataOptions(preprocess=preprocess)).sources[0]


@pytest.mark.parametrize(
    ("rows", "preprocess", "expected"),
    [
        (COUNTS, None, True),
        (COUNTS, ["l2", "rescale"], True),
        (COUNTS, "standardize", False),
        (COUNTS + 1, None, False),
        (COUNTS * 0.3, None, False),
        (-COUNTS, None, False),
        (sparse.csr_array(COUNTS * -0.3), None, True),
        (sparse.csr_array(COUNTS + 1), None, False),
        (MEASURED, None, False),
        (sparse.csr_array(MEASURED), None, False),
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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_word_counts_are_not_z_scored_but_fuller_histograms_and_measurements_are(form):
    rates = 100 / np.arange(1, 801) ** 1.4
    words, histograms = (np.random.default_rng(0).poisson(rates + least, (60, 800)) for least in (0, 0.1))
    for rows, steps in ((words, []), (histograms, ["standardize"]), (MEASURED, ["standardize"])):
        assert DomainAdaptationClassifier("nn").fit(form(rows), LABELS, form(rows)).model_.schema.preprocess == steps


@pytest.mark.parametrize("missing", ["auto", "mean"])
def test_a_sparse_matrix_gives_what_its_dense_copy_gives(missing):
    rows = np.column_stack([COUNTS, np.arange(60) % 7 + 1])
    rows[3, 5] = rows[8, -1] = np.nan
    dense, kept = (
        DomainAdaptationClassifier("dwmd", max_steps=5, missing=missing).fit(given, LABELS, given[::2]).transform(given)
        for given in (rows, sparse.csr_array(rows))
    )
    np.testing.assert_allclose(kept, dense, atol=1e-6)
    dense, kept = (Domain("s", given, LABELS).part(np.array([8, 2])) for given in (rows, sparse.csc_array(rows)))
    np.testing.assert_array_equal(kept.rows * 2 - kept.rows.mean(0), dense.rows * 2 - dense.rows.mean(0))
    assert kept.fingerprint() == dense.fingerprint()
    np.testing.assert_array_equal(*([column.values for column in each.typed_columns()] for each in (dense, kept)))


@pytest.mark.parametrize("suffix", ["svmlight", "npz"])
def test_a_wide_file_is_never_dense(suffix, monkeypatch):
    matrix = sparse.random(1500, 30_000, density=1e-3, format="csr", random_state=np.random.default_rng(0))
    labels = np.arange(1500) % 2
    np.savetxt("labels.txt", labels, "%d")
    for name in "st":
        dump_svmlight_file(matrix, labels, f"{name}.svmlight")
        sparse.save_npz(f"{name}.npz", matrix)
    monkeypatch.setattr("lightning_da.core.memory.total_memory", lambda device: 10**8)
    tracemalloc.start()
    files = Files(f"s.{suffix}", f"t.{suffix}", source_labels="labels.txt")
    rows = files.datamodule().sources[0]
    read = read_sparse(rows, np.arange(1500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * 30_000 * 4
    assert rows.is_sparse
    assert abs(read - matrix[:, : read.shape[1]]).max() < 1e-6
    with pytest.raises(InputError, match=r"needs about 0\.168 GiB.*model=auto"):
        rows.all()


@pytest.mark.parametrize(("first", "preprocess"), [(0, None), (-2, None), (np.nan, None), (0, "l2")])
def test_the_short_cuts_for_a_sparse_matrix_change_nothing(first, preprocess):
    rows, chosen = COUNTS.copy(), np.array([5, 0, 0])
    rows[0, 0] = first
    dense, kept = (
        prepare(
            [Domain("s", given, LABELS)],
            Domain("t", given),
            DataOptions(preprocess=preprocess, missing="auto", wild="keep"),
        )
        for given in (rows, sparse.csr_array(rows))
    )
    assert kept.schema == dense.schema
    np.testing.assert_array_equal(*(read_sparse(data.sources[0], chosen).toarray() for data in (dense, kept)))
    np.testing.assert_array_equal(*(extremes([data.target.rows]) for data in (dense, kept)))
