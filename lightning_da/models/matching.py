"""The metric slot of a trained model."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from lightning_da import metrics
from lightning_da.distributed import Group
from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.metrics.base import Discrepancy, Gathered, as_discrepancy
from lightning_da.models.checkpoint import plain

MetricLike: TypeAlias = Callable[[Tensor, Tensor], Tensor] | Mapping[str, Any]


class _NotSaved(NoDiscrepancy):
    """Stands for a user's own metric in a loaded model. Prediction does not need it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name


class Matching(nn.Module):
    """The sum over layers of the mean over sources of ``metric(source, target)``.

    Each pair of layer and source has its own copy of the metric, since a metric may keep state.
    """

    def __init__(self, metric: MetricLike) -> None:
        super().__init__()
        if isinstance(metric, Mapping):  # what describe() wrote into a checkpoint
            name, settings = metric["name"], metric["settings"]
            metric = getattr(metrics, name)(**settings) if settings is not None else _NotSaved(name)
        self.metrics = nn.ModuleList([as_discrepancy(metric)])  # type: ignore[arg-type]
        self.n_sources = 1

    @property
    def metric(self) -> Discrepancy:
        return self.metrics[0]  # type: ignore[return-value]

    @property
    def is_off(self) -> bool:
        return type(self.metric) is NoDiscrepancy

    def describe(self) -> dict[str, Any]:
        metric = self.metric
        if isinstance(metric, _NotSaved):
            return {"name": metric.name, "settings": None}
        inner = metric.function if isinstance(metric, Gathered) else metric
        name = getattr(inner, "__name__", type(inner).__name__)
        built_in = name in metrics.__all__ and getattr(metrics, name) is type(metric)
        return {"name": name, "settings": plain(metric.settings()) if built_in else None}

    def expand(self, n_layers: int, n_sources: int) -> None:
        self.n_sources = n_sources
        self.metrics.extend(copy.deepcopy(self.metric) for _ in range(n_layers * n_sources - len(self.metrics)))

    def forward(self, sources: Sequence[Sequence[Tensor]], targets: Sequence[Tensor], group: Group) -> Tensor:
        """``sources[layer][source]`` against ``targets[layer]``."""
        if isinstance(self.metric, _NotSaved):
            raise RuntimeError(
                f"The metric {self.metric.name} is not in the checkpoint. "
                "To train further, pass it: load_from_checkpoint(path, metric=...)."
            )
        pairs = [(source, target) for layer, target in zip(sources, targets, strict=True) for source in layer]
        gaps = [metric(source, target, group) for metric, (source, target) in zip(self.metrics, pairs, strict=True)]
        return torch.stack(gaps).sum() / self.n_sources

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if isinstance(self.metric, _NotSaved):
            for key in [key for key in state_dict if key.startswith(prefix)]:
                del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def by_source(rows: Tensor, domains: Tensor | None, n_sources: int) -> list[Tensor]:
    """A batch's source rows, split by the source they came from. A rank may have none of some."""
    return [rows] if domains is None else [rows[domains == index] for index in range(n_sources)]
