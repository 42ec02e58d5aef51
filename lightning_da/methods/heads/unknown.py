"""Whether a row is of none of the classes. docs/defaults.md names the data that shaped the constants."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_SCORE, UNKNOWN_THRESHOLD
from lightning_da.data.subsets import read_rows, sample_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.drift import Profile
from lightning_da.methods.buffers import load_resized
from lightning_da.methods.heads.base import Inference, Model, PredictionHead
from lightning_da.methods.pooling import pooled
from lightning_da.methods.pseudo_labels import class_sums
from lightning_da.methods.self_training.committee import COMMITTEE, neighbour_graph, smooth, vote
from lightning_da.methods.self_training.labelled_rows import Sphere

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


class UnknownScore(PredictionHead):
    """An open-set score from 0 to 1, which is over 0.5 for a row of no class.

    A row's fit is its cosine similarity to the nearest source rows and to the nearest class's prototype. Both are
    smoothed over its neighbours in the target, and measured against the level that a class's best target rows reach,
    since a shift lowers every similarity.
    """

    names = (UNKNOWN_SCORE,)
    centre: Tensor
    source: Tensor
    prototypes: Tensor
    target: Tensor
    smoothed: Tensor
    """The stored target rows' similarities: to each prototype, and last to the source."""
    source_level: Tensor
    prototype_level: Tensor
    """The similarities that count as a full fit."""
    neighbour_level: Tensor
    """The least usual similarity between neighbours in the target."""
    threshold: Tensor
    """The fit below which a row is unknown."""
    misfit_share: Tensor
    """The share of the target that fits no class well."""

    def __init__(self) -> None:
        super().__init__()
        self.sphere = Sphere()
        for name in ("centre", "source", "prototypes", "target", "smoothed"):
            self.register_buffer(name, torch.zeros(0))
        for name in ("source_level", "prototype_level", "neighbour_level", "threshold", "misfit_share"):
            self.register_buffer(name, torch.zeros(()))

    @classmethod
    def applies_to(cls, model: Model) -> bool:
        return model.unknown

    @classmethod
    def of(cls, data: TrainingData) -> "UnknownScore":
        """Fitted once, for the model and its baseline."""
        if UNKNOWN_SCORE not in data.shared:
            data.shared[UNKNOWN_SCORE] = cls()._learn(data)
        return data.shared[UNKNOWN_SCORE]

    def prepare(self, data: TrainingData) -> np.ndarray | None:
        fitted = self.of(data)
        load_resized(self, fitted.state_dict())
        known = [indices[(fitted.score(rows) <= UNKNOWN_THRESHOLD).numpy()] for indices, rows in data.target.chunks()]
        return np.concatenate(known) if any(map(len, known)) else None

    def retarget(self, data: TrainingData, old_target: Profile) -> np.ndarray | None:
        return self.prepare(data)

    @torch.no_grad()
    def _learn(self, data: TrainingData) -> "UnknownScore":
        if len(data.schema.row_shape) != 1:
            raise InputError("unknown=true needs frozen features. Set backbone.finetune=false, or use backbone=series.")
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
        self.smoothed = smooth(graph, self._similarities(self.target), _SMOOTHING)
        self.neighbour_level = self._neighbours(self.target).values[:, 1:].mean(1).quantile(0.02).clamp(min=1e-3)
        self.source_level, self.prototype_level = (
            _levels(each, guesses)[guesses.unique()].median().clamp(min=1e-3) for each in self._pair(self.target)
        )
        self.misfit_share = (self._fit_of(self.target) < _FULL).float().mean()
        rise = ((self.misfit_share - _SMALL_GROUP) / (LARGE_GROUP - _SMALL_GROUP)).clamp(0, 1)
        self.threshold = _STRICT + (_FULL - _STRICT) * rise
        return self

    def forget_source_rows(self) -> None:
        """The level of similarity to the source is set anew, since means are more like any row than rows are."""
        before = self._pair(self.target)[0].quantile(0.9)
        self.source = normalize(pooled(self.source))
        self.smoothed = smooth(neighbour_graph(self.target), self._similarities(self.target), _SMOOTHING)
        self.source_level *= self._pair(self.target)[0].quantile(0.9) / before

    def _similarities(self, unit_rows: Tensor) -> Tensor:
        nearest = (unit_rows @ self.source.T).topk(min(_NEAREST_SOURCES, len(self.source))).values
        return torch.cat([unit_rows @ self.prototypes.T, nearest.mean(1, keepdim=True)], 1)

    def _neighbours(self, unit_rows: Tensor) -> torch.return_types.topk:
        return (unit_rows @ self.target.T).topk(_NEIGHBOURS)

    def _pair(self, unit_rows: Tensor) -> tuple[Tensor, Tensor]:
        """The similarity to the source and to the best prototype. Neighbours that are far away count for less."""
        closeness, nearest = self._neighbours(unit_rows)
        share = _SMOOTHING * (closeness.mean(1, keepdim=True) / self.neighbour_level).clamp(0.0, 1.0).square()
        both = (1 - share) * self._similarities(unit_rows) + share * self.smoothed[nearest].mean(1)
        return both[:, -1], both[:, :-1].amax(1)

    def _fit_of(self, unit_rows: Tensor) -> Tensor:
        to_source, to_prototype = self._pair(unit_rows)
        return (to_source / self.source_level).lerp(to_prototype / self.prototype_level, _PROTOTYPE_SHARE)

    def score(self, rows: Tensor) -> Tensor:
        """Of rows that have passed the pipeline."""
        return ((self.threshold - self._fit_of(normalize(self.sphere(rows) - self.centre))) / _SOFTNESS).sigmoid()

    def forward(self, inference: Inference) -> Tensor:
        return self.score(inference.rows)[:, None]


def _levels(similarity: Tensor, guesses: Tensor) -> Tensor:
    """What the best tenth of each class's rows reach."""
    levels = similarity.new_ones(int(guesses.max()) + 1)
    for guess in guesses.unique():
        levels[guess] = similarity[guesses == guess].quantile(0.9)
    return levels
