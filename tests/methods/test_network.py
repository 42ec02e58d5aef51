import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import CSVLogger

from lightning_da import DivergenceError, Domain, HiddenMatchingModule, InputError, PairedDataModule, load_model
from lightning_da.methods.network.dropout import global_dropout
from lightning_da.metrics import CMD, NoDiscrepancy
from tests.metrics import references
from tests.support import fit, instantiate, options, quiet_trainer, shifted_blobs

SOURCE, LABELS, TARGET, TARGET_LABELS = shifted_blobs()


def data(**settings):
    return PairedDataModule(SOURCE, LABELS, TARGET, batch_size=16, **settings)


def test_the_loss_sums_over_layers_and_averages_over_sources():
    sources = [Domain("a", SOURCE[:20], LABELS[:20]), Domain("b", SOURCE[20:] + 1, LABELS[20:])]
    paired = PairedDataModule(sources, target=TARGET, batch_size=None, dtype=torch.float64)
    settings = {"matched_layers": [0, 2, "output"], "metric_weight": 0.7, "ramp": "none", "dropout": 0}
    model = HiddenMatchingModule(["input", 6, 5], "relu", CMD(), **settings).double()
    model.attach(paired)

    def forward(rows):
        outputs = [rows]
        for layer in [*model.layers, model.classifier]:
            values = outputs[-1] @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()
            exponentials = np.exp(values)
            is_last = layer is model.classifier
            outputs.append(exponentials / exponentials.sum(1, keepdims=True) if is_last else np.maximum(values, 0))
        return outputs[1:]

    a, b, target = forward(SOURCE[:20]), forward(SOURCE[20:] + 1), forward(TARGET)
    assert [layer.shape[1] for layer in target] == [8, 6, 5, 3]
    gap = sum(references.cmd(source[layer], target[layer]) / 2 for source in (a, b) for layer in (0, 2, 3))
    cross_entropy = -np.log(np.concatenate([a[3], b[3]])[np.arange(60), LABELS]).mean()
    loss = model.objective(next(iter(paired.train_dataloader())))["loss"]
    assert loss.item() == pytest.approx(cross_entropy + 0.7 * gap, rel=1e-10)


@pytest.mark.parametrize("metric", [name for name in options("metric") if name != "none"])
def test_the_weight_changes_training_and_zero_is_the_baseline(metric):
    adapted, unweighted = (
        fit(instantiate("model", f"metric={metric}", f"model.metric_weight={weight}"), data(), steps=4)
        for weight in ("null", 0)
    )
    baseline = fit(adapted.baseline(), data(), steps=4)
    torch.testing.assert_close(unweighted.layers[0].weight, baseline.layers[0].weight)
    assert not torch.allclose(adapted.layers[0].weight, baseline.layers[0].weight, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"ramp": "linear"}, [0.25, 0.5, 0.75, 1]),
        ({"ramp": "linear", "ramp_steps": 2}, [0.5, 1, 1, 1]),
        ({"ramp": "sigmoid"}, np.tanh([1.25, 2.5, 3.75, 5])),
        ({"ramp": "none"}, [1, 1, 1, 1]),
    ],
)
def test_the_ramp_rises_and_reaches_lightnings_logger(settings, expected):
    logger = CSVLogger("logs")
    fit(HiddenMatchingModule(8, metric_weight=2, **settings), data(), steps=4, logger=logger, log_every_n_steps=1)
    log = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    np.testing.assert_allclose(log["ramp"], expected, rtol=1e-6)
    np.testing.assert_allclose(log["loss"], log["classification"] + 2 * log["ramp"] * log["discrepancy"], rtol=1e-5)


def test_dropout_drops_at_its_rate_with_a_new_mask_for_each_key():
    first, second = (global_dropout(torch.ones(200, 100), 0.25, (0, step)) for step in (0, 1))
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert first.mean().item() == pytest.approx(1, abs=0.02)
    assert not torch.equal(first, second)


def test_another_seed_gives_another_model():
    first, second = (fit(HiddenMatchingModule(8), data(seed=seed), steps=1) for seed in (0, 1))
    assert not torch.allclose(first.layers[0].weight, second.layers[0].weight, atol=0.01)


def test_two_epochs_a_resume_and_two_more_equal_four_epochs():
    class SaveAfterTwo(Callback):
        def on_train_epoch_end(self, trainer, module):
            if trainer.current_epoch == 1:
                trainer.save_checkpoint("two.ckpt")

    whole, resumed = HiddenMatchingModule(8), HiddenMatchingModule(8)
    quiet_trainer(max_epochs=4, callbacks=SaveAfterTwo()).fit(whole, data())
    trainer = quiet_trainer(max_epochs=4)
    trainer.fit(resumed, data(), ckpt_path="two.ckpt")
    assert trainer.global_step == 16
    assert torch.equal(resumed.layers[0].weight, whole.layers[0].weight)


def squared_gap(source, target):
    return (source.mean(0) - target.mean(0)).square().sum()


def test_a_plain_function_is_a_metric_and_its_model_loads_without_it():
    model = fit(HiddenMatchingModule(8, metric=squared_gap), data(), steps=2)
    model.save("model.ckpt")
    loaded = load_model("model.ckpt")
    assert loaded.settings()["metric"] == {"name": "squared_gap", "settings": None}
    np.testing.assert_array_equal(loaded.predict(TARGET).probabilities, model.predict(TARGET).probabilities)


def test_a_model_refuses_data_of_another_shape():
    model = fit(HiddenMatchingModule(8, metric=NoDiscrepancy()), data(), steps=1)
    with pytest.raises(InputError, match="other classes"):
        fit(model, PairedDataModule(SOURCE, LABELS + 1, TARGET), steps=1)


@pytest.mark.parametrize("lr", [1e6, 1e30])
def test_divergence_is_an_error(lr):
    with pytest.raises(DivergenceError, match=r"Lower model\.lr"):
        fit(HiddenMatchingModule([8, 8], "relu", lr=lr), data(), steps=5)


def test_the_trainer_refuses_to_score_on_other_columns_or_classes():
    source, target = (pd.DataFrame(rows, columns=list("abcdefgh")) for rows in (SOURCE, TARGET))
    model = fit(HiddenMatchingModule(8), PairedDataModule(source, LABELS, target), steps=1)
    with pytest.raises(InputError, match="other columns"):
        quiet_trainer().predict(model, PairedDataModule(source.iloc[:, ::-1], LABELS, target))
    with pytest.raises(InputError, match="other classes"):
        quiet_trainer().test(model, PairedDataModule(source, LABELS + 1, target, TARGET_LABELS + 1))
