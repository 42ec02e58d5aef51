"""The one policy: which adapters a learner gets, and the sentences that say why. Its constants stand together."""

from typing import NamedTuple

import torch
from torch import Tensor

from lightning_da.methods.auto.adapters.alignment import Alignment, alignments
from lightning_da.methods.auto.adapters.labelled_rows import LabelledRows
from lightning_da.methods.auto.adapters.margins import predicted_shares
from lightning_da.methods.auto.adapters.self_training import COMMITTEE, vote
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.shift import measure_shift

NO_ADAPTATION, ALIGNMENT, SELF_TRAINING = "no_adaptation", "alignment", "self_training"

_FEWEST_ROWS = 10
_CLOSER, _MUCH_CLOSER = 0.9, 0.5
_SEPARATION_LEFT = 0.25
_AGREEMENT_SLACK = 0.02
"""About two standard errors of the difference, on the rows that an alignment is judged by."""
_SHARES_CHANGED = 0.3
_MOST_REHEARSAL_LOSS = 0.1
_UNDERSTATEMENT = 2
"""Under a shift, a classifier loses more accuracy than confidence."""
_CLASSIFIER_VOTE, _UNHARMED_CLASSIFIER_VOTE = 0.2, 0.5
_UNHARMED = 0.05
"""A classifier is unharmed if it loses less confidence than this, and self-training disputes fewer of its rows."""
_FEWEST_TEXTS = 50
_LEAST_PULL, _NO_PULL_AT = 0.25, 0.25
_ALIGNMENT_WORDS = {"centre": "mean", "scale": "mean and deviation"}


class Choice(NamedTuple):
    name: str
    reasons: list[str]
    alignment: Alignment | None = None
    labelled_rows: LabelledRows | None = None


def choose(
    source: Tensor,
    labels: Tensor,
    target: Tensor,
    classifier: Learner,
    validation: CrossValidation,
    seed: int,
    has_categories: bool = False,
) -> Choice:
    """Choose and fit a candidate, given the classifier that was fitted on the source."""
    if len(target) < _FEWEST_ROWS or labels.bincount().max() < 2:
        return Choice(NO_ADAPTATION, ["There are too few rows to measure a shift."])
    separation, shifted = measure_shift(source, target, seed)
    reasons = [f"The target {'differs' if shifted else 'does not differ'} from the source by more than chance."]
    unchanged, closest = alignments(source, labels, target, classifier, seed)
    ratio = closest.distance / unchanged.distance if shifted and unchanged.distance > 0 else 1.0
    # Matching moments brings most targets somewhat closer. It is trusted only if it accounts for most of the shift.
    explains = ratio < _MUCH_CLOSER or (
        ratio < _CLOSER
        and closest.agreement > unchanged.agreement - _AGREEMENT_SLACK  # else it has moved rows between classes
        and measure_shift(source, closest.apply(target), seed).separation < _SEPARATION_LEFT * separation
    )
    alignment = closest if explains else unchanged
    target = alignment.apply(target)
    labelled_rows, why = None, ["Self-training is not used, as it would follow the clusters that categories make."]
    if not has_categories:
        labelled_rows, why = _self_trained(source, labels, target, classifier, validation, shifted, seed)
    if alignment is not unchanged:
        reasons.append(
            f"Matching each column's {_ALIGNMENT_WORDS[alignment.kind]} brings the target's rows "
            f"{1 - ratio:.0%} closer to the source's, so that is done."
        )
    name = SELF_TRAINING if labelled_rows is not None else NO_ADAPTATION if alignment is unchanged else ALIGNMENT
    return Choice(name, reasons + why, alignment, labelled_rows)


def _self_trained(
    source: Tensor,
    labels: Tensor,
    target: Tensor,
    classifier: Learner,
    validation: CrossValidation,
    shifted: bool,
    seed: int,
) -> tuple[LabelledRows | None, list[str]]:
    """Self-train if that costs less, in a rehearsal on the source, than the shift is estimated to cost."""
    damage, unadapted = validation.loss_of_confidence(target), classifier.probabilities(classifier.embed(target))
    result = LabelledRows()
    sphere = result.sphere.fit(source, target, seed)
    source, target = sphere(source), sphere(target)
    scouted = vote(source, labels, target, False, COMMITTEE[:1])
    sizes = labels.bincount()
    moved = (scouted.argmax(1).bincount(minlength=len(sizes)) / len(target) - sizes / len(labels)).abs().sum() / 2
    keep_shares = bool(moved < _SHARES_CHANGED)

    losses = _rehearsal_losses(source, labels, validation.held_out, keep_shares, seed)
    loss, error = losses.mean().item(), (losses.std() / len(losses) ** 0.5).item()
    worthwhile = loss < _MOST_REHEARSAL_LOSS and (
        loss < max(damage, _UNDERSTATEMENT * damage) if shifted else loss + error < damage
    )
    reasons = [
        f"On the target, the source's classifier {_points(-damage)} of confidence. "
        f"Rehearsed on halves of the source, self-training {_points(-loss)} of accuracy against that classifier, "
        f"so it is {'used' if worthwhile else 'not used'}."
    ]
    if not worthwhile:
        return None, reasons
    reasons.append(
        f"The predicted class shares differ from the source's by {moved:.0%} of the rows, so they are "
        + ("drawn toward the source's." if keep_shares else "left free.")
    )
    votes = vote(source, labels, target, keep_shares, COMMITTEE)
    disputed = (votes.argmax(1) != unadapted.argmax(1)).float().mean().item()
    share = _UNHARMED_CLASSIFIER_VOTE if max(damage, disputed) < _UNHARMED else _CLASSIFIER_VOTE
    reasons.append(f"The source's classifier keeps {share:.0%} of the vote.")
    result.fill(source, labels, target, votes.lerp(unadapted, share), seed)
    return result, reasons


def text_shares(shares: Tensor, logits: Tensor) -> tuple[float | None, str]:
    """How far self-training on text draws the target toward the source's class ``shares``, if it is used, and why.

    A new vocabulary biases the predicted shares a little. A large change is more likely to be real.
    """
    if len(logits) < _FEWEST_TEXTS:
        return None, "There are too few target rows to learn from."
    moved = (predicted_shares(logits) - shares).abs().sum().item() / 2
    pull = max(_LEAST_PULL, 1 - moved / _NO_PULL_AT)
    return pull, (
        f"It is refitted with the target rows that it is surest of. Its class shares differ from the source's by "
        f"{moved:.0%} of the rows, and those rows are taken in shares drawn {pull:.0%} of the way back."
    )


def _rehearsal_losses(source: Tensor, labels: Tensor, held_out: Tensor, keep_shares: bool, seed: int) -> Tensor:
    """Each half of the source plays the target for the other. 1 where only the source's classifier is right."""
    votes = torch.empty_like(held_out)
    for known, held in folds(labels, seed):
        votes[held] = vote(source[known], labels[known], source[held], keep_shares, COMMITTEE[:2])
    predicted = votes.lerp(held_out, _CLASSIFIER_VOTE).argmax(1)
    return (held_out.argmax(1) == labels).float() - (predicted == labels).float()


def _points(change: float) -> str:
    return f"{'gains' if change > 0 else 'loses'} {100 * abs(change):.1f} points"
