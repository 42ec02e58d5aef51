"""Every released name, argument and config key."""

import inspect
import pkgutil

import pytest
from omegaconf import OmegaConf

import lightning_da as da
from lightning_da.experiment.settings import OPERATIONAL_KEYS, settings_in, without
from tests.released.frozen import RELEASES, stored
from tests.support import compose, fit, shifted_blobs

NAMES, CONFIGS = (
    {(release, key): value for release in RELEASES for key, value in stored(kind, release).items()}
    for kind in ("names", "configs")
)
WIDENED = {("lightning_da.Files", "missing"): "'auto'"}
"""Defaults that now accept input which they refused."""


@pytest.mark.parametrize(("release", "name"), NAMES)
def test_a_name_keeps_its_arguments_and_members(release, name):
    value, then = pkgutil.resolve_name(name), NAMES[release, name]
    assert [member for member in then.get("members", []) if not hasattr(value, member)] == []
    if "arguments" not in then:
        return
    now = inspect.signature(value).parameters
    for position, (argument, kind, default) in enumerate(then["arguments"]):
        found, default = now[argument], WIDENED.get((name, argument), default)
        assert (found.kind.name, None if found.default is found.empty else repr(found.default)) == (kind, default)
        assert kind != "POSITIONAL_OR_KEYWORD" or list(now)[position] == argument
    added = now.keys() - {argument for argument, _, _ in then["arguments"]}
    assert all(now[argument].default is not inspect.Parameter.empty for argument in added)


@pytest.mark.parametrize(("release", "choice"), CONFIGS)
def test_a_config_means_what_it_did(release, choice):
    """A new option fails here until experiment/settings.py gives the value under which older runs ran."""
    then, now = (
        settings_in(CONFIGS[release, choice]),
        settings_in(OmegaConf.to_container(compose(choice), resolve=True)),
    )
    assert {key: now[key] for key in then} == then
    assert without(now, OPERATIONAL_KEYS).keys() == without(then, OPERATIONAL_KEYS).keys()


def test_presets_take_their_arguments_by_position():
    dann = da.DANNModule([4], "relu", 0.2, 8, 2.0, "linear", 7, 0.1, 0.01, 0.0, "constant")
    rtn = da.RTNModule([4], "relu", None, 1.5, 0.2, 0.3, "linear", 7, 0.1, 0.01, 0.0, "constant")
    for model in (dann, rtn):
        assert isinstance(model, da.HiddenMatchingModule)
        assert [model.ramp, model.ramp_steps, model.dropout, model.lr, model.weight_decay, model.schedule] == [
            "linear",
            7,
            0.1,
            0.01,
            0.0,
            "constant",
        ]
    with pytest.raises(TypeError, match="dropuot"):
        da.DANNModule(dropuot=0.1)


def test_a_subclass_that_writes_its_own_objective_still_trains_and_loads():
    class Shrunk(da.HiddenMatchingModule):
        def objective(self, batch):
            hidden = self.activations(batch.source, side=0)[-1]
            size = self.activations(batch.target, side=1)[-1].mean()
            loss = self.source_loss(self.classifier(self.drop(hidden, 0, side=0)), batch.labels)
            return {"loss": loss + self.ramp_factor() * size, "size": size}

    *problem, _ = shifted_blobs()
    model = fit(Shrunk(4), da.PairedDataModule(*problem), steps=2)
    assert list(model.terms) == ["loss", "size"]
    model.save("model.ckpt")
    assert (Shrunk.load_from_checkpoint("model.ckpt").transform(problem[2]) == model.transform(problem[2])).all()


def test_public_names_still_import_from_their_first_modules():
    assert pkgutil.resolve_name("lightning_da.models.dsf:DSFModule") is da.DSFModule
    assert pkgutil.resolve_name("lightning_da.errors:InputError") is da.InputError
