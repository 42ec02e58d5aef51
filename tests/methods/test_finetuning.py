import pickle
from unittest import mock

import numpy as np
import pytest
import torch

from lightning_da import FineTuningModule, InputError, PairedDataModule, load_model, metrics
from lightning_da.backbones import network
from lightning_da.backbones.augmentation import augment
from lightning_da.inputs.media.images import image_origin
from lightning_da.methods.network import encoder
from tests.backbones.parts import SEEDS, SEEN, TinyNet, class_folders, read_images
from tests.support import fit, quiet_trainer, shifted_blobs


@pytest.fixture
def photos(tmp_path, tiny):
    """Builds a DataModule of two cameras, one of them darker."""
    backbone = tiny | {"finetune": True}
    class_folders(tmp_path / "lab", per_class=4)
    class_folders(tmp_path / "field", per_class=3, seed=1, brightness=0.7)

    def build(change=lambda target: None, **options):
        source, target = (read_images(tmp_path / name, backbone, name, True) for name in ("lab", "field"))
        change(target)
        origin = {"backbone": image_origin(backbone)}
        return PairedDataModule(source, target=target, batch_size=6, origin=origin, **options)

    return build


def weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def test_it_learns_and_leaves_batch_norm_statistics_alone(photos):
    data = photos()
    model = fit(FineTuningModule(lr=0.02, backbone_lr=1e-3), data, 30)
    assert model.predict(data.target_domain).labels.tolist() == data.target_domain.labels.tolist()
    trained, pretrained = model.networks[0].model, TinyNet(SEEDS["tiny"])
    assert not torch.equal(trained.layers[0].weight, pretrained.layers[0].weight)
    torch.testing.assert_close(dict(trained.named_buffers()), dict(pretrained.named_buffers()), rtol=0, atol=0)


def test_the_backbone_has_its_own_learning_rate_and_the_shared_weights_are_untouched(photos):
    data, model = photos(), FineTuningModule(lr=1e-2, backbone_lr=1e-4)
    model.attach(data)
    before = [weights(part) for part in (model.encoder, model.classifier)]
    fit(model, data, 1)
    # Adam's first step moves a weight by the learning rate.
    assert (weights(model.encoder) - before[0]).abs().max() == pytest.approx(1e-4, rel=0.01)
    assert (weights(model.classifier) - before[1]).abs().max() == pytest.approx(1e-2, rel=0.01)
    fresh = FineTuningModule()
    fresh.attach(data)
    assert torch.equal(weights(fresh.encoder), before[0])


def test_the_backbones_rate_alone_warms_up(photos):
    data, model = photos(), FineTuningModule(lr=1e-2, backbone_lr=1e-4, backbone_warmup=0.5, schedule="constant")
    model.attach(data)
    optimizer, scheduler = model.new_optimizer(data.training, 8)
    rates = []
    for _ in range(5):
        rates.append(scheduler.get_last_lr())
        optimizer.step()
        scheduler.step()
    np.testing.assert_allclose(rates, [[1e-2, 1e-4 * share] for share in (0.25, 0.5, 0.75, 1, 1)])


def test_only_the_last_blocks_are_tuned(photos):
    tuned, pretrained = fit(FineTuningModule(tuned_blocks=1), photos(), 2).networks[0].model, TinyNet(SEEDS["tiny"])
    assert torch.equal(tuned.layers[0].weight, pretrained.layers[0].weight)
    assert not torch.equal(tuned.layers[1].weight, pretrained.layers[1].weight)
    with pytest.raises(InputError, match="tuned_blocks is 3, but the backbone has 2 blocks"):
        fit(FineTuningModule(tuned_blocks=3), photos(), 1)


@pytest.mark.parametrize("native", [True, False])
def test_mixed_precision_is_for_training_on_a_device_that_has_it(photos, monkeypatch, native):
    monkeypatch.setattr(encoder, "has_bfloat16", lambda device: native)
    model, images = fit(FineTuningModule(mixed_precision=True), photos(), 2), torch.rand(2, 3, 16, 16)
    assert model.train().encoder(images).dtype == (torch.bfloat16 if native else torch.float32)
    assert model.eval().encoder(images).dtype == torch.float32


@pytest.mark.parametrize("name", ["DWMD", "CMD", "MMD", "LinearMMD", "CORAL"])
def test_every_metric_reaches_the_backbone(photos, name):
    adapted, plain = (
        fit(FineTuningModule(metric=getattr(metrics, name)(), metric_weight=weight, ramp="none"), photos(), 2)
        for weight in (100.0, 0.0)
    )
    assert not torch.equal(weights(adapted.encoder), weights(plain.encoder))


def test_target_labels_and_loader_workers_change_nothing_but_augmentation_does(photos):
    reference = weights(fit(FineTuningModule(), photos(), 2))
    unlabelled = photos(lambda target: setattr(target, "labels", None), num_workers=1)
    assert torch.equal(weights(fit(FineTuningModule(), unlabelled, 2)), reference)
    for options in ({"min_crop": 1}, {"flip": False}):
        assert not torch.equal(weights(fit(FineTuningModule(**options), photos(), 2)), reference)


def test_the_baseline_starts_from_pretrained_weights_and_sees_no_target(photos):
    baselines = [FineTuningModule().baseline(), fit(FineTuningModule(), photos(), 1).baseline()]
    other_target = photos(lambda target: target.rows.paths.reverse())
    assert torch.equal(weights(fit(baselines[0], photos(), 2)), weights(fit(baselines[1], other_target, 2)))


def test_a_checkpoint_is_the_whole_model(tmp_path, photos, monkeypatch):
    data = photos()
    model = fit(
        FineTuningModule({"parts": ["timm:tiny", {"library": "timm", "name": "other", "image_size": 12}]}), data, 2
    )
    model.save(tmp_path / "model.ckpt")
    expected = model.predict(data.target_domain).probabilities
    network._load.cache_clear()
    for name in ("tiny", "other"):  # no pretrained weights from here on
        monkeypatch.delitem(SEEDS, name)
    loaded = pickle.loads(pickle.dumps(load_model(tmp_path / "model.ckpt")))
    backbone = loaded.schema.origin["backbone"]
    np.testing.assert_array_equal(
        loaded.predict(read_images(tmp_path / "field", backbone, "new", False)).probabilities, expected
    )
    alone = read_images(tmp_path / "field/blue/01.png", backbone, "new", False)
    np.testing.assert_allclose(loaded.predict(alone).probabilities, expected[1:2], atol=1e-6)


def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, photos):
    options = {"schedule": "constant", "ramp_steps": 4}
    trainer = quiet_trainer(max_steps=2)
    trainer.fit(FineTuningModule(**options), photos())
    trainer.save_checkpoint(tmp_path / "half.ckpt")
    resumed = FineTuningModule(**options)
    quiet_trainer(max_steps=4).fit(resumed, photos(), ckpt_path=tmp_path / "half.ckpt", weights_only=True)
    assert torch.equal(weights(resumed), weights(fit(FineTuningModule(**options), photos(), 4)))


def test_a_corrupt_image_is_named_before_training(tmp_path, photos):
    (tmp_path / "field/red/02.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"red.02\.png is not a readable image"):
        photos()
    assert not SEEN


def test_tables_are_refused():
    with pytest.raises(InputError, match="Fine-tuning needs RGB images"):
        fit(FineTuningModule("resnet50"), PairedDataModule(*shifted_blobs()), 1)


def test_crops_stay_inside_the_image_and_keep_the_promised_area():
    ramp = (torch.arange(200, dtype=torch.float64) + 0.5) / 200
    images = torch.stack([ramp.expand(200, 200), ramp[:, None].expand(200, 200), torch.ones(200, 200)])
    crops = augment(images.expand(100, -1, -1, -1), 0.4, True, (0,))
    width, height = (crops[:, 0, 0, -2] - crops[:, 0, 0, 1]) / 0.985, (crops[:, 1, -2, 0] - crops[:, 1, 1, 0]) / 0.985
    area = width.abs() * height
    assert 0.4 <= area.min() < 0.45
    assert 0.95 < area.max() <= 1
    assert 35 < (width < 0).sum() < 65
    assert crops[:, 0, 0, 1:-1].diff(n=2).abs().max() < 1e-9  # a crop over the edge would flatten the ramp


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
def test_fine_tuning_on_a_gpu(tmp_path, photos, precision):
    data = photos()
    model = fit(
        FineTuningModule(lr=0.02, backbone_lr=1e-3), data, 40, accelerator="cuda", devices=1, precision=precision
    )
    model.save(tmp_path / "model.ckpt")
    on_gpu, on_cpu = (load_model(tmp_path / "model.ckpt", at).predict(data.target_domain) for at in ("cuda", "cpu"))
    assert on_gpu.labels.tolist() == data.target_domain.labels.tolist()
    np.testing.assert_allclose(on_gpu.probabilities, on_cpu.probabilities, atol=5e-3)


def test_a_tuned_run_is_judged_on_the_untuned_features_as_a_frozen_one_is(cli, tiny, tmp_path):
    class_folders(tmp_path / "studio", per_class=6)
    class_folders(tmp_path / "field", per_class=4, seed=1, brightness=0.7)
    photos = ["data=files", "data.source=studio", "data.target=field", "backbone=timm", "backbone.name=tiny"]
    photos += ["model=dwmd", "model.backbone_lr=0.1", "trainer.max_steps=2", "data.preprocess=[]"]
    frozen, tuned = (
        cli(*photos, f"backbone.finetune={tunes}", folder=tunes).results["runs"][0]["validators"]
        for tunes in ("false", "true")
    )
    assert tuned["discrepancy_before"] == pytest.approx(frozen["discrepancy_before"], rel=1e-4)


def test_a_backbones_batch_normalisation_can_go_by_domain(photos):
    data, images = photos(), torch.rand(2, *photos().schema.row_shape)
    with mock.patch("lightning_da.methods.network.batch_norm.FEWEST_MEASURED", 2):
        model = fit(FineTuningModule(batch_norm="by_domain"), data, 2)
    model.save("model.ckpt")
    loaded, frozen = load_model("model.ckpt"), fit(model.baseline(), data, 2)
    torch.testing.assert_close(loaded.encode(images, -1), model.encode(images, -1))
    assert not torch.allclose(loaded.encode(images, 0), loaded.encode(images, -1))
    assert torch.equal(frozen.encode(images, 0), frozen.encode(images, -1))
