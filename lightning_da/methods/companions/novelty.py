"""Whether a row is of none of the classes. docs/labels.md names the data that shaped the constants."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lightning_da.core.errors import InputError
from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.companions.pooling import pooled
from lightning_da.methods.self_training.committee import COMMITTEE, neighbour_graph, smooth, vote
from lightning_da.methods.self_training.labelled_rows import Sphere
from lightning_da.methods.subspace.pseudo_labels import class_sums

_ROWS, _CELLS, _WIDTH = 3000, 2**25, 128
_FEWEST_ROWS = 10
_SMOOTHING, _NEIGHBOURS, _NEAREST_SOURCES = 0.8, 7, 3
_CORE = 0.8
"""Of its class's level: a target row that is this like the source's class mean helps to form the prototype."""
_PROTOTYPE_SHARE = 0.3
_STRICT, _FULL = 0.5, 0.67
"""The fit below which a row is unknown. A shift alone leaves some rows between the two."""
_SMALL_GROUP, LARGE_GROUP = 0.28, 0.42
"""The threshold rises from the one to the other as this share of the target lies below the higher."""
_SOFTNESS = 0.05


class Novelty(nn.Module):
    """A row's fit is its likeness to the nearest source rows and to the nearest class's prototype.

    Both are smoothed over its neighbours in the target, and measured against the level that a class's best target
    rows reach, since a shift lowers every likeness.
    """

    centre: Tensor
    source: Tensor
    prototypes: Tensor
    target: Tensor
    smoothed: Tensor
    """The stored target rows' likenesses: to each prototype, and last to the source."""
    constants: Tensor
    """The two levels, the least usual likeness between neighbours, the threshold, and the share of misfits."""

    def __init__(self) -> None:
        super().__init__()
        self.sphere = Sphere()
        for name in ("centre", "source", "prototypes", "target", "smoothed", "constants"):
            self.register_buffer(name, torch.zeros(0))

    @torch.no_grad()
    def fit(self, data: TrainingData) -> "Novelty":
        if len(data.schema.row_shape) != 1:
            raise InputError("unknown=true needs frozen features. Set backbone.finetune=false.")
        if len(data.target) < _FEWEST_ROWS:
            raise InputError(f"unknown=true needs at least {_FEWEST_ROWS} target rows to learn what fits.")
        size, seed = min(_ROWS, _CELLS // data.schema.n_features), data.schema.seed
        source, labels = data.labelled_sample(size, with_answers=True)
        target, labels = (
            read_rows(data.target, sample_indices(len(data.target), size, seed)),
            labels.unique(return_inverse=True)[1],
        )
        source, target = map(self.sphere.fit(source, target, seed, _WIDTH), (source, target))
        guesses = vote(source, labels, target, False, COMMITTEE[:1]).argmax(1)
        self.centre = (source.mean(0) + target.mean(0)) / 2
        self.source, self.target = normalize(source - self.centre), normalize(target - self.centre)

        graph, means = neighbour_graph(self.target), normalize(class_sums(self.source, labels, int(labels.max()) + 1))
        own = smooth(graph, self.target @ means.T, _SMOOTHING).gather(1, guesses[:, None])[:, 0]
        core = own > _CORE * _levels(own, guesses)[guesses]
        self.prototypes = normalize(means + normalize(class_sums(self.target[core], guesses[core], len(means))))
        self.smoothed = smooth(graph, self._likenesses(self.target), _SMOOTHING)
        reach = self._neighbours(self.target).values[:, 1:].mean(1).quantile(0.02).clamp(min=1e-3)
        pair = self._pair(self.target, reach)
        levels = torch.stack([_levels(each, guesses)[guesses.unique()].median() for each in pair.T]).clamp(min=1e-3)
        misfits = (_fit(pair / levels) < _FULL).float().mean()
        threshold = _STRICT + (_FULL - _STRICT) * ((misfits - _SMALL_GROUP) / (LARGE_GROUP - _SMALL_GROUP)).clamp(0, 1)
        self.constants = torch.cat([levels, torch.stack([reach, threshold, misfits])])
        return self

    @property
    def misfits(self) -> float:
        """The share of the target that fits no class well."""
        return self.constants[-1].item()

    def forget_source_rows(self) -> None:
        """The level of likeness to the source is set anew, since means are more like any row than rows are."""
        before = self._pair(self.target, self.constants[2])[:, 0].quantile(0.9)
        self.source = normalize(pooled(self.source))
        self.smoothed = smooth(neighbour_graph(self.target), self._likenesses(self.target), _SMOOTHING)
        self.constants[0] *= self._pair(self.target, self.constants[2])[:, 0].quantile(0.9) / before

    def _likenesses(self, unit_rows: Tensor) -> Tensor:
        nearest = (unit_rows @ self.source.T).topk(min(_NEAREST_SOURCES, len(self.source))).values
        return torch.cat([unit_rows @ self.prototypes.T, nearest.mean(1, keepdim=True)], 1)

    def _neighbours(self, unit_rows: Tensor) -> torch.return_types.topk:
        return (unit_rows @ self.target.T).topk(_NEIGHBOURS)

    def _pair(self, unit_rows: Tensor, reach: Tensor) -> Tensor:
        """The likeness to the source and to the best prototype. Neighbours that are far away count for less."""
        closeness, nearest = self._neighbours(unit_rows)
        share = _SMOOTHING * (closeness.mean(1, keepdim=True) / reach).clamp(0.0, 1.0).square()
        both = (1 - share) * self._likenesses(unit_rows) + share * self.smoothed[nearest].mean(1)
        return torch.stack([both[:, -1], both[:, :-1].amax(1)], 1)

    def forward(self, rows: Tensor, features: Tensor | None = None, outputs: Tensor | None = None) -> Tensor:
        """From rows that have passed the pipeline, a score that is over 0.5 for an unknown one."""
        pair = self._pair(normalize(self.sphere(rows) - self.centre), self.constants[2])
        return ((self.constants[3] - _fit(pair / self.constants[:2])) / _SOFTNESS).sigmoid()


def _fit(pair: Tensor) -> Tensor:
    return (1 - _PROTOTYPE_SHARE) * pair[:, 0] + _PROTOTYPE_SHARE * pair[:, 1]


def _levels(likeness: Tensor, guesses: Tensor) -> Tensor:
    """What the best tenth of each class's rows reach."""
    levels = likeness.new_ones(int(guesses.max()) + 1)
    for guess in guesses.unique():
        levels[guess] = likeness[guesses == guess].quantile(0.9)
    return levels


def novelty_of(data: TrainingData) -> Novelty:
    """Fitted once, for the model, its baseline and the run's warning."""
    if "novelty" not in data.shared:
        data.shared["novelty"] = Novelty().fit(data)
    return data.shared["novelty"]
