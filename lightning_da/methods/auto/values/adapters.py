"""The adapters that only a regression has."""

import copy

import torch

from lightning_da.core.schema import MEASUREMENT, UNKNOWN
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.alignment import shift_length
from lightning_da.methods.auto.adapters.columns import ALIGNMENT, measured
from lightning_da.methods.auto.adapters.weights import IMPORTANCE_WEIGHTS, DensityRatio, effective_rows
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import Gap
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.values.linear import LinearFit, pls_path, ridge_path

INVARIANT_PLS = "invariant_pls"


def centre(problem: Problem, current: Candidate) -> Candidate | None:
    """Give the target's measured columns the source's means, if an instrument seems to have moved."""
    rows = current.rows
    movable = measured(rows)
    if not movable.any() or not (rows.shift.found or problem.shift == MEASUREMENT):
        return None
    gain, offset = torch.ones_like(current.stages.gain), (rows.source.mean(0) - rows.target.mean(0)) * movable
    if problem.shift == UNKNOWN:
        length = shift_length(rows.source[:, movable], offset[movable], problem.seed)
        finding = "By the source's covariance, the mean moved {length:.1f} times as far as a row lies from it. "
        if length <= limits.INSTRUMENT:
            finding += "A population may do that, so it is not centred."
            return current.noting(finding, length=length**0.5).offering(gain, offset)
        finding += "An instrument does that, so the target is centred."
        current = current.noting(finding, ALIGNMENT, length=length**0.5).offering(gain, -offset)
    elif problem.shift == MEASUREMENT:
        current = current.noting("The target is centred, as data.shift=measurement.", ALIGNMENT)
    else:
        return current.noting("The target is not centred, as data.shift=population.")
    return current.moved(gain, offset).replace(is_aligned=True)


def make_pls_invariant(problem: Problem, current: Candidate) -> Candidate | None:
    """After centring, domain-invariant PLS replaces PLS, unless that clearly costs accuracy on the source."""
    rows, names = current.rows, current.stages.predictor.members
    if not current.is_aligned or "pls" not in names or rows.is_table:
        return None
    invariant = LinearFit()
    held_out = invariant.learn(pls_path, rows.source, rows.labels, False, problem.seed, rows.target)
    before = current.validation.members[names.index("pls")]
    cost = Gap.of((held_out - rows.labels).square() - (before - rows.labels).square())
    if cost.mean > limits.SURE * cost.error:
        return current.noting("Domain-invariant PLS is worse than PLS on held-out source rows, so it is not used.")
    return _with_member(current, "pls", invariant, held_out).noting(
        "Domain-invariant PLS is about as good as PLS on held-out source rows, so it is used.", INVARIANT_PLS
    )


def weight_the_source(problem: Problem, current: Candidate) -> Candidate | None:
    """Judge the members on the rows that resemble the target, and refit ridge on them if that is clearly better."""
    rows, names = current.rows, current.stages.predictor.members
    if current.is_aligned or not (rows.shift.found or problem.shift == MEASUREMENT):
        return None
    ratio = DensityRatio(rows.source, rows.target)
    weights = ratio.weights(rows.source)
    if effective_rows(weights) < limits.FEWEST_EFFECTIVE:
        return current.noting("Too few source rows resemble the target for importance weights.")
    current = current.replace(reweight=ratio.weights)
    current = current.noting("The learners are judged on the held-out rows that resemble the target.")
    if "ridge" not in names:
        return current
    weighted = LinearFit()
    held_out = weighted.learn(ridge_path, rows.source, rows.labels, rows.is_table, problem.seed, weights=weights)
    before = current.validation.members[names.index("ridge")]
    gain = Gap.of(weights * ((before - rows.labels).square() - (held_out - rows.labels).square()))
    if gain.mean <= limits.SURE * gain.error:
        return current
    return _with_member(current, "ridge", weighted, held_out).noting(
        "Ridge is better on those rows when the source is weighted toward the target, so that is done.",
        IMPORTANCE_WEIGHTS,
    )


def _with_member(current: Candidate, name: str, member: LinearFit, held_out: torch.Tensor) -> Candidate:
    learner, members = copy.deepcopy(current.stages.predictor), current.validation.members.clone()
    setattr(learner, name, member)
    members[learner.members.index(name)] = held_out
    return current.with_stages(predictor=learner).replace(validation=current.validation._replace(members=members))
