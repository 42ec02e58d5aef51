"""The policy for values."""

import torch
from torch import Tensor

from lightning_da.core.linalg import leading_axes
from lightning_da.core.schema import MEASUREMENT, UNKNOWN
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.columns import measured
from lightning_da.methods.auto.adapters.weights import Resemblance, effective_rows
from lightning_da.methods.auto.base_policy import IMPORTANCE_WEIGHTS, INVARIANT_PLS, BasePolicy, evenly
from lightning_da.methods.auto.criteria import Gap
from lightning_da.methods.auto.problem import Problem, target_sample
from lightning_da.methods.auto.values.learner import ValueEnsemble
from lightning_da.methods.auto.values.linear import LinearFit, pls_path, ridge_path
from lightning_da.methods.companions.spread import Errors, Spread
from lightning_da.methods.shift import measure_shift

_SPREAD_ROWS = 2000
_AXES, _VARIANCE_FLOOR = 256, 1e-6


def shift_length(source: Tensor, move: Tensor, seed: int) -> float:
    """The squared Mahalanobis length of ``move``, over that of a typical held-out source row.

    A population moves along the directions in which its members differ. An instrument has no reason to.
    """
    unit = torch.where(source.amax(0) > source.amin(0), 1 / source.double().std(0), 0)
    known, held = ((part - source[::2].mean(0)).double() * unit for part in (source[::2], source[1::2]))
    axes = leading_axes(known, min(_AXES, len(known) // 2), seed)
    variances = (known @ axes).square().mean(0)
    floor = _VARIANCE_FLOOR * variances.sum() + (held - held @ axes @ axes.T).square().sum(1).mean() + 1e-30

    def lengths(rows: Tensor) -> Tensor:
        along = rows @ axes
        return (along.square() / (variances + floor)).sum(1) + (rows - along @ axes.T).square().sum(1) / floor

    return (lengths(move.double()[None] * unit)[0] / (lengths(held).median() + 1e-30)).item()


class ValuePolicy(BasePolicy):
    classifier: ValueEnsemble

    def __init__(self, problem: Problem, learner: ValueEnsemble, shift: str, spread: Spread) -> None:
        super().__init__(problem, shift)
        self.classifier, self.spread = learner, spread
        problem.labels = problem.labels.to(problem.source)

    def run(self) -> None:
        problem, learner, adapts = self.problem, self.classifier, self._can_adapt()
        if adapts and problem.is_table:
            self._repair_columns()
        members = learner.rehearse(problem.source, problem.labels, problem.is_table, problem.seed)
        weights = torch.ones_like(problem.labels)
        if adapts:
            found = measure_shift(problem.source, problem.target, problem.seed).found
            self.reasons.append(
                f"The target {'differs' if found else 'does not differ'} from the source by more than chance."
            )
            if found or self.shift == MEASUREMENT:
                self._centre()
                if self._aligned:
                    self._make_invariant(members)
                else:
                    weights = self._weigh(members)
        held_out = learner.weigh(members, problem.labels, weights)
        rows, labels = problem.whole_source()
        learner.finish(rows, labels.to(rows), problem.seed)
        error = (held_out - problem.labels).square().mean().sqrt().item()
        self.reasons.insert(
            0, f"The source's model is {learner.describe()}. Its R2 on held-out source rows is {1 - error**2:.2f}."
        )
        if problem.is_sampled:
            self.reasons.insert(
                1,
                f"It fitted on a sample of {len(problem.source):,} source rows (model.max_rows), "
                f"and the trees on {len(rows):,}.",
            )
        self._fit_spread(Errors(problem.source, held_out, problem.labels))
        if problem.answered is not None:
            noise = self.spread.source_error(self._candidates(problem.target[problem.answered.rows])[0, :, 0])
            self._keep(correction := self._corrected(noise))
            recalibrate(
                self.spread, problem.target[problem.answered.rows], problem.answered.labels, correction.left_out
            )
        elif len(self.other):
            now, then = self._candidates(problem.target[evenly(len(problem.target))])
            self._warn_of_choice(((now - then).abs() > 2 * error).float().mean().item())

    def _fit_spread(self, errors: Errors) -> None:
        """The interval looks at the target even if the model does not."""
        problem = self.problem
        target = problem.target
        if len(target) == 0:
            target = target_sample(problem.data, _SPREAD_ROWS, problem.scale.device)[1].to(target) * problem.scale
        # Centring takes the two samples' mean values to be equal, and they differ by chance.
        chance = (1 / len(problem.source) + 1 / len(target)) ** 0.5 * self._aligned
        self.spread.fit(errors, measure_shift(problem.source, target, problem.seed).separation, problem.seed, chance)

    def _centre(self) -> None:
        problem = self.problem
        movable = measured(problem.source, problem.target, problem.columns)
        if not movable.any():
            return
        gain, offset = torch.ones_like(self.gain), (problem.source.mean(0) - problem.target.mean(0)) * movable
        if self.shift == UNKNOWN:
            length = shift_length(problem.source[:, movable], offset[movable], problem.seed)
            self._aligned = length > limits.INSTRUMENT
            self.reasons.append(
                f"By the source's covariance, the mean moved {length**0.5:.1f} times as far as a row lies from it. "
                + (
                    "An instrument does that, so the target is centred."
                    if self._aligned
                    else "A population may do that, so it is not centred."
                )
            )
            self._offer(gain, -offset if self._aligned else offset)
        else:
            self._aligned = self.shift == MEASUREMENT
            self.reasons.append(f"The target is {'' if self._aligned else 'not '}centred, as data.shift={self.shift}.")
        if self._aligned:
            self._move(gain, offset)

    def _make_invariant(self, members: Tensor) -> None:
        """Domain-invariant PLS replaces PLS, unless that clearly costs accuracy on the source."""
        problem, learner = self.problem, self.classifier
        if "pls" not in learner.members or problem.is_table:
            return
        index, invariant = learner.members.index("pls"), LinearFit()
        held_out = invariant.learn(pls_path, problem.source, problem.labels, False, problem.seed, problem.target)
        cost = Gap.of((held_out - problem.labels).square() - (members[index] - problem.labels).square())
        if used := cost.mean <= limits.SURE * cost.error:
            learner.pls, members[index] = invariant, held_out
            self.used.add(INVARIANT_PLS)
        self.reasons.append(
            f"Domain-invariant PLS is {'about as good as' if used else 'worse than'} PLS on held-out source rows, "
            f"so it is {'' if used else 'not '}used."
        )

    def _weigh(self, members: Tensor) -> Tensor:
        """Each source row's weight in judging the members. Ridge is refitted with them, if that is clearly better."""
        problem, learner = self.problem, self.classifier
        weights = Resemblance(problem.source, problem.target).weights(problem.source)
        if effective_rows(weights) < limits.FEWEST_EFFECTIVE:
            self.reasons.append("Too few source rows resemble the target for importance weights.")
            return torch.ones_like(weights)
        self.reasons.append("The learners are judged on the held-out rows that resemble the target.")
        if "ridge" in learner.members:
            index, weighted = learner.members.index("ridge"), LinearFit()
            held_out = weighted.learn(
                ridge_path, problem.source, problem.labels, problem.is_table, problem.seed, weights=weights
            )
            gain = Gap.of(weights * ((members[index] - problem.labels).square() - (held_out - problem.labels).square()))
            if gain.mean > limits.SURE * gain.error:
                learner.ridge, members[index] = weighted, held_out
                self.used.add(IMPORTANCE_WEIGHTS)
                self.reasons.append(
                    "Ridge is better on those rows when the source is weighted toward the target, so that is done."
                )
        return weights


def recalibrate(spread: Spread, rows: Tensor, labels: Tensor, left_out: Tensor) -> None:
    """From the residuals of the answers that a correction took."""
    taken = ~left_out.isnan()
    spread.recalibrate(
        Errors(rows[taken], (labels - left_out)[taken].to(rows), labels[taken].to(rows)), may_narrow=True
    )
