import pytest
from omegaconf import OmegaConf

from lightning_da.estimators.presets import preset
from tests.support import compose, options

CHOICES = [(None, None), *((name, None) for name in options("model")), *(("dsf", name) for name in options("metric"))]


@pytest.mark.parametrize(("model", "metric"), CHOICES)
def test_the_estimators_presets_are_those_that_hydra_composes(model, metric):
    overrides = [f"{group}={name}" for group, name in (("model", model), ("metric", metric)) if name]
    config, plain = compose("data=files", *overrides), preset(model, metric)
    assert plain.model == OmegaConf.to_container(config.model, resolve=True)
    if model != "finetune":  # which takes no tables
        assert (plain.batch_size, plain.balanced) == (config.data.batch_size, config.data.balanced)
