import copy
import pickle

import pytest
import torch
from pytorch_lightning import LightningModule
from torch.nn.functional import cross_entropy

from lightning_da import InputError, LayerMatching, PairedDataModule
from lightning_da.metrics import CMD, cmd
from tests.support import fit, quiet_trainer, shifted_blobs
from tests.training.user_modules import Supervised

SOURCE, LABELS, TARGET, _ = shifted_blobs()


def test_it_takes_the_step_that_a_hand_written_loss_would_and_leaves_the_module_as_it_was():
    data, model = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=None), Supervised()
    (batch,), by_hand = data.train_dataloader(), copy.deepcopy(model)
    gap = cmd(by_hand.body(batch.source), by_hand.body(batch.target))
    (cross_entropy(by_hand(batch.source), batch.labels) + 2 * gap).backward()
    by_hand.configure_optimizers().step()

    fit(model, data, steps=1, callbacks=LayerMatching("body", CMD(), weight=2, ramp="none"))
    torch.testing.assert_close(pickle.loads(pickle.dumps(model)).state_dict(), by_hand.state_dict())


@pytest.mark.parametrize(("layers", "message"), [(["bdy"], "Did you mean body"), (["body", "head"], "Use one")])
def test_misuse_is_named(layers, message):
    with pytest.raises(InputError, match=message):
        fit(Supervised(), PairedDataModule(SOURCE, LABELS, TARGET), steps=1, callbacks=[*map(LayerMatching, layers)])


def test_a_users_module_is_tested_on_rows_scaled_as_in_training():
    class Echo(Supervised):
        def predict_step(self, batch):
            return batch[0]

    data = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=None, preprocess="standardize")
    (batch,), (rows,) = data.train_dataloader(), quiet_trainer().predict(Echo(), data)
    assert torch.equal(rows, batch.target)
    torch.testing.assert_close(data.preprocessor(torch.tensor(TARGET), -1).float(), rows)


def test_a_module_without_forward_is_told_what_to_add():
    class StepOnly(Supervised):
        forward = LightningModule.forward

    with pytest.raises(InputError, match=r"StepOnly has none\. Add a method forward\(self, rows\)"):
        fit(StepOnly(), PairedDataModule(*shifted_blobs()[:3]), 1, callbacks=LayerMatching("body"))


def test_row_weights_are_refused_rather_than_ignored():
    data = PairedDataModule(*shifted_blobs()[:3], weights=range(1, 61))
    with pytest.raises(InputError, match="cannot use row weights"):
        fit(Supervised(), data, 1, callbacks=LayerMatching("body"))
