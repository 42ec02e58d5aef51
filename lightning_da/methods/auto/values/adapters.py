"""Domain-invariant PLS, the one adapter that only a regression has."""

import copy

import torch

from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import SURE, Gap
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.values.learner import ValueEnsemble
from lightning_da.methods.auto.values.linear import LinearFit, pls_path

INVARIANT_PLS = "invariant_pls"


def make_pls_invariant(problem: Problem, current: Candidate) -> Candidate | None:
    """After centring, domain-invariant PLS replaces PLS, unless that clearly costs accuracy on the source."""
    rows, names = current.rows, current.predictor(ValueEnsemble).members
    if not current.is_aligned or "pls" not in names or rows.is_table:
        return None
    invariant = LinearFit()
    held_out = invariant.learn(pls_path, rows.labelled, False, problem.seed, rows.target)
    before = current.validation.members[names.index("pls")]
    cost = Gap.of((held_out - rows.labels).square() - (before - rows.labels).square())
    if cost.mean > SURE * cost.error:
        return current.noting("Domain-invariant PLS is worse than PLS on held-out source rows, so it is not used.")
    return _with_member(current, "pls", invariant, held_out).noting(
        "Domain-invariant PLS is about as good as PLS on held-out source rows, so it is used.", INVARIANT_PLS
    )


def _with_member(current: Candidate, name: str, member: LinearFit, held_out: torch.Tensor) -> Candidate:
    learner, members = copy.deepcopy(current.predictor(ValueEnsemble)), current.validation.members.clone()
    setattr(learner, name, member)
    members[learner.members.index(name)] = held_out
    return current.with_stages(predictor=learner).replace(validation=current.validation._replace(members=members))
