"""Any preset of the network takes any term."""

import hydra
import numpy as np
import pytest
import torch

import lightning_da as da
from lightning_da import InputError, PairedDataModule, load_model, predict_file, terms
from lightning_da.methods.terms.described import BUILT_IN
from lightning_da.metrics import CMD, NoDiscrepancy
from tests.backbones.parts import SEEDS, TinyNet, class_folders
from tests.methods.problems import clusters, score
from tests.methods.user_terms import Rebuild
from tests.support import compose, fit, instantiate, network_presets, options, shifted_blobs

SOURCE, LABELS, TARGET, _ = shifted_blobs()
OWN = "+model.terms.mine._target_=tests.methods.user_terms.Rebuild"


def data():
    return PairedDataModule(SOURCE, LABELS, TARGET, batch_size=16)


def test_every_built_in_term_is_public_and_has_a_config():
    configured = {compose(f"+term={name}").model.terms[name]._target_ for name in options("term")}
    assert configured == {f"lightning_da.terms.{name}" for name in BUILT_IN}
    assert set(BUILT_IN) <= set(terms.__all__)


@pytest.mark.parametrize("preset", sorted(set(network_presets()) - {"finetune"}))
def test_a_preset_takes_all_terms_at_once_and_its_baseline_none(preset):
    every = [f"+term=[{','.join(options('term'))}]", OWN, "model.information_weight=0.5", "model.label_shift=true"]
    model = instantiate("model", f"model={preset}", "model.hidden=[6]", *every).fit(data(), steps=2)
    assert {"mine", "information_2", *options("term")} <= set(model.terms)
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert list(model.baseline().fit(data(), steps=1).terms) == ["loss", "classification"]
    model.save("model.ckpt")
    loaded = load_model("model.ckpt")
    assert loaded.settings() == model.settings()
    np.testing.assert_array_equal(loaded.predict(TARGET).probabilities, model.predict(TARGET).probabilities)


def test_a_users_term_is_weighted_ramped_and_trained():
    model = da.HiddenMatchingModule(
        5, metric=NoDiscrepancy(), terms=[Rebuild(0.3)], ramp="linear", ramp_steps=4, dropout=0
    )
    model.attach(paired := data())
    batch, decoder = next(iter(paired.train_dataloader())), model.adaptation["rebuild"].decoder
    source, target = model.embed(batch.source, 0), model.embed(batch.target, -1)
    value = (decoder(model.classify(target)) - target).square().mean()
    value += (source.var(0, correction=0) - target.var(0, correction=0)).square().sum()
    expected = torch.nn.functional.cross_entropy(model.classify(source), batch.labels) + 0.3 * 0.25 * value
    torch.testing.assert_close(model.objective(batch)["loss"], expected)
    before = decoder.weight.clone()
    assert not torch.equal(fit(model, paired, steps=1).adaptation["rebuild"].decoder.weight, before)


def test_a_users_term_is_needed_again_only_to_train_further():
    model = fit(da.DANNModule(4, terms=Rebuild()), data(), steps=1)
    model.save("model.ckpt")
    with pytest.raises(InputError, match=r"Rebuild is not in the checkpoint.*terms="):
        fit(load_model("model.ckpt"), data(), steps=1)
    again = da.DANNModule.load_from_checkpoint("model.ckpt", terms=[Rebuild()])
    assert torch.equal(again.adaptation["rebuild"].decoder.weight, model.adaptation["rebuild"].decoder.weight)


@pytest.mark.parametrize(
    ("preset", "spelled_out"),
    [
        (lambda: da.DANNModule(4), lambda: [terms.Adversarial()]),
        (
            lambda: da.HiddenMatchingModule(4, metric=CMD(), confusion_weight=2),
            lambda: [terms.ClassConfusion(2), terms.Match(CMD())],
        ),
    ],
)
def test_a_preset_is_its_list_of_terms(preset, spelled_out):
    models = preset(), da.HiddenMatchingModule(4, metric=NoDiscrepancy(), terms=spelled_out())
    np.testing.assert_array_equal(*(model.fit(data(), steps=4).transform(TARGET) for model in models))


def test_a_callback_can_schedule_a_presets_weight():
    model = da.HiddenMatchingModule(4, ramp="none")
    model.metric_weight = 3.0
    found = model.fit(data(), steps=1).terms
    assert found["loss"] == pytest.approx(found["classification"] + 3 * found["discrepancy"])


def test_a_term_can_be_swept_and_switched_off_from_the_command_line():
    config = compose(
        "model=dann", "+term=[entropy,confusion]", "model.terms.entropy.weight=2", "~model.terms.confusion"
    )
    assert hydra.utils.instantiate(config.model).settings()["terms"] == {
        "entropy": {"name": "Entropy", "settings": {"weight": 2}}
    }


class PerRow(terms.Term):
    def forward(self, step):
        return step.target.outputs.sum(1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([terms.Entropy], "instance of lightning_da.terms.Term"),
        ("entropy", "instance of lightning_da.terms.Term"),
        ({"a.b": terms.Entropy()}, "letters, digits"),
        ([PerRow()], r"per_row must return one number.*shape \(16,\)"),
        ([terms.Match(layers=[3])], "Each of layers must be one of 0, output"),
    ],
)
def test_mistaken_terms_are_named(given, message):
    with pytest.raises(InputError, match=message):
        da.HiddenMatchingModule(4, terms=given).fit(data(), steps=1)


@pytest.mark.parametrize("preset", network_presets())
def test_any_preset_tunes_a_backbone_under_a_users_term(preset, cli, tiny, tmp_path):
    class_folders(tmp_path / "studio", per_class=2)
    class_folders(tmp_path / "field", per_class=1, seed=1, brightness=0.7)
    photos = ["data=files", "data.source=studio", "data.target=field", "backbone=timm", "backbone.name=tiny"]
    outcome = cli(*photos, f"model={preset}", "backbone.finetune=true", OWN, "trainer.max_steps=2")
    assert outcome.results["config"]["data"]["batch_size"] == 32
    assert "mine" in (outcome.folder / "studio-field/curves.csv").read_text()
    (tuned,) = load_model(outcome.folder / "studio-field/model.ckpt").networks
    assert not torch.equal(tuned.model.layers[0].weight, TinyNet(SEEDS["tiny"]).layers[0].weight)
    assert len(predict_file(outcome.folder, "field")) == 3


def test_a_fitted_network_goes_on_without_its_source_if_its_terms_allow():
    source, labels, target, truth = clusters(drift=0.42)
    paired = PairedDataModule(source, labels, target, batch_size=64)
    model = da.HiddenMatchingModule(16, metric=NoDiscrepancy(), lr=0.02, information_weight=1.0)
    with pytest.raises(InputError, match="without source rows"):
        model.fit(paired.training.without_sources())
    model.load_state_dict(model.baseline().fit(paired, steps=60).state_dict())
    before = score(model, target, truth)
    assert score(model.fit(paired.training.without_sources(), steps=60), target, truth) > before + 3
    assert list(model.terms) == ["loss", "information", "ramp"]
    for needy in (da.HiddenMatchingModule(4), da.DSFModule(4), da.TCAModule()):
        with pytest.raises(InputError, match="without source rows"):
            needy.fit(paired, steps=1).fit(paired.training.without_sources())
