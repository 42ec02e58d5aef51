import os
import pickle

import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler, normalize
from torch.utils.data import Dataset, TensorDataset

from lightning_da import Digits, Domain, DSFModule, InputError, PairedDataModule
from tests.support import fit, shifted_blobs

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs()


def numbered(count, start=0):
    return np.arange(start, start + count, dtype=np.float32)[:, None]


def batches(data, count):
    data.steps_per_epoch = count
    return list(data.train_dataloader())


def test_rows_keep_their_labels_and_a_short_target_is_reshuffled_every_pass():
    data = PairedDataModule(numbered(100), np.arange(100) % 4, numbered(12), batch_size=4, balanced=False)
    assert len(data.train_dataloader()) == 25
    epoch = batches(data, 25)
    assert all((batch.source[:, 0] % 4 == batch.labels).all() for batch in epoch)
    assert sorted(torch.cat([batch.source[:, 0] for batch in epoch]).tolist()) == list(range(100))
    passes = torch.cat([batch.target[:, 0] for batch in epoch[:24]]).reshape(8, 12).tolist()
    assert all(sorted(one) == list(range(12)) for one in passes)
    assert len({tuple(one) for one in passes}) == 8


def test_balanced_sampling_evens_out_the_classes_and_reaches_every_row():
    labels = np.repeat([0, 1, 2], [50, 8, 2])
    drawn = batches(PairedDataModule(numbered(60), labels, numbered(5), batch_size=30), 60)
    assert all(batch.labels.bincount().tolist() == [10, 10, 10] for batch in drawn)
    assert all(len(batch.target) == 5 for batch in drawn)
    assert len(torch.cat([batch.source for batch in drawn]).unique()) == 60


def test_several_sources_are_drawn_evenly_though_one_lacks_a_class():
    sources = [
        Domain("a", numbered(10), np.array(["x", "z"] * 5)),
        Domain("b", numbered(200, 1000), np.array(["x", "y", "z", "z"] * 50)),
        Domain("c", numbered(35, 2000), np.array(["x", "y", "z", "y", "x"] * 7)),
    ]
    data = PairedDataModule(sources, target=numbered(9), batch_size=10)
    drawn = batches(data, 30)
    assert torch.cat([batch.domains for batch in drawn]).bincount().tolist() == [100, 100, 100]
    for batch in drawn:
        for value, label, domain in zip(batch.source[:, 0].long(), batch.labels, batch.domains, strict=True):
            assert value // 1000 == domain
            assert data.schema.classes[label] == sources[domain].labels[value % 1000]


def test_a_full_batch_is_every_row_in_order():
    (batch,) = PairedDataModule(SOURCE, LABELS, TARGET, TARGET_LABELS, batch_size=None).train_dataloader()
    np.testing.assert_allclose(batch.source, SOURCE, rtol=1e-6)
    np.testing.assert_allclose(batch.target, TARGET, rtol=1e-6)
    assert batch._fields == ("source", "labels", "target", "domains")


def test_batches_follow_the_seed_and_survive_pickling():
    first, second = (PairedDataModule(SOURCE, LABELS, TARGET, batch_size=8, seed=seed) for seed in (0, 1))
    assert torch.equal(batches(first, 3)[2].source, batches(pickle.loads(pickle.dumps(first)), 3)[2].source)
    assert not torch.equal(batches(first, 3)[2].source, batches(second, 3)[2].source)


def z_scored(rows):
    return StandardScaler().fit_transform(rows)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize(
    ("steps", "reference"),
    [
        ("l2", lambda rows, source: normalize(rows)),
        ("row_sum", lambda rows, source: normalize(rows, "l1")),
        ("zscore", lambda rows, source: z_scored(rows)),
        ("standardize", lambda rows, source: StandardScaler().fit(source).transform(rows)),
        (["row_sum", "zscore", "l2"], lambda rows, source: normalize(z_scored(normalize(rows, "l1")))),
    ],
)
def test_preprocessing_agrees_with_scikit_learn(steps, reference, mapped):
    source, target = np.abs(SOURCE), np.abs(TARGET)
    source[:, 0] = source[3] = 0
    np.save("target.npy", target)
    given = np.load("target.npy", mmap_mode="r") if mapped else target
    (batch,) = PairedDataModule(source, LABELS, given, batch_size=None, preprocess=steps).train_dataloader()
    np.testing.assert_allclose(batch.source, reference(source, source), atol=1e-5)
    np.testing.assert_allclose(batch.target, reference(target, source), atol=1e-5)


class Noisy(Dataset):
    """Rows of a random number and the id of the process that loaded them."""

    def __len__(self):
        return 20

    def __getitem__(self, index):
        return torch.tensor([torch.rand(()), os.getpid()]), index % 2


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_reach_every_loader_and_do_not_change_the_augmentation():
    here, there = (PairedDataModule(Noisy(), target=Noisy(), batch_size=6, num_workers=n) for n in (0, 1))
    for ours, theirs in zip(batches(here, 3), batches(there, 3), strict=True):
        assert torch.equal(ours.source[:, 0], theirs.source[:, 0])
        assert len(ours.source[:, 0].unique()) == 6
        assert (theirs.target[:, 1] != os.getpid()).all()
    for loader in (there.test_dataloader(), there.predict_dataloader()):
        assert all((rows[:, 1] != os.getpid()).all() for rows, _ in loader)


def test_datasets_give_the_batches_that_arrays_do():
    datasets = TensorDataset(torch.tensor(SOURCE), torch.tensor(LABELS)), TensorDataset(torch.tensor(TARGET))
    from_datasets = PairedDataModule(datasets[0], target=datasets[1], batch_size=8, preprocess="zscore")
    from_arrays = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=8, preprocess="zscore")
    torch.testing.assert_close(batches(from_datasets, 2)[1][:3], batches(from_arrays, 2)[1][:3])


def spoiled(rows, value):
    rows = rows.copy()
    rows[4, 2] = value
    return rows


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": spoiled(SOURCE, np.nan)}, "source, row 5, column 3"),
        ({"target": spoiled(TARGET, -np.inf)}, "target, row 5, column 3"),
        ({"target": spoiled(TARGET, 1e300)}, "target, row 5, column 3"),
        ({"target": TARGET[:, :5]}, "target has 5 features a row, but source has 8"),
        ({"target": TARGET[:0]}, "target has no rows"),
        ({"target": None}, "needs target rows"),
        ({"labels": LABELS * 0}, "at least two classes"),
        ({"labels": LABELS[1:]}, "60 rows but 59 labels"),
        ({"labels": np.where(LABELS == 2, np.nan, LABELS)}, "row 3: the label nan"),
        ({"labels": None}, "source has no labels"),
        ({"preprocess": "z-score"}, "Did you mean zscore"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        PairedDataModule(**{"source": SOURCE, "labels": LABELS, "target": TARGET} | changes)


@pytest.mark.parametrize(
    ("labels", "message"), [(LABELS + 0.5, "0.5 is not a class"), (np.eye(3)[LABELS], "not one-hot")]
)
def test_the_packages_models_refuse_labels_that_are_no_classes(labels, message):
    with pytest.raises(InputError, match=message):
        fit(DSFModule(), PairedDataModule(SOURCE, labels, TARGET, task="classification"))


def test_the_demo_domains_share_no_digit():
    clean, worn = (Digits().domain(name) for name in ("clean", "worn"))
    assert sorted([*clean.ids, *worn.ids]) == list(range(1797))
