"""Loss terms on the target's own predictions. Each is built from global sums, so is exact under DDP."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_da.core.distributed import Group, global_sum, mean_over
from lightning_da.core.errors import check_number
from lightning_da.methods.terms.base import Term
from lightning_da.methods.terms.step import Shapes, Step

_CONFUSION_TEMPERATURE = 2.5
_PROTOTYPE_TEMPERATURE = 0.1
_SHARE_RATE = 0.05
_SHARE_ROWS = 2560
"""The running shares remember at least so many rows. With fewer, a class that is learnt late is taken for absent."""
_TINY = 1e-8


def entropy(logits: Tensor, group: Group = None) -> Tensor:
    """The predictions' mean entropy."""
    logs = logits.log_softmax(1)
    return mean_over(-(logs.exp() * logs).sum(1), group)


def information_loss(logits: Tensor, shares: Tensor, group: Group = None) -> Tensor:
    """``mean entropy(p) + KL(mean p || shares)``: with even shares, minus the mutual information plus a constant."""
    mean = mean_over(logits.softmax(1), group)
    return entropy(logits, group) + (mean * ((mean + _TINY) / (shares + _TINY)).log()).sum()


def class_confusion(logits: Tensor, group: Group = None) -> Tensor:
    """Minimum class confusion (Jin et al. 2020): the share of each class's probability that co-occurs with others."""
    logs = (logits / _CONFUSION_TEMPERATURE).log_softmax(1)
    probabilities = logs.exp()
    certainty = 1 + (probabilities * logs).sum(1, keepdim=True).exp().detach()
    confusion = global_sum((certainty * probabilities).T @ probabilities, group)
    return 1 - (confusion.diagonal() / (confusion.sum(1) + _TINY)).mean()


def conditional_gap(source: Tensor, labels: Tensor, target: Tensor, guesses: Tensor, group: Group = None) -> Tensor:
    """The squared distance between each class's two means, relative to the source's variance.

    A target row joins the class that ``guesses`` (rows, classes) favours, weighted by its confidence. Classes count
    by that weight, so one that the target lacks is not matched.
    """
    confidence, guessed = guesses.detach().max(1)
    n_classes = guesses.shape[1]
    source_means, sizes = _class_means(source, one_hot(labels, n_classes).to(source), group)
    target_means, mass = _class_means(target, one_hot(guessed, n_classes) * confidence[:, None], group)
    weights = normalize(mass * (sizes > 0), p=1, dim=0)
    variance = mean_over((source - mean_over(source, group)).square().sum(1), group)
    return weights @ (source_means - target_means).square().sum(1) / (variance + _TINY)


@torch.no_grad()
def prototype_guesses(
    source: Tensor, labels: Tensor, target: Tensor, n_classes: int, group: Group = None
) -> tuple[Tensor, Tensor]:
    """Class probabilities for the source and the target from the source's class means, where there is no classifier."""
    means, sizes = _class_means(source, one_hot(labels, n_classes).to(source), group)
    centre = mean_over(source, group)
    prototypes = normalize(means - centre).T / _PROTOTYPE_TEMPERATURE

    def guess(rows: Tensor) -> Tensor:
        return (normalize(rows - centre) @ prototypes).masked_fill(sizes == 0, -torch.inf).softmax(1)

    return guess(source), guess(target)


def _class_means(rows: Tensor, members: Tensor, group: Group) -> tuple[Tensor, Tensor]:
    sums = global_sum(torch.cat([members.T @ rows, members.sum(0)[:, None]], dim=1), group)
    sizes = sums[:, -1].detach()
    return sums[:, :-1] / sizes.clamp(min=_TINY)[:, None], sizes


class Entropy(Term):
    """The mean entropy of the target's predictions."""

    needs_classes = True
    sharded, needs_source, uses_shares = True, False, False

    def forward(self, step: Step) -> Tensor:
        return entropy(step.target.outputs, step.group)


class Information(Term):
    """Information maximisation: that entropy, plus the divergence of the mean prediction from the expected shares."""

    needs_classes = True
    sharded, needs_source = True, False

    def forward(self, step: Step) -> Tensor:
        return information_loss(step.target.outputs, step.shares, step.group)


class PartialInformation(Term):
    """:class:`Information` over only those classes that the target seems to have.

    With ``q`` the running shares of the predicted classes and ``t = threshold * sum(q^2)``, a class's expected share
    is scaled by ``q^4 / (q^4 + t^4)``.

    Args:
        threshold: A class that is predicted this often, beside a typical class, keeps half of its share.
    """

    needs_classes = True
    sharded, needs_source = True, False
    predicted: Tensor

    def __init__(self, weight: float = 1.0, threshold: float = 0.2) -> None:
        super().__init__(weight)
        check_number("threshold", threshold, above=0, below=1)
        self.threshold = threshold

    def build(self, shapes: Shapes) -> None:
        self.register_buffer("predicted", torch.full((shapes.outputs,), 1 / shapes.outputs))

    def forward(self, step: Step) -> Tensor:
        logits = step.target.outputs
        counts = global_sum(one_hot(logits.argmax(1), logits.shape[1]).to(logits).sum(0), step.group)
        rate = (counts.sum() / _SHARE_ROWS).clamp(max=_SHARE_RATE)
        self.predicted = self.predicted.lerp(normalize(counts, p=1, dim=0), rate)
        odds = (self.predicted / (self.threshold * self.predicted.square().sum())) ** 4
        return information_loss(logits, normalize(step.shares * odds / (1 + odds), p=1, dim=0), step.group)


class ClassConfusion(Term):
    """Minimum class confusion (Jin et al. 2020), at temperature 2.5."""

    needs_classes = True
    sharded, needs_source, uses_shares = True, False, False

    @classmethod
    def default_name(cls) -> str:
        return "confusion"

    def forward(self, step: Step) -> Tensor:
        return class_confusion(step.target.outputs, step.group)


class Conditional(Term):
    """The gap between each class's source and target means in the last hidden layer, from pseudo-labels."""

    needs_classes = True
    sharded, uses_shares = True, False

    def forward(self, step: Step) -> Tensor:
        guesses = step.target.outputs.softmax(1)
        return conditional_gap(step.source.features, step.labels, step.target.features, guesses, step.group)
