"""What keeps memory and time in bounds on large data."""

import numpy as np
import pytest
import torch

from lightning_da import (
    Domain,
    DSFModule,
    HiddenMatchingModule,
    InputError,
    NearestNeighbourModule,
    PairedDataModule,
)
from lightning_da.core import memory
from lightning_da.data import prepared
from lightning_da.inputs import rows
from lightning_da.metrics import MMD
from tests.support import fit, shifted_blobs

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs(3000, 2000)


def test_a_bounded_bank_holds_real_rows_with_their_labels_and_every_class():
    labels = np.where(np.arange(3000) == 2999, 3, LABELS)
    sources = [Domain("a", SOURCE[:500], labels[:500]), Domain("b", SOURCE[500:], labels[500:])]
    bank = fit(NearestNeighbourModule(max_bank_rows=30), PairedDataModule(sources, target=TARGET)).bank
    assert bank.class_sizes == [10, 10, 10, 1]
    distances, rows = torch.cdist((bank.rows + bank.centre).double(), torch.tensor(SOURCE)).min(1)
    assert distances.max() < 1e-5
    assert labels[rows].tolist() == np.repeat([0, 1, 2, 3], bank.class_sizes).tolist()


def test_dsf_and_its_baseline_share_the_bound():
    data = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=32)
    model = fit(DSFModule(10, max_bank_rows=60), data, steps=3)
    assert len(model.bank.rows) == len(fit(model.baseline(), data).bank.rows) == 60
    assert np.mean(model.predict(TARGET).labels == TARGET_LABELS) > 0.95


@pytest.mark.parametrize("model", [DSFModule(10, max_bank_rows=60), HiddenMatchingModule(8)])
def test_a_memory_map_is_only_ever_read_in_chunks(model, monkeypatch):
    np.save("source.npy", SOURCE)
    np.save("target.npy", TARGET)
    source, target = (np.load(f"{name}.npy", mmap_mode="r") for name in ("source", "target"))
    monkeypatch.setattr(rows, "_CHUNK_VALUES", 800)
    monkeypatch.setattr(prepared.PreparedRows, "all", lambda self: pytest.fail("a whole domain was loaded"))
    data = PairedDataModule(source, LABELS, target, batch_size=32, preprocess="zscore")
    mapped = fit(model, data, steps=3).predict(target)
    assert isinstance(data.target_domain.rows, np.memmap)
    monkeypatch.undo()
    in_memory = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=32, preprocess="zscore")
    expected = fit(type(model)(**model.settings()), in_memory, steps=3).predict(TARGET)
    np.testing.assert_allclose(mapped.probabilities, expected.probabilities, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "batch_size", "remedy"),
    [
        (DSFModule(), None, "Full-batch DSF on 5,000 rows needs .* data.batch_size=256"),
        (HiddenMatchingModule(), None, "A full batch of 5,000 rows needs .* data.batch_size=256"),
        (HiddenMatchingModule(metric=MMD()), 1000, "Gaussian MMD on 2,000 rows needs .* data.batch_size=256"),
        (HiddenMatchingModule(), 10**11, "A batch of 100,000,000,000 rows needs"),
        (NearestNeighbourModule(), 256, "1-NN on 3,000 source rows needs .* model.max_bank_rows"),
    ],
)
def test_what_would_not_fit_is_refused_with_the_option_that_will(model, batch_size, remedy, monkeypatch):
    monkeypatch.setattr(memory, "total_memory", lambda device: 200_000)
    with pytest.raises(InputError, match=remedy):
        fit(model, PairedDataModule(SOURCE, LABELS, TARGET, batch_size=batch_size), steps=1)
