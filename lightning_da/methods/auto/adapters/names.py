"""The classes' names as evidence, where the backbone embeds text and images in one space."""

import copy
import re
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.backbones.class_names import embed_class_names
from lightning_da.core.schema import Schema
from lightning_da.methods.auto.adapters.self_training import SELF_TRAINING
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.learners.nearest_name import NearestName
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.labelled_rows import LabelledRows
from lightning_da.methods.self_training.teacher import FEWEST_ROWS
from lightning_da.methods.target_sample import Answered

CLASS_NAMES = "class_names"
_RIGHT_NAME = 0.5
"""The F1 score on the source at which a name is trusted."""
_NAMES_VOTE, _NAMES_LAG = 0.5, 0.1
"""Names get their full vote while they are within this much of the classifier's accuracy, and none at twice that."""
_ROUNDS = 10
_MEAN_WEIGHT, _NAME_WEIGHT = 20, 50


def refined(rows: Tensor, names: Tensor, answered: Answered | None = None) -> Tensor:
    """Class probabilities from each row's cosine to the names, and to the soft class means that those give."""
    unit_rows = normalize(rows)
    centred, by_name = normalize(unit_rows - unit_rows.mean(0)), _NAME_WEIGHT * unit_rows @ names.T
    probabilities = (2 * by_name).softmax(1)
    for _ in range(_ROUNDS if len(rows) >= FEWEST_ROWS else 0):
        known = answered.clamp(probabilities) if answered else probabilities
        means = known.T @ centred
        means = means / means.norm(dim=1, keepdim=True).clamp(min=1)  # a class with hardly any row attracts none
        probabilities = (_MEAN_WEIGHT * centred @ means.T + by_name).softmax(1)
    return answered.clamp(probabilities) if answered else probabilities


class NameEvidence(NamedTuple):
    """The names that prove right on the source. They only share out what a model gives to their classes together."""

    names: Tensor
    trusted: Tensor
    share: float
    reason: str

    @classmethod
    def of(cls, schema: Schema, source: Tensor, labels: Tensor, held_out: Tensor) -> "NameEvidence":
        """``source`` is the backbone's features, and ``held_out`` the source classifier's probabilities."""
        classes, nothing = schema.classes[: held_out.shape[1]], torch.zeros(0)
        names = embed_class_names(schema.origin.get("backbone"), classes) if set(schema.preprocess) <= {"l2"} else None
        if names is None:
            why = "they need an image-text backbone such as siglip_base, and no preprocessing but l2"
            return cls(nothing, nothing, 0, f"The classes' names are not used: {why}.")
        names, sizes = names.to(source), labels.bincount()
        guesses = (source @ names.T).argmax(1)
        found = labels[guesses == labels].bincount(minlength=len(sizes))
        are_words = torch.tensor([bool(re.search(r"[^\W\d_]{2}", str(name))) for name in classes], device=source.device)
        trusted = are_words & (2 * found / (sizes + guesses.bincount(minlength=len(sizes))) >= _RIGHT_NAME)
        rows = trusted[labels]
        if trusted.sum() < 2:
            return cls(
                nothing, nothing, 0, "The classes' names are not used, as they do not pick out the source's classes."
            )
        own, theirs = (
            (each[rows].argmax(1) == labels[rows]).float().mean().item()
            for each in (held_out, source @ names.T - 1e9 * ~trusted)
        )
        share = _NAMES_VOTE * min(1, max(0, 2 - (own - theirs) / _NAMES_LAG))
        reason = (
            f"{int(trusted.sum())} of the {len(classes)} names pick out their classes in the source, where they are "
            f"{theirs:.0%} right against the classifier's {own:.0%}. They get {share:.0%} of the vote on those classes."
        )
        return cls(names, trusted, share, reason)

    def revise(self, target: Tensor, votes: Tensor) -> Tensor:
        trusted = self.trusted.nonzero()[:, 0]
        mass = votes[:, trusted].sum(1, keepdim=True)
        own, opinion = mass[:, 0] > 0.5, votes[:, trusted].clone()
        opinion[own] = mass[own] * refined(target[own], self.names[trusted])
        return votes.index_copy(1, trusted, votes[:, trusted].lerp(opinion, self.share))


def ask_class_names(problem: Problem, current: Candidate) -> Candidate | None:
    """Let the names vote beside self-training, as far as they prove right on the source."""
    if not problem.class_names or not problem.adapt:
        return None
    if current.self_training is None:
        return current.noting("The classes' names vote only beside self-training, so they are not used.")
    rows, stages = current.rows, current.stages
    unit = torch.where(stages.scale != 0, 1 / stages.scale, 0)
    evidence = NameEvidence.of(problem.data.schema, rows.source * unit, rows.labels, current.validation.held_out)
    if not evidence.share:
        return current.noting("{reason}", reason=evidence.reason)
    trained = copy.copy(current.self_training)
    trained.last_word = partial(evidence.revise, (rows.target - stages.offset) / stages.gain * unit)
    return current.replace(self_training=trained).noting("{reason}", CLASS_NAMES, reason=evidence.reason)


def fit(problem: Problem, current: Candidate) -> Candidate:
    """Without a source, the source's rows are the embeddings of the names."""
    learner = NearestName()
    learner.learn(current.rows.source, current.rows.labels, problem.seed)
    finding = "There is no source, so each row starts with the class whose name is nearest."
    return current.with_stages(predictor=learner).headed_by(finding)


def refine_on_the_target(problem: Problem, current: Candidate) -> Candidate:
    """Without a source, estimate the classes' means in the target, and let them vote beside the names."""
    rows, predictor = current.rows, LabelledRows()
    if len(rows.target) < FEWEST_ROWS:
        return current.noting("There are too few target rows to learn from.")
    votes = refined(rows.target, current.predictor(NearestName).names, rows.answered)
    unit_rows = predictor.sphere.fit(rows.target, rows.target, problem.seed)(rows.target)
    predictor.fill(unit_rows[:0], rows.labels[:0], unit_rows, votes, problem.seed)
    current = current.with_stages(predictor=predictor).because("the target's clusters can sharpen the names")
    current = current.noting("The classes' means in the target are then estimated.", SELF_TRAINING)
    return current.noting("They vote beside the names.", CLASS_NAMES)
