"""What the answers teach: which candidate to believe, and how to correct it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lightning_da.methods.auto.adapters import posteriors

_LEAST_LOGIT = -7.0
_LEAST_WEIGHT = 0.01
_MOST_WORK = 3e8
"""Answers cubed times outputs. Of more answers than that allows, the correction takes a sample."""

_CLASS_SLOPES = {1.0: 0.0, 1.6: -2.0, 0.5: -1.5, 0.15: -2.5}
_CLASS_KERNELS = {
    **{(0, 0, 0): 0.0, (1, 0, 0): -1.0, (1, 1, 0): -2.0, (1, 6, 0): -2.0, (1, 40, 0): -2.0},
    **{(1, 1, 3): -2.0, (1, 10, 30): -2.0},
}
"""The prior variances of an offset, a linear term and a local one, each with its log prior."""
_VALUE_KERNELS = {(0, 0, 0): 0.0, (0.3, 0, 0): -1.0, (0.3, 0.05, 0): -2.0, (0.3, 0.3, 0): -2.5, (0.3, 0.1, 0.2): -2.5}
_VALUE_SLOPES = {0.0: 0.0, 0.15: -1.0}
_NOISES = (0.6, 0.8, 1.0, 1.3, 1.7, 2.5)
"""In units of the source's held-out error."""


class _Member(NamedTuple):
    evidence: float
    candidate: int
    slope: float
    kernel: tuple[float, ...]
    duals: Tensor
    offset: float = 0.0
    left_out: Tensor = torch.zeros(0)


class Correction(nn.Module):
    """A Bayesian average of ``slope * candidate + process(row)``, over the candidates and some priors for both.

    The likelihood of an answer does not depend on why its row was asked about, so the choice of rows biases nothing.
    Leaving the first candidate as it is has the highest prior.
    """

    centre: Tensor
    unit: Tensor
    rows: Tensor
    duals: Tensor
    settings: Tensor
    """Each member's weight, slope and offset, and its three kernel variances."""
    picks: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("centre", "unit", "rows", "duals", "settings"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("picks", torch.zeros(0, dtype=torch.int64))
        self.evidence = 0.0
        """The log likelihood of the answers, for each of them."""
        self.left_out = torch.zeros(0)
        """For values, each answer's residual from a fit without it."""

    def fit(
        self,
        candidates: Tensor,
        rows: Tensor,
        labels: Tensor,
        target: Tensor,
        by_column: bool,
        noise: Tensor | None = None,
    ) -> "Correction":
        """``candidates`` are outputs for the answered ``rows``, of shape (candidates, answers, outputs).

        Args:
            target: A sample of the target's rows, which sets the kernels' scale.
            by_column: Whether each column has a unit of its own.
            noise: For values, each answer's deviation about the truth, as the source suggests it.
        """
        deviation, self.centre = torch.std_mean(target, 0, correction=0)
        unit = (deviation + 0.3 * deviation.median()).reciprocal() if by_column else torch.ones_like(deviation)
        unit = torch.where(deviation > 1e-6 * self.centre.abs(), unit, 0)
        self.unit = unit / (deviation * unit).norm().clamp(min=1e-30)
        kept = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[
            : most_answers(candidates.shape[2])
        ]
        kept = kept.sort().values
        self.rows, candidates, labels = (
            (rows[kept] - self.centre) * self.unit,
            candidates[:, kept].double(),
            labels[kept],
        )
        kernels = self._kernels(self.rows.double())
        if noise is not None:
            members = _value_members(candidates[:, :, 0], kernels, labels.double(), noise[kept].double())
        else:
            members = _class_members(as_logits(candidates), kernels, labels)
        evidence = torch.tensor([member.evidence for member in members])
        self.evidence, weights = evidence.logsumexp(0).item() / len(kept), evidence.softmax(0)
        members = list(
            itertools.compress(members, (useful := weights >= min(_LEAST_WEIGHT, weights.max().item())).tolist())
        )
        shares = (weights[useful] / weights[useful].sum()).tolist()
        self.settings = rows.new_tensor(
            [[w, each.slope, each.offset, *each.kernel] for w, each in zip(shares, members, strict=True)]
        )
        self.duals = torch.stack([member.duals for member in members]).to(rows)
        self.picks = torch.tensor([member.candidate for member in members], device=rows.device)
        if noise is not None:
            self.left_out = labels.new_full((len(rows),), torch.nan)
            self.left_out[kept] = self.settings[:, 0].to(labels) @ torch.stack([each.left_out for each in members]).to(
                labels
            )
        return self

    def _kernels(self, scaled: Tensor) -> Tensor:
        stored = self.rows.to(scaled.dtype)
        products = scaled @ stored.T
        squares = scaled.square().sum(1, keepdim=True) + stored.square().sum(1) - 2 * products
        return torch.stack([torch.ones_like(products), products, (-squares.clamp(min=0)).exp()])

    def forward(self, candidates: Tensor, rows: Tensor) -> Tensor:
        kernels, is_value = self._kernels((rows - self.centre) * self.unit), self.duals.shape[2] == 1
        candidates = candidates[..., : self.duals.shape[2]]  # without the classes that later answers added
        weights, slopes, offsets = self.settings[:, :3, None, None].unbind(1)
        coefficients = self.settings[:, 3:, None, None] * self.duals[:, None]
        processes = kernels.permute(1, 0, 2).flatten(1) @ coefficients.flatten(1, 2)
        outputs = slopes * (candidates if is_value else as_logits(candidates))[self.picks] + offsets + processes
        return (weights * outputs).sum(0) if is_value else (weights * outputs.softmax(2)).sum(0).clamp(min=1e-12).log()

    def share_of(self, candidate: int) -> float:
        return self.settings[self.picks == candidate, 0].sum().item()

    @property
    def unchanged(self) -> float:
        """The weight of leaving the first candidate as it is."""
        same = (self.picks == 0) & (self.settings[:, 1] == 1) & (self.settings[:, 2:] == 0).all(1)
        return self.settings[same, 0].sum().item()


class Corrections(nn.ModuleList):
    """One for each round of answers that the model got without its source. Loading follows their number."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        del self[:]
        while f"{prefix}{len(self)}.duals" in state_dict:
            self.append(correction := Correction())
            for name, _ in list(correction.named_buffers()):
                setattr(correction, name, state_dict[f"{prefix}{len(self) - 1}.{name}"].clone())


def most_answers(width: int) -> int:
    return int((_MOST_WORK / width) ** (1 / 3))


def as_logits(outputs: Tensor) -> Tensor:
    """Log probabilities with a floor, so that one sure mistake does not rule a candidate out."""
    return outputs.log_softmax(-1).clamp(min=_LEAST_LOGIT)


def widened(logits: Tensor, n_classes: int) -> Tensor:
    """With the classes that only the answers have, as unlikely."""
    return (
        logits
        if logits.shape[-1] >= n_classes
        else pad(logits.log_softmax(-1), (0, n_classes - logits.shape[-1]), value=_LEAST_LOGIT)
    )


def evidence_as_it_is(logits: Tensor, labels: Tensor) -> float:
    """For each answer, of a candidate that may only be tempered."""
    scores = [
        (slope * as_logits(logits)).log_softmax(1).gather(1, labels[:, None]).sum() + prior
        for slope, prior in _CLASS_SLOPES.items()
    ]
    return torch.stack(scores).logsumexp(0).item() / len(labels)


def _mixed(kernels: Tensor, settings: Sequence[tuple[float, ...]]) -> Tensor:
    return torch.tensordot(kernels.new_tensor(settings), kernels, 1)


def _class_members(candidates: Tensor, kernels: Tensor, labels: Tensor) -> list[_Member]:
    members, mixed = [], _mixed(kernels, list(_CLASS_KERNELS))
    for (index, logits), (slope, prior) in itertools.product(enumerate(candidates), _CLASS_SLOPES.items()):
        found = zip(_CLASS_KERNELS.items(), *posteriors.for_classes(mixed, slope * logits, labels), strict=True)
        members += [
            _Member(evidence.item() + prior + own - bool(index), index, slope, kernel, duals)
            for (kernel, own), duals, evidence in found
        ]
    return members


def _value_members(candidates: Tensor, kernels: Tensor, labels: Tensor, noise: Tensor) -> list[_Member]:
    """The slope is one more linear term, about the answers' mean prediction; it is then folded into the rest."""
    members, identity = [], torch.eye(len(labels)).to(labels)
    for (index, values), (spread, prior), factor in itertools.product(
        enumerate(candidates), _VALUE_SLOPES.items(), _NOISES
    ):
        moved, settings = values - values.mean(), [each for each in _VALUE_KERNELS if each[0] or not spread]
        mixed = _mixed(kernels, settings) + spread * moved[:, None] * moved + ((factor * noise) ** 2 + 1e-8) * identity
        for kernel, duals, evidence, left_out in zip(
            settings, *posteriors.for_values(mixed, labels - values), strict=True
        ):
            change = spread * (moved @ duals[:, 0]).item()
            score = evidence.item() + prior + _VALUE_KERNELS[kernel] - bool(index)
            members.append(_Member(score, index, 1 + change, kernel, duals, -change * values.mean().item(), left_out))
    return members
