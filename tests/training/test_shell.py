"""The methods do not need the Trainer, and cannot reach the target's labels."""

import gc
import inspect
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch
from pytorch_lightning import LightningModule

import lightning_da
from lightning_da import PairedDataModule, load_model, unified
from lightning_da.storage.checkpoint import METHODS
from lightning_da.storage.loading import method_class
from lightning_da.training.callbacks.restart import Restartable
from tests.support import compose, feature_models, fit, instantiate, shifted_blobs

SOURCE, LABELS, TARGET, TRUTH = shifted_blobs()


@pytest.mark.parametrize("name", feature_models())
def test_the_plain_method_alone_learns_what_the_trainer_teaches_its_module(name):
    data = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=compose(f"model={name}").data.batch_size and 16)
    module = fit(instantiate("model", f"model={name}"), data, steps=3)
    method = method_class(type(module).__name__)(**module.settings()).fit(data.training, steps=3)
    assert not isinstance(method, LightningModule)
    method.save("model.ckpt")
    for model in (method, load_model("model.ckpt")):
        np.testing.assert_array_equal(model.predict(TARGET).probabilities, module.predict(TARGET).probabilities)


@pytest.mark.parametrize("name", METHODS)
def test_both_namespaces_and_checkpoints_have_each_method_with_all_its_arguments(name):
    kinds = method_class(name), getattr(lightning_da, name), getattr(unified, name)
    assert all(issubclass(kind, kinds[0]) and kind.__doc__ == kinds[0].__doc__ for kind in kinds)
    assert all(list(kind().settings()) == list(inspect.signature(kind).parameters) for kind in kinds)


def test_every_public_module_is_one_of_those():
    public = {name for name in lightning_da.__all__ if name.endswith("Module")} - {"PairedDataModule"}
    assert public == set(METHODS) <= set(unified.__all__)


def test_an_argument_that_a_subclass_does_not_keep_is_not_dropped_silently():
    class Forgetful(lightning_da.NearestNeighbourModule):
        def __init__(self, depth=2):
            super().__init__()

    with pytest.warns(UserWarning, match="does not keep its argument depth"):
        Forgetful().settings()


def reaches(start, labels):
    """Whether any object that ``start`` refers to, however indirectly, is an array that ends in these labels."""
    seen, waiting = set(), [start]
    while waiting:
        if id(each := waiting.pop()) in seen or isinstance(each, type | ModuleType | FunctionType):
            continue
        seen.add(id(each))
        if (
            isinstance(each, np.ndarray | torch.Tensor)
            and each.shape == labels.shape
            and each.tolist() == labels.tolist()
        ):
            return True
        waiting += gc.get_referents(each)
    return False


def test_training_data_holds_no_target_label():
    data = PairedDataModule(SOURCE, LABELS, TARGET, TRUTH)
    assert reaches(data, TRUTH)
    assert not reaches(data.training, TRUTH)
    items = torch.utils.data.TensorDataset(torch.tensor(TARGET), torch.tensor(TRUTH))
    assert len(PairedDataModule(SOURCE, LABELS, items).training.target.rows[0]) == 1


def test_no_callback_or_module_of_a_job_can_reach_them(cli, monkeypatch):
    truth, found = lightning_da.Digits().domain("worn").labels, []
    monkeypatch.setattr(
        Restartable, "on_train_batch_start", lambda self, trainer, *_: found.append(reaches(trainer.datamodule, truth))
    )
    assert cli("trainer.max_steps=1", "validators=all").results["mean_accuracy"] is not None
    assert len(found) >= 3
    assert not any(found)
