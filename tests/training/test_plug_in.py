"""A user's own LightningModule and data, under either namespace's Trainer."""

import importlib
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

from lightning_da import InputError, PairedDataModule
from lightning_da.metrics import LinearMMD
from tests.support import quiet_trainer

KIND = torch.arange(120) % 3
ROWS = torch.randn(120, 8, generator=torch.Generator().manual_seed(0)) + 4 * torch.eye(8)[KIND]
TARGET, GAPPY = ROWS + 0.3, torch.tensor([0, 2, 5])[KIND]


@pytest.fixture(
    params=[("pytorch_lightning", "lightning_da"), ("lightning.pytorch", "lightning_da.unified")],
    ids=lambda pair: pair[0],
)
def kit(request):
    """``kit.da`` is the package and ``kit.Net`` an ordinary module, both for ``kit.lightning``."""
    lightning, da = map(importlib.import_module, request.param)

    class Net(lightning.LightningModule):
        def __init__(self, outputs=3, loss=cross_entropy):
            super().__init__()
            torch.manual_seed(0)
            self.body, self.head = nn.Sequential(nn.Linear(8, 16), nn.ReLU()), nn.Linear(16, outputs)
            self.loss, self.seen = loss, []

        def forward(self, rows):
            return self.head(self.body(rows))

        def training_step(self, batch, index):
            self.seen.append(batch)
            return self.loss(self(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.05)

    def trainer(*callbacks, **options):
        return quiet_trainer(lightning.Trainer, callbacks=list(callbacks), **options)

    def adapt(net, data, *callbacks, steps=1, **options):
        (fitted := trainer(da.LayerMatching("body"), *callbacks, max_steps=steps, **options)).fit(net, data)
        return fitted

    return SimpleNamespace(lightning=lightning, da=da, Data=da.PairedDataModule, Net=Net, trainer=trainer, adapt=adapt)


def positions(rows):
    return torch.cdist(rows, ROWS).argmin(1)


@pytest.mark.parametrize("in_items", [False, True])
def test_labels_with_gaps_reach_the_module_as_they_are(kit, in_items):
    class Tested(kit.Net):
        def test_step(self, batch):
            self.log("right", (self(batch[0]).argmax(1) == batch[1]).float().mean())

    source = (TensorDataset(ROWS, GAPPY), None) if in_items else (ROWS, GAPPY)
    net, data = Tested(6), kit.Data(*source, TARGET, GAPPY)
    kit.adapt(net, data, steps=60)
    assert torch.equal(net(ROWS).argmax(1), GAPPY)
    assert kit.trainer().test(net, data, verbose=False)[0]["right"] > 0.97


@pytest.mark.parametrize("in_items", [False, True])
@pytest.mark.parametrize(
    "values",
    [(50 + 4 * ROWS[:, 0]).round(), ROWS[:, 0], ROWS[:, :1], ROWS[:, :3], (KIND > 0).float()[:, None], 7 * KIND.int()],
    ids=["whole", "real", "column", "vectors", "binary", "int32"],
)
def test_values_keep_their_numbers_type_and_shape(kit, values, in_items):
    net = kit.Net(1, lambda outputs, _: outputs.mean())
    kit.adapt(
        net, kit.Data(*((TensorDataset(ROWS, values), None) if in_items else (ROWS, values)), TARGET, batch_size=120)
    )
    ((rows, given),) = net.seen
    torch.testing.assert_close(given, values[positions(rows)], rtol=0, atol=0)
    if len(values.unique()) > 3:  # not drawn as if each value were a class
        assert sorted(positions(rows).tolist()) == list(range(120))


def test_a_regression_on_whole_numbers_learns_them(kit):
    age = (50 + 4 * ROWS[:, 0]).round()
    net = kit.Net(1, lambda outputs, values: mse_loss(outputs[:, 0], values))
    kit.adapt(net, kit.Data(ROWS, age.double().numpy(), TARGET), steps=200)
    assert net(ROWS).mean().item() == pytest.approx(age.mean().item(), abs=0.5)


@pytest.mark.parametrize(("labels", "options"), [(np.array(["a", "b", "c"])[KIND], {}), (GAPPY, {"own_labels": False})])
def test_text_labels_and_labels_on_request_are_indices(kit, labels, options):
    kit.adapt(net := kit.Net(), kit.Data(ROWS, labels, TARGET, **options))
    assert torch.equal(net.seen[0][1], KIND[positions(net.seen[0][0])])


def test_a_module_that_reads_paired_batches_keeps_indices_and_is_told(kit):
    with pytest.warns(UserWarning, match='"0", "2", "5" as indices.*own_labels=True'):
        kit.trainer(max_steps=1).fit(net := kit.Net(), kit.Data(ROWS, GAPPY, TARGET))
    assert net.seen[0].labels.unique().tolist() == [0, 1, 2]
    kit.trainer(max_steps=1).fit(net := kit.Net(6), kit.Data(ROWS, GAPPY, TARGET, own_labels=True))
    assert net.seen[0].labels.unique().tolist() == [0, 2, 5]


def checked(kit):
    class Checked(kit.Net):
        def validation_step(self, batch, index):
            self.log("val_loss", self.training_step(batch, index))
            self.validated = {*getattr(self, "validated", ()), *positions(self.seen.pop()[0]).tolist()}

    return Checked()


@pytest.mark.parametrize(("validation", "count"), [(None, 12), (0.25, 30)])
def test_early_stopping_watches_source_rows_that_are_not_trained_on(kit, validation, count):
    net, stopper = checked(kit), kit.lightning.callbacks.EarlyStopping("val_loss", min_delta=0.5, patience=2)
    kit.adapt(net, kit.Data(ROWS, KIND, TARGET, validation=validation), stopper, steps=50)
    assert 0 < stopper.stopped_epoch < 10
    assert KIND[list(net.validated)].bincount().tolist() == [count // 3] * 3
    assert net.validated.isdisjoint(positions(torch.cat([rows for rows, _ in net.seen])).tolist())


@pytest.mark.parametrize(
    "form", [lambda *parts: parts, TensorDataset, lambda *parts: DataLoader(TensorDataset(*parts), 7)]
)
def test_validation_rows_of_ones_own(kit, form):
    kit.adapt(net := checked(kit), kit.Data(ROWS[:100], KIND[:100], TARGET, validation=form(ROWS[100:], KIND[100:])))
    assert net.validated == set(range(100, 120))


def test_without_a_monitor_no_row_is_held_out_and_nothing_warns(kit):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*val")
        kit.adapt(net := kit.Net(), kit.Data(ROWS, KIND, TARGET, batch_size=None))
        kit.trainer(max_steps=1).fit(kit.da.HiddenMatchingModule(4), kit.Data(ROWS, KIND, TARGET))
    assert len(net.seen[0][0]) == 120


def test_a_subclasss_own_validation_batches_pass_through_training_step(kit):
    class WithValidation(kit.Data):
        def val_dataloader(self):
            return DataLoader(TensorDataset(ROWS, KIND), 60)

    net, data = checked(kit), WithValidation(ROWS, KIND, TARGET)
    kit.adapt(net, data, kit.lightning.callbacks.EarlyStopping("val_loss"), steps=2)
    assert (len(net.validated), data.schema.source_sizes) == (120, [120])


@pytest.mark.parametrize("name", ["HiddenMatchingModule", "DSFModule"])
def test_the_packages_models_validate_on_the_held_out_rows(kit, name):
    model, data = (
        getattr(kit.da, name)(6),
        kit.Data(ROWS, GAPPY, TARGET, validation=0.2, preprocess="zscore", batch_size=10),
    )
    trainer = kit.trainer(kit.lightning.callbacks.EarlyStopping("val_loss"), max_epochs=2)
    trainer.fit(model, data)
    (held,) = data.validation_domains
    predictions = model.predict(held, "source")
    loss = -np.log(predictions.probabilities[np.arange(24), np.searchsorted([0, 2, 5], held.labels)]).mean()
    assert trainer.callback_metrics["val_loss"].item() == pytest.approx(loss, rel=1e-4)
    assert trainer.callback_metrics["val_accuracy"].item() == pytest.approx(
        100 * np.mean(predictions.labels == held.labels)
    )


def test_predict_hands_rows_to_forward(kit):
    net, data = kit.Net(), kit.Data(ROWS, KIND, TARGET)
    torch.testing.assert_close(torch.cat(kit.adapt(net, data).predict(net, data)), net(TARGET))


def test_a_predict_step_that_expects_bare_rows_is_told_what_it_gets(kit):
    class Bare(kit.Net):
        def predict_step(self, batch):
            return self(batch)

    with pytest.raises(TypeError, match=r"Use batch\[0\]"):
        kit.trainer().predict(Bare(), kit.Data(ROWS, KIND, TARGET))


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_tuples_first_tensor_is_matched_row_by_row(kit, batch_first):
    class Recurrent(kit.Net):
        def __init__(self):
            super().__init__()
            self.body = nn.LSTM(4, 16, batch_first=batch_first)

        def states(self, rows):
            steps = rows.view(-1, 2, 4)
            return self.body(steps)[0] if batch_first else self.body(steps.transpose(0, 1))[0].transpose(0, 1)

        def forward(self, rows):
            return self.head(self.states(rows)[:, -1])

    compared, net = [], Recurrent()
    expected = net.states(ROWS).flatten(1), net.states(TARGET[:50]).flatten(1)
    matching = kit.da.LayerMatching("body", lambda *pair: compared.append(pair) or LinearMMD()(*pair))
    kit.trainer(matching, max_steps=1).fit(net, kit.Data(ROWS, KIND, TARGET[:50], batch_size=None))
    torch.testing.assert_close(compared[0], expected)


class Records(Dataset):
    def __init__(self, rows=ROWS, row="x", label="label"):
        self.rows, self.row, self.label = rows, row, label

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return {"number": index, self.row: self.rows[index], self.label: GAPPY[index], "path": f"{index}.png"}


@pytest.mark.parametrize(("names", "keys"), [(("x", "label"), None), (("scan", "grade"), ("scan", "grade"))])
def test_dict_items_reach_the_module_with_all_their_fields(kit, names, keys):
    class ByKey(kit.Net):
        def training_step(self, batch):
            self.seen.append(batch)
            return cross_entropy(self(batch[names[0]]), batch[names[1]])

    sources = Records(ROWS, *names)
    data = kit.Data(sources, target=Records(TARGET, *names), keys=keys, batch_size=9)
    kit.adapt(net := ByKey(6), data)
    (batch,) = net.seen
    assert torch.equal(batch[names[0]], ROWS[batch["number"]])
    assert torch.equal(batch[names[1]], GAPPY[batch["number"]])
    assert batch["path"] == [f"{number}.png" for number in batch["number"].tolist()]
    model = kit.da.NearestNeighbourModule().fit(data)
    assert model.predict(data.target_domain).labels.tolist() == GAPPY.tolist()


class Stream(IterableDataset):
    def __len__(self):
        return 120

    def __iter__(self):
        return zip(ROWS, KIND, strict=True)


class Endless(IterableDataset):
    def __iter__(self):
        return zip(ROWS, KIND, strict=True)


def halved(items):
    return torch.stack([rows for rows, _ in items]) / 2, torch.stack([label for _, label in items])


@pytest.mark.parametrize(
    ("source", "batch_size"),
    [
        (DataLoader(TensorDataset(ROWS, KIND), 10, shuffle=True), 10),
        (DataLoader(TensorDataset(2 * ROWS, KIND), 10, collate_fn=halved), 10),
        (
            DataLoader(
                TensorDataset(torch.cat([-ROWS, ROWS]), KIND.repeat(2)), 8, sampler=SubsetRandomSampler(range(120, 240))
            ),
            8,
        ),
        (DataLoader(list(zip(ROWS, KIND, strict=True)), 10), 10),
        (DataLoader(Stream(), 12), 12),
        (Stream(), 256),
    ],
    ids=["loader", "collate", "subset", "list", "stream loader", "stream"],
)
def test_loaders_and_streams_give_the_batches_that_tensors_do(source, batch_size):
    given = PairedDataModule(source, target=DataLoader(TensorDataset(TARGET), 3))
    plain = PairedDataModule(ROWS, KIND, TARGET, batch_size=batch_size)
    torch.testing.assert_close(*([batch[:3] for batch in data.train_dataloader()] for data in (given, plain)))


def test_token_ids_stay_integers_on_request():
    data = PairedDataModule(
        TensorDataset(KIND[:, None].repeat(1, 4), KIND), target=KIND[:, None].repeat(1, 4), dtype=torch.int64
    )
    batch = next(iter(data.train_dataloader()))
    assert torch.equal(batch.source[:, 3], batch.labels)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (Endless(), {}, "without a length"),
        (Records(row="scan", label="grade"), {}, r'keys "number", "scan", "grade", "path".*keys=\(ROW_KEY'),
        (DataLoader(TensorDataset(ROWS, KIND), 4, sampler=WeightedRandomSampler([1] * 120, 9)), {}, "Pass its Dataset"),
        (TensorDataset(ROWS, KIND), {"validation": ROWS}, "validation rows have no labels"),
        (TensorDataset(ROWS, KIND), {"validation": 1.5}, "validation must be"),
        (TensorDataset(ROWS[:3], KIND[:3]), {"validation": 0.5}, "leaves no row"),
    ],
)
def test_what_cannot_work_says_what_to_pass(source, options, message):
    with pytest.raises(InputError, match=message):
        PairedDataModule(source, target=TARGET, **options)


def test_task_sets_baselines_and_checkpoints_stay_in_their_namespace(kit):
    data, model = kit.da.Digits().datamodule(), kit.da.DANNModule(4)
    for each in (model, model.baseline(), kit.da.DSFModule().baseline(), kit.da.AutoModule(50).baseline()):
        kit.trainer(max_steps=1).fit(each, data)
    model.save("model.ckpt")
    (score,) = kit.trainer().test(kit.da.load_model("model.ckpt"), data, verbose=False)
    assert score["target_accuracy"] == pytest.approx(
        100 * np.mean(model.predict(data.target_domain).labels == data.target_domain.labels)
    )
