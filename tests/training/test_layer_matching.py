import copy
import pickle

import pytest
import torch
from pytorch_lightning import LightningModule
from torch.nn.functional import cross_entropy

from lightning_da import InputError, LayerMatching, PairedDataModule
from lightning_da.methods.terms.described import BUILT_IN
from lightning_da.metrics import CMD, cmd
from lightning_da.terms import Entropy, Shapes
from tests.methods.user_terms import Rebuild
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


def test_any_terms_take_the_step_that_a_hand_written_loss_would_and_their_parameters_learn():
    data, model = PairedDataModule(SOURCE, LABELS, TARGET, batch_size=None), Supervised()
    (batch,), by_hand, start = data.train_dataloader(), copy.deepcopy(model), Rebuild()
    torch.manual_seed(data.schema.seed)
    start.build(Shapes([6], 3, 1))
    features, logits = by_hand.body(batch.target), by_hand(batch.target)
    entropy = torch.special.entr(logits.softmax(1)).sum(1).mean()
    spreads = by_hand.body(batch.source).var(0, correction=0) - features.var(0, correction=0)
    rebuilt = (start.decoder(logits) - features).square().mean() + spreads.square().sum()
    (cross_entropy(by_hand(batch.source), batch.labels) + 0.5 * entropy + rebuilt).backward()
    by_hand.configure_optimizers().step()
    torch.optim.Adam(start.parameters(), lr=0.1).step()

    fit(model, data, steps=1, callbacks=LayerMatching("body", Entropy(0.5), ramp="none", terms=[term := Rebuild()]))
    torch.testing.assert_close(model.state_dict(), by_hand.state_dict())
    torch.testing.assert_close(term.state_dict(), start.state_dict())


def test_every_built_in_term_resumes_as_if_unbroken():
    def run(steps, start=None):
        torch.manual_seed(0)
        terms = [kind() for kind in BUILT_IN.values()]
        trainer = quiet_trainer(max_steps=steps, callbacks=LayerMatching("body", ramp="none", terms=terms))
        trainer.fit(model := Supervised(), PairedDataModule(SOURCE, LABELS, TARGET), ckpt_path=start, weights_only=True)
        trainer.save_checkpoint(f"{steps}.ckpt")
        return model.state_dict()

    run(2)
    torch.testing.assert_close(run(4, "2.ckpt"), run(4))


def test_the_state_that_a_release_saved_is_taken_up():
    callback = LayerMatching("body")
    callback.load_state_dict({"metrics.0._extra_state": {"calls": 3, "column_weights": torch.full((6,), 0.25)}})
    fit(Supervised(), PairedDataModule(SOURCE, LABELS, TARGET), steps=1, callbacks=callback)
    assert callback.matching.metric.column_weights.tolist() == [0.25] * 6
