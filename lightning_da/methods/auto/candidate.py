"""A model in the making, with the evidence for each choice that led to it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn

from lightning_da.data.answers import LeftOut
from lightning_da.methods.auto.learners.base import CrossValidation
from lightning_da.methods.auto.rows import Rows
from lightning_da.methods.auto.stages import Stages
from lightning_da.methods.heads.interval import Interval
from lightning_da.methods.self_training.labelled_rows import SelfTraining

P = TypeVar("P")
_NOT_YET = CrossValidation(torch.zeros(0), [])


class Evidence(NamedTuple):
    """What one step found."""

    template: str
    """A sentence, in which ``str.format`` puts the figures."""
    figures: Mapping[str, object]
    adapter: str | None = None
    """The adapter's name, if it changed the model."""

    @property
    def sentence(self) -> str:
        return self.template.format(**self.figures)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """It is never changed: each method gives a new one."""

    stages: Stages
    rows: Rows
    """The samples of both domains, with their columns as ``stages`` maps them."""
    evidence: tuple[Evidence, ...] = ()
    warnings: tuple[str, ...] = ()
    why: str = ""
    """The decisive reason for adapting or not, as a clause."""
    dropped_columns: tuple[str, ...] = ()
    validation: CrossValidation = _NOT_YET
    """The learner's predictions for held-out source rows."""
    decisions: Mapping[str, bool] = dataclasses.field(default_factory=dict)
    """By name, the adapters that trials have decided for or against, in place of their own rules."""
    is_settled: bool = False
    """Whether no later adapter is to act, as the shift is accounted for or cannot be measured."""
    is_aligned: bool = False
    """Whether the shift is read as one of the instrument, rather than of the population."""
    has_other_shares: bool = False
    """For series, whether the target's classes seem to have shares of their own."""
    augment: Callable[[Tensor], Tensor] | None = None
    """Changes the source's rows for the learner's final fit."""
    importance: Tensor | None = None
    """For values, each source row's weight in judging the members."""
    self_training: SelfTraining | None = None
    """If this is set, it takes the predictor's place at the end."""
    opinions: tuple[tuple[Tensor, Tensor | float], ...] = ()
    """An earlier model's probabilities for the target's rows, with their share of self-training's vote."""
    left_out: LeftOut | None = None
    interval: Interval | None = None

    @property
    def adapters(self) -> list[str]:
        """The names of those that changed the model, in order."""
        return list(dict.fromkeys(each.adapter for each in self.evidence if each.adapter))

    def predictor(self, kind: type[P]) -> P:
        """The predictor, which the earlier steps have made of this kind."""
        assert isinstance(self.stages.predictor, kind)
        return self.stages.predictor

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def with_stages(self, **changes: nn.Module | Tensor) -> Self:
        return self.replace(stages=self.stages.replace(**changes))

    def noting(self, template: str, adapter: str | None = None, /, **figures: object) -> Self:
        """With one more piece of evidence. An ``adapter`` gives its name if it has changed the model."""
        return self.replace(evidence=(*self.evidence, Evidence(template, figures, adapter)))

    def because(self, why: str) -> Self:
        return self.replace(why=why)

    def left_alone(self, why: str) -> Self:
        """With this as the decisive reason, unless an adapter has acted."""
        return self if self.adapters else self.because(why)

    def headed_by(self, template: str, /, **figures: object) -> Self:
        """With a piece of evidence before all others."""
        return self.replace(evidence=(Evidence(template, figures), *self.evidence))

    def without(self, *adapters: str) -> Self:
        """With these adapters no longer counted as used."""
        evidence = (each._replace(adapter=None) if each.adapter in adapters else each for each in self.evidence)
        return self.replace(evidence=tuple(evidence))

    def scaled(self, factors: Tensor) -> Self:
        """With the columns of every domain multiplied, before any is moved. A factor of 0 leaves a column out."""
        return self.with_stages(scale=self.stages.scale * factors).replace(rows=self.rows.scaled(factors))

    def moved(self, gain: Tensor, offset: Tensor) -> Self:
        """With the target's columns mapped to ``columns * gain + offset``."""
        stages, rows = self.stages, dataclasses.replace(self.rows, target=self.rows.target * gain + offset)
        return self.with_stages(gain=stages.gain * gain, offset=stages.offset * gain + offset).replace(rows=rows)

    def offering(self, gain: Tensor, offset: Tensor) -> Self:
        """With the map of the target's columns that leads to the other reading of the shift."""
        if self.stages.corrections or not ((gain != 1).any() or offset.any()):  # those were fitted to their readings
            return self
        return self.with_stages(other=torch.stack([gain, offset])[None] * (self.stages.scale != 0))
