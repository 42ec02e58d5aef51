"""A metric between the domains: for each layer and source, and as a network's term."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

import lightning_da.metrics as metrics
from lightning_da.core.distributed import Group, gather_rows
from lightning_da.core.errors import InputError, check_choice, check_number
from lightning_da.core.plain import plain, settings_of
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import OUTPUT, Shapes, Step
from lightning_da.metrics._dwmd import DWMD
from lightning_da.metrics._mmd import MMD, mmd_from_gram
from lightning_da.metrics._none import NoDiscrepancy
from lightning_da.metrics.base import Discrepancy, Gathered, as_discrepancy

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
        built_in = name in dir(metrics) and getattr(metrics, name) is type(metric)
        return {"name": name, "settings": plain(metric.settings()) if built_in else None}

    def weight(self, name: str, given: float | None) -> float:
        """``given``, or by default the weight that suits the metric."""
        weight = self.metric.default_weight if given is None else given
        check_number(name, weight, at_least=0)
        return weight

    def expand(self, n_layers: int, n_sources: int) -> None:
        self.n_sources = n_sources
        self.metrics.extend(copy.deepcopy(self.metric) for _ in range(n_layers * n_sources - len(self.metrics)))

    def trainable(self) -> list[Discrepancy]:
        """The copies, by layer and then by source."""
        if isinstance(self.metric, _NotSaved):
            raise RuntimeError(
                f"The metric {self.metric.name} is not in the checkpoint. "
                "To train further, pass it: load_from_checkpoint(path, metric=...)."
            )
        return list(self.metrics)  # type: ignore[arg-type]

    def forward(self, sources: Sequence[Sequence[Tensor]], targets: Sequence[Tensor], group: Group) -> Tensor:
        """``sources[layer][source]`` against ``targets[layer]``."""
        pairs = [(source, target) for layer, target in zip(sources, targets, strict=True) for source in layer]
        gaps = [metric(*pair, group) for metric, pair in zip(self.trainable(), pairs, strict=True)]
        return torch.stack(gaps).sum() / self.n_sources

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if isinstance(self.metric, _NotSaved):
            for key in [key for key in state_dict if key.startswith(prefix)]:
                del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class Match(Term):
    """The sum over ``layers`` of ``metric(source's layer, target's layer)``, averaged over the sources.

    Args:
        metric: A ``Discrepancy``, or any ``metric(source, target)``. By default ``DWMD()``.
        weight: By default the metric's own ``default_weight``.
        layers: Hidden layers by their numbers from 0, and ``"output"`` for the class probabilities.
            By default all hidden layers.
    """

    sharded = True

    def __init__(
        self, metric: MetricLike | None = None, weight: float | None = None, layers: Sequence[int | str] | None = None
    ) -> None:
        matching = Matching(DWMD() if metric is None else metric)
        super().__init__(matching.weight("weight", weight))
        self.matching, self.layers = matching, layers

    @classmethod
    def default_name(cls) -> str:
        return "discrepancy"

    def settings(self) -> dict[str, Any]:
        return settings_of(self, metric=self.matching.describe())

    def build(self, shapes: Shapes) -> None:
        self.layers = chosen_layers("layers", self.layers, len(shapes.layers))
        self.matching.expand(len(self.layers), shapes.sources)

    def forward(self, step: Step) -> Tensor:
        sources = [step.by_source(step.source.layer(layer)) for layer in self.layers or ()]
        return self.matching(sources, [step.target.layer(layer) for layer in self.layers or ()], step.group)


class JointMatch(Match):
    """``metric`` on each row's outer product of the last hidden layer and the logits (Long et al. 2016).

    Args:
        metric: By default ``MMD()``, for which the outer products are never formed.
        weight: By default the metric's own ``default_weight``.
    """

    def __init__(self, metric: MetricLike | None = None, weight: float | None = None) -> None:
        super().__init__(MMD() if metric is None else metric, weight, layers=[0])

    def forward(self, step: Step) -> Tensor:
        source, target = (torch.cat([side.features, side.outputs], dim=1) for side in (step.source, step.target))
        sources, metric, widths = (
            step.by_source(source),
            self.matching.metric,
            [step.shapes.features, step.shapes.outputs],
        )

        def outer(rows: Tensor) -> Tensor:
            hidden, logits = rows.split(widths, dim=1)
            return (hidden[:, :, None] * logits[:, None]).flatten(1)

        if type(metric) is not MMD:
            return self.matching([[outer(source) for source in sources]], [outer(target)], step.group)
        target, gaps = gather_rows(target, step.group), []
        for source in (gather_rows(source, step.group) for source in sources):
            hidden, logits = torch.cat([source, target]).split(widths, dim=1)
            gram = (hidden @ hidden.T) * (logits @ logits.T)  # the inner products of the outer products
            gaps.append(mmd_from_gram(gram, len(source), metric.scales, metric.bandwidth))
        return torch.stack(gaps).mean()


def chosen_layers(option: str, given: Sequence[int | str] | None, n_layers: int) -> list[int | str]:
    if given is None:
        return list(range(n_layers))
    if not isinstance(given, Sequence) or not given:
        raise InputError(f"{option} must be a list of layers, such as [0]; got {given!r}.")
    for layer in given:
        check_choice(f"Each of {option}", layer, [*range(n_layers), OUTPUT])
    return list(dict.fromkeys(given))
