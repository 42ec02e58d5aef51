import copy
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import lightning_da as da
from lightning_da import HiddenMatchingModule, InputError, PairedDataModule, load_model
from lightning_da.metrics import NoDiscrepancy
from tests.methods.user_encoders import Awkward, Volumes
from tests.support import fit, instantiate, network_presets, quiet_trainer, shifted_blobs

SOURCE, LABELS, TARGET, TRUTH = shifted_blobs(width=16)
SOURCE, TARGET = (rows.reshape(-1, 2, 2, 2, 2).astype(np.float32) for rows in (SOURCE, TARGET))


def volumes(target=TARGET, **options):
    return PairedDataModule(SOURCE, LABELS, target, **{"batch_size": 16} | options)


def weights(module):
    return torch.cat([each.detach().flatten() for each in module.parameters()])


@pytest.mark.parametrize("name", [name for name in network_presets() if name != "finetune"])
def test_every_preset_trains_a_copy_of_any_module_and_its_baseline_starts_from_another(name):
    given = Volumes()
    before, preset = weights(given), instantiate("model", f"model={name}")
    model = type(preset)(**preset.settings() | {"encoder": given}).fit(volumes(), 2)
    assert torch.equal(weights(given), before)
    assert not torch.equal(weights(model.own_encoder), before)
    if name != "source_only":
        (baseline := model.baseline()).attach(volumes())
        assert torch.equal(weights(baseline.own_encoder), before)
        assert not baseline.adapts


def test_lazy_layers_take_their_sizes_from_the_rows():
    class Lazy(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Flatten(), nn.LazyLinear(3), nn.LazyBatchNorm1d())

    HiddenMatchingModule(encoder=Lazy).fit(volumes(), 1).save("model.ckpt")
    assert load_model("model.ckpt", encoder=Lazy).own_encoder[1].weight.shape == (3, 16)


def test_a_class_is_made_under_the_seed():
    first, again, other = (HiddenMatchingModule(encoder=Volumes).fit(volumes(seed=seed), 1) for seed in (0, 0, 1))
    assert torch.equal(weights(first), weights(again))
    assert not torch.allclose(weights(first.own_encoder), weights(other.own_encoder), atol=0.01)


def test_a_step_is_that_of_plain_torch_with_a_pass_for_each_domain():
    data, given = volumes(), Volumes()
    model = HiddenMatchingModule(encoder=given, dropout=0, ramp="none", metric=da.metrics.CMD(), metric_weight=2)
    model.attach(data)
    batch = data.training.batches()[0]
    model.objective(batch)["loss"].backward()
    source, target = (model.layers[0](given(rows).flatten(1)).sigmoid() for rows in (batch.source, batch.target))
    (nn.functional.cross_entropy(model.head(source), batch.labels) + 2 * da.metrics.cmd(source, target)).backward()
    for ours, plain in zip(model.own_encoder.parameters(), given.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, plain.grad)


@pytest.mark.parametrize("batch_norm", ["by_domain", "shared", "frozen"])
def test_prediction_uses_the_statistics_that_were_asked_for(batch_norm):
    encoder = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(16, affine=False))
    model = HiddenMatchingModule(encoder=encoder, batch_norm=batch_norm).fit(volumes(batch_size=None), 1)
    for rows, domain in ((SOURCE, 0), (TARGET, -1)):
        own = np.concatenate([SOURCE, TARGET]) if batch_norm == "shared" else rows
        expected = rows if batch_norm == "frozen" else (rows - own.mean(0)) / own.std(0, ddof=1)
        found = model.encode(torch.tensor(rows), domain)
        np.testing.assert_allclose(found, expected.reshape(-1, 16), atol=1e-3)
    torch.testing.assert_close(model.own_encoder(torch.tensor(TARGET)), found)


@pytest.mark.parametrize(
    ("batch_size", "n_target", "pools"),
    [(32, 45, ["a", "b", "target"]), (16, 45, ["a b", "target"]), (32, 5, ["a b target"])],
)
def test_domains_with_too_few_rows_share_their_statistics(batch_size, n_target, pools):
    rows = {"a": SOURCE[:15].repeat(2, 0), "b": SOURCE[30:] + 5, "target": TARGET[:n_target]}
    sources = [da.Domain(name, rows[name], LABELS[:30]) for name in "ab"]
    encoder, passes = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(16, affine=False)), []
    encoder.register_forward_hook(lambda module, inputs, output: passes.append(module.training))
    model = HiddenMatchingModule(encoder=encoder)
    model.fit(PairedDataModule(sources, target=rows["target"], batch_size=batch_size), 1)
    assert sum(passes) == len(pools)
    for names in map(str.split, pools):
        encoded = [model.encode(torch.tensor(rows[name]), model.schema.domain_index(name)) for name in names]
        assert torch.cat(encoded).mean().item() == pytest.approx(0, abs=1e-4)
        assert len(names) == 1 or encoded[0].mean() < -0.3


def test_statistics_by_domain_alone_undo_a_gain_and_the_baseline_never_sees_the_target():
    def alone():
        encoder = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(16))
        return HiddenMatchingModule(encoder=encoder, metric=NoDiscrepancy(), batch_norm="by_domain", lr=0.01)

    target = 5 * SOURCE[::-1] - 30
    model, baseline = alone().fit(volumes(target), 40), alone().baseline().fit(volumes(target), 40)
    assert (model.predict(target).labels == LABELS[::-1]).all()
    assert (baseline.predict(target).labels == LABELS[::-1]).mean() < 0.7
    other = alone().baseline().fit(volumes(), 40)
    np.testing.assert_array_equal(other.predict(target).probabilities, baseline.predict(target).probabilities)


def test_a_prediction_does_not_depend_on_the_rows_beside_it():
    model = HiddenMatchingModule(encoder=Awkward).fit(volumes(), 3)
    np.testing.assert_allclose(model.transform(TARGET[:1]), model.transform(TARGET)[:1], atol=1e-6)


def test_a_checkpoint_holds_the_weights_and_loads_with_what_the_user_supplies():
    model = fit(HiddenMatchingModule(encoder=Volumes(4)), volumes(), 3)
    model.save("model.ckpt")
    for loaded in (
        load_model("model.ckpt", encoder=Volumes(4)),
        load_model("model.ckpt", encoder=lambda: Volumes(4)),
        HiddenMatchingModule.load_from_checkpoint("model.ckpt", encoder=Volumes(4)),
        pickle.loads(pickle.dumps(load_model("model.ckpt", encoder=Volumes(4)))),
    ):
        for domain in ("source", "target"):
            np.testing.assert_array_equal(loaded.transform(TARGET, domain), model.transform(TARGET, domain))
    with pytest.raises(InputError, match=r"tests\.methods\.user_encoders\.Volumes\..*pass the class or an instance"):
        load_model("model.ckpt")
    with pytest.raises(InputError, match=r"do not fit the given encoder.*size mismatch"):
        load_model("model.ckpt", encoder=Volumes)
    with pytest.raises(InputError, match="cannot be made without arguments"):
        load_model("model.ckpt", encoder=nn.Linear)


def test_a_resumed_fit_is_the_unbroken_one():
    def new():
        return HiddenMatchingModule(encoder=Awkward, schedule="constant", ramp="none")

    (trainer := quiet_trainer(max_steps=2)).fit(new(), volumes())
    trainer.save_checkpoint("half.ckpt")
    quiet_trainer(max_steps=4).fit(resumed := new(), volumes(), ckpt_path="half.ckpt", weights_only=True)
    np.testing.assert_array_equal(resumed.transform(TARGET), fit(new(), volumes(), 4).transform(TARGET))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"Rows of shape \(2, 2, 2, 2\) need an encoder"),
        ({"backbone": "cnn1d"}, r"needs windows of shape \(channels, steps\)"),
        ({"backbone": nn.Flatten()}, "Pass a module of your own as encoder="),
        ({"encoder": "cnn1d"}, "encoder must be an nn.Module"),
        ({"encoder": nn.Linear(7, 2)}, r"Linear fails on a float tensor of shape \(2, 2, 2, 2, 2\)"),
        ({"encoder": nn.Sequential(nn.Flatten(2), nn.LSTM(8, 2))}, "it gives a tuple"),
        ({"encoder": nn.Flatten(), "batch_norm": "by_domain"}, "would do nothing"),
    ],
)
def test_misuse_is_named(options, message):
    with pytest.raises(InputError, match=message):
        HiddenMatchingModule(**copy.deepcopy(options)).fit(volumes(), 1)


def test_the_estimator_and_fit_give_the_encoder_rows_of_their_own_shape():
    options = {"model": "dann", "model_params": {"encoder": Volumes(), "lr": 0.01}, "max_steps": 30}
    estimator = da.DomainAdaptationClassifier(**options)
    assert estimator.fit_transform(SOURCE, LABELS, TARGET).shape == (60, 256)
    assert estimator.score(TARGET, TRUTH) == 1
    result = da.fit(SOURCE, TARGET, LABELS, **options)
    assert (result.predictions["prediction"] == TRUTH).all()
    result.save("run")
    with pytest.raises(InputError, match="encoder of your own"):
        _ = da.load_result("run").model
    again = da.load_result("run", encoder=Volumes, source=SOURCE, target=TARGET, label=LABELS)
    assert again.answer({0: TRUTH[0]}).n_answers == 1


def test_a_module_in_the_backbones_place_is_not_passed_over():
    with pytest.raises(InputError, match=r'model_params=\{"encoder"'):
        da.fit(SOURCE, TARGET, LABELS, model="dwmd", backbone=Volumes())


def test_a_name_in_a_checkpoint_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    HiddenMatchingModule(encoder=Volumes).fit(volumes(), 1).save("model.ckpt")
    checkpoint = torch.load("model.ckpt", weights_only=True)
    for planted in ({"not_saved": "planted.Encoder"}, {"_target_": "planted.Encoder"}, "planted.Encoder"):
        checkpoint["hyper_parameters"]["encoder"] = planted
        torch.save(checkpoint, "model.ckpt")
        with pytest.raises(InputError, match=r"planted\.Encoder"):
            load_model("model.ckpt")
    assert not (tmp_path / "imported").exists()


def test_images_reach_an_encoder_as_pixels(tmp_path):
    for domain in ("lab", "field"):
        for number in range(12):
            (folder := tmp_path / domain / ("red", "blue")[number % 2]).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (9, 9), ((200, number, 0), (0, number, 200))[number % 2]).save(folder / f"{number}.png")
    encoder = nn.Sequential(nn.Conv2d(3, 4, 64), nn.BatchNorm2d(4))
    options = {"model": "dwmd", "model_params": {"encoder": encoder, "lr": 0.01}, "max_steps": 20, "baseline": False}
    da.fit("lab", "field", backbone="pixels", **options).save("run")
    assert da.predict_file("run", "field/blue", encoder=encoder)["prediction"].tolist() == ["blue"] * 6
