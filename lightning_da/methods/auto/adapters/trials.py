"""With several sources, each can play the target, and its labels then show which adapters pay."""

import dataclasses
import itertools

import numpy as np
import torch

from lightning_da.core.schema import UNKNOWN
from lightning_da.methods.auto.adapters import self_training
from lightning_da.methods.auto.adapters.alignment import ALIGNMENT, match_moments
from lightning_da.methods.auto.adapters.shift_test import FEWEST_ROWS
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.chooser import choose
from lightning_da.methods.auto.criteria import ACCURACY, AUC, CRITERIA, SURE, Gap, row_errors
from lightning_da.methods.auto.fitting import classes
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.stages import Stages

FEWEST_TRIALS, _MOST_TRIALS = 3, 5
_TRIED = [match_moments, self_training.self_train, self_training.keep]
_DID_NOT_PAY = "adapting did not pay between the sources"
_NAMES = {ALIGNMENT: "alignment", self_training.SELF_TRAINING: "self-training"}


def choose_by_trials(problem: Problem, current: Candidate) -> Candidate | None:
    """Decide on alignment and self-training, by trials among the sources.

    A choice that is clearly better than their own rules replaces those. Otherwise a harmful adapter is ruled out.
    """
    trials = _trials(current)
    if len(trials) < FEWEST_TRIALS or not current.rows.shift.found:
        return None
    names = [ALIGNMENT] if problem.shift == UNKNOWN else []
    if not current.rows.has_categories:
        names.append(self_training.SELF_TRAINING)
    if not names:
        return None
    choices = [dict(zip(names, used, strict=True)) for used in itertools.product((False, True), repeat=len(names))]
    by_rules, *others = torch.tensor([_errors(problem, current, held, choices) for held in trials]).T
    gains = [Gap.of(by_rules - errors) for errors in others]
    best = max(range(len(choices)), key=lambda index: gains[index].mean - SURE * gains[index].error)
    finding = "In {trials} trials, each with one source as the target, "
    if gains[best].mean <= SURE * gains[best].error:
        costs = {name: Gap.of(others[choices.index(choices[0] | {name: True})] - others[0]) for name in names}
        harmful = [name for name, cost in costs.items() if cost.mean > SURE * cost.error]
        if not harmful:
            return current.noting(finding + "no other choice of adapters was clearly better.", trials=len(trials))
        return (
            current.replace(decisions=dict.fromkeys(harmful, False))
            .noting(
                finding + "{names} clearly did harm.",
                trials=len(trials),
                names=" and ".join(map(_NAMES.__getitem__, harmful)),
            )
            .left_alone(_DID_NOT_PAY)
        )
    return (
        current.replace(decisions=choices[best])
        .noting(
            finding + "{choice} gained {gain:.1f} points of {criterion} on the usual rules, so that is chosen.",
            trials=len(trials),
            choice=" with ".join(_NAMES[name] for name, used in choices[best].items() if used) or "not adapting",
            gain=100 * gains[best].mean,
            criterion=CRITERIA[problem.criterion],
        )
        .left_alone(_DID_NOT_PAY)
    )


def _trials(current: Candidate) -> list[torch.Tensor]:
    """Masks of the largest sources that can be spared, since the others have all the classes."""
    rows = current.rows
    by_size = np.argsort(-np.bincount(rows.domains), kind="stable")
    masks = (torch.from_numpy(rows.domains == domain).to(rows.labels.device) for domain in by_size)
    spared = (mask for mask in masks if mask.sum() >= FEWEST_ROWS and torch.isin(rows.labels, rows.labels[~mask]).all())
    return list(itertools.islice(spared, _MOST_TRIALS))


def _errors(problem: Problem, current: Candidate, held: torch.Tensor, choices: list[dict[str, bool]]) -> list[float]:
    """The error on the ``held`` source by the adapters' own rules, and then by each of the ``choices``."""
    whole = current.rows.labelled
    known, truth = whole.part(~held), whole.part(held)
    rows = dataclasses.replace(current.rows, labelled=known, target=truth.rows, answered=None, is_sampled=False)
    start = Candidate(Stages(current.stages.predictor, torch.ones_like(current.stages.scale)), rows)
    fitted = choose(problem, start, [classes.cross_validate, classes.fit])

    def error(chosen: Candidate) -> float:
        return _error(chosen.stages.outputs(chosen.stages.embed(truth.rows), problem.width), truth, problem.criterion)

    by_rules = choose(problem, fitted, _TRIED)
    own = error(by_rules)
    return [
        own,
        *(
            own
            if all(used == (name in by_rules.adapters) for name, used in choice.items())
            else error(choose(problem, fitted.replace(decisions=choice), _TRIED))
            for choice in choices
        ),
    ]


def _error(logits: torch.Tensor, truth: Labelled, criterion: str) -> float:
    """One less the criterion, over the classes that occur. For balanced accuracy the logits are balanced already."""
    present, labels = truth.labels.unique(return_inverse=True)
    if criterion == AUC and len(present) > 1:
        return truth.mean(row_errors(logits.softmax(1)[:, present], labels, AUC)).item()
    wrong = (logits.argmax(1) != truth.labels).to(logits)
    return (truth.mean(wrong) if criterion == ACCURACY else (labels.bincount(wrong) / labels.bincount()).mean()).item()
