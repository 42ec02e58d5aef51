"""How a model and its baseline are made and fitted in this process."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from lightning_da.backbones.extraction import choose_device
from lightning_da.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from lightning_da.core.values import check_level
from lightning_da.estimators.presets import Preset, instantiate, preset, preset_names
from lightning_da.methods.base import Method
from lightning_da.methods.stepped import Stepped
from lightning_da.methods.terms.matching import MetricLike
from lightning_da.training.fitting import fit_alone, needs_trainer
from lightning_da.training.modules import PairedDataModule
from lightning_da.training.shell import Shell

M = TypeVar("M", bound=Method)


def chosen_model(
    model: str | Shell | None, metric: str | MetricLike | None, params: Mapping[str, Any] | None
) -> tuple[Shell | dict[str, Any], Preset]:
    """The module or its config, and the preset whose data settings suit it."""
    if isinstance(model, Shell):
        if metric is not None or params:
            raise InputError("metric and model_params change a preset. With a module, pass them to the module.")
        name = type(model).__name__.removesuffix("Module").lower()
        return model, preset(name if name in preset_names("model") else None)
    if hasattr(model, "fit"):
        raise InputError(
            'A model of another library goes in as the learner, which is fitted anew: model_params={"learner": model}. '
            "To judge one that you have fitted, use lightning_da.assess(model, source, target)."
        )
    chosen = preset(model, metric if isinstance(metric, str) else None)
    if metric is not None and not chosen.takes_metric:
        raise InputError(f"metric would do nothing with model={model or 'auto'!r}. Leave it out, or choose dwmd.")
    own_metric = {} if metric is None or isinstance(metric, str) else {"metric": metric}
    return chosen.model | own_metric | dict(params or {}), chosen


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The arguments are those of :func:`fit`. ``model`` is a module, which is copied for each fit, or its config."""

    model: Shell | dict[str, Any]
    seed: int
    max_steps: int | None = None
    accelerator: str = "cpu"
    baseline: bool = True
    labels_to_ask: int = 50
    keep_source_rows: bool = True
    level: float | None = None

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, at_least=0)
        if self.max_steps is not None:
            check_integer("max_steps", self.max_steps)
        check_choice("accelerator", self.accelerator, ("cpu", "cuda", "gpu", "auto"))
        check_level(self.level)
        check_flag("baseline", self.baseline)
        check_flag("keep_source_rows", self.keep_source_rows)
        check_integer("labels_to_ask", self.labels_to_ask, at_least=0)
        check_number("labels_to_ask", self.labels_to_ask, at_most=2000)

    def new_model(self) -> Shell:
        with self._seeded():
            own = copy.deepcopy(self.model)
            return own if isinstance(own, Shell) else instantiate(own, "model")

    def train(self, model: M, data: PairedDataModule) -> int:
        """Fit ``model``, and leave it on the CPU. Returns the number of gradient steps."""
        data = data.without_target_labels()
        steps = self.max_steps or model.default_steps(data.training)
        device = choose_device(self.accelerator, "accelerator")  # never Apple's MPS, which lacks float64
        with self._seeded():
            if needs_trainer(model):
                fit_alone(model, data, steps, device.type)
            else:
                model.to(device, data.target.dtype).fit(data.training, steps)
        model.cpu().eval()
        return steps if isinstance(model, Stepped) else 0

    def baseline_of(self, model: Method, data: PairedDataModule) -> Method | None:
        """Fitted; or ``model`` itself if that does not adapt."""
        with self._seeded():
            baseline = self.new_model().baseline_for(data.schema, bool(data.training.answers))
        if baseline is None:
            return model
        if not self.baseline:
            return None
        self.train(baseline, data)
        return baseline

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Leaves the caller's generator as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            yield
