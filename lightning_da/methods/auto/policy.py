"""The policy for classes: which adapters a learner gets, and the sentences that say why."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

import torch

from lightning_da.core.schema import MEASUREMENT, UNKNOWN
from lightning_da.inputs.columns import listed
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.alignment import Alignment, alignments, ordinariness
from lightning_da.methods.auto.adapters.columns import distance, measured
from lightning_da.methods.auto.adapters.correction import evidence_as_it_is, widened
from lightning_da.methods.auto.adapters.names import NameEvidence
from lightning_da.methods.auto.adapters.shares import Shares
from lightning_da.methods.auto.adapters.sparse_filtering import dsf_votes
from lightning_da.methods.auto.adapters.weights import Resemblance, effective_rows
from lightning_da.methods.auto.base_policy import (
    ANSWERS,
    CLASS_NAMES,
    CLASS_SHARES,
    DROPPED_COLUMNS,
    IMPORTANCE_WEIGHTS,
    SELF_TRAINING,
    BasePolicy,
    evenly,
)
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import ACCURACY, BALANCED_ACCURACY, CRITERIA, Gap, brier, row_errors
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.learners.ensemble import Ensemble
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.self_training.clusters import clustering_of
from lightning_da.methods.self_training.committee import COMMITTEE, vote
from lightning_da.methods.self_training.labelled_rows import SelfTraining
from lightning_da.methods.shift import ShiftTest, measure_shift
from lightning_da.methods.target_sample import Answered

Learn: TypeAlias = Callable[[Problem], tuple[Learner, CrossValidation]]

_ALIGNMENT_WORDS = {"centre": "mean", "scale": "mean and deviation"}


class Policy(BasePolicy):
    """For classes.

    Args:
        calibrates: Whether the learner's probabilities are rescaled.
        class_names: Whether the classes' names may vote.
    """

    validation: CrossValidation

    def __init__(
        self, problem: Problem, learn: Learn, shift: str, criterion: str, calibrates: bool, class_names: bool = False
    ) -> None:
        super().__init__(problem, shift)
        self._learn, self.criterion, self._calibrates = learn, criterion, calibrates
        self._class_names = class_names
        self._resemblance: Resemblance | None = None
        self._self_training: SelfTraining | None = None

    def run(self) -> None:
        if self._can_adapt():
            self._adapt()
        else:
            self.classifier, self.validation = self._learn(self.problem)
            self._finish()
        if self._class_names and self.problem.adapts:
            self._ask_the_names()
        if self.problem.answered is not None:
            self._use_answers(self.problem.answered)
        elif len(self.other) and (self.problem.is_table or self._self_training is None):  # else the clusters decide
            now, then = self._candidates(self.problem.target[evenly(len(self.problem.target))]).argmax(2)
            self._warn_of_choice((now != then).float().mean().item())
        if self._self_training is not None:
            self._self_training.keep(self.labelled_rows, self.problem.answered)
            self.used.add(SELF_TRAINING)
            if self._calibrates:
                self.calibration.sharpness = self._self_training.sharpness

    def _source_is_tiny(self) -> bool:
        return bool(self.problem.labels.bincount().max() < 2)

    def _adapt(self) -> None:
        problem = self.problem
        if problem.is_table or problem.data.schema.columns is not None:
            self._repair_columns()
        self.classifier, self.validation = self._learn(problem)
        test = self._test()
        self.reasons.append(
            f"The target {'differs' if test.found else 'does not differ'} from the source by more than chance."
        )
        if self.shift != MEASUREMENT and self._correct_shares():
            return self._finish()
        other = self._align(test) if test.found else None
        if self._aligned and self._correct_shares():
            self._finish()
        else:
            if test.found and not self._aligned and problem.is_table:
                if problem.answered is None:  # answers may have a use for those columns
                    self._drop_what_is_free()
                self._weigh()
            self._finish()
            self._self_train(self._test().found if self._aligned else test.found)
        if other is not None and self.shift == UNKNOWN:
            self._offer(other.gain, other.offset)

    def _ask_the_names(self) -> None:
        problem = self.problem
        if self._self_training is None:
            self.reasons.append("The classes' names vote only beside self-training, so they are not used.")
            return
        unit = torch.where(problem.scale != 0, 1 / problem.scale, 0)
        evidence = NameEvidence.of(problem.data.schema, problem.source * unit, problem.labels, self.validation.held_out)
        self.reasons.append(evidence.reason)
        if evidence.share:
            self._self_training.last_word = partial(evidence.revise, (problem.target - self.offset) / self.gain * unit)
            self.used.add(CLASS_NAMES)

    def _use_answers(self, answered: Answered) -> None:
        """Correct the classifier; or keep to self-training, unless the answers speak clearly against it."""
        problem, trained = self.problem, self._self_training
        correction = self._corrected() if trained is None or problem.is_table else None
        if trained is not None:
            logits = widened(trained.votes[answered.rows].clamp(min=1e-12).log(), problem.data.schema.n_classes)
            if correction is None:
                plain = self._candidates(problem.target[answered.rows])[0]
                rival = evidence_as_it_is(plain, answered.labels) - limits.SELF_TRAINING_CREDIT
            else:
                rival = correction.evidence
            if evidence_as_it_is(logits, answered.labels) > rival:
                self.reasons.append("The answers do not speak against self-training. It is repeated with them fixed.")
                self.used.add(ANSWERS)
                return
            self.reasons.append("The answers fit the source's classifier better, so self-training is dropped.")
            self._self_training = None
            self.used.discard(CLASS_NAMES)
        self._keep(self._corrected() if correction is None else correction)

    def _test(self) -> ShiftTest:
        return measure_shift(self.problem.source, self.problem.target, self.problem.seed)

    def _finish(self) -> None:
        """Grow the classifier on all that it can take of the source, and calibrate it."""
        problem, takes_all = self.problem, self.classifier.takes_all_rows
        rows, labels = problem.whole_source() if takes_all else (problem.source, problem.labels)
        weights = None if self._resemblance is None else self._resemblance.weights(rows)
        self.classifier.finish(rows, labels, problem.seed, weights)
        if self._calibrates and CLASS_SHARES not in self.used:
            self.calibration.fit(self.validation.held_out, problem.labels)
        if self.criterion == BALANCED_ACCURACY:
            self.calibration.offsets = self.calibration.offsets - problem.labels.bincount().log().to(rows)
        score = 1 - row_errors(self.validation.held_out, problem.labels, self.criterion).mean()
        first = [
            f"The source's classifier is {self.classifier.describe()}. "
            f"Its {CRITERIA[self.criterion]} on held-out source rows is {score:.1%}."
        ]
        if problem.is_sampled:
            first.append(f"It fitted on a sample of {len(problem.source):,} source rows (model.max_rows).")
            if takes_all:
                first[-1] += f" The trees and their regression then learned from {len(rows):,}."
        self.reasons[:0] = first

    def _correct_shares(self) -> bool:
        """Only if the classes' shares have changed, and that is all that has."""
        problem = self.problem
        shares = Shares.estimate(self.validation, problem.labels, problem.target[evenly(len(problem.target))])
        if shares.significance < limits.SURE or not shares.explain(
            self.validation, problem.source, problem.labels, problem.target[evenly(len(problem.target))], problem.seed
        ):
            return False
        most = int((shares.target - shares.source).abs().argmax())
        self.reasons.append(
            f'A change of class shares accounts for the shift: "{problem.data.schema.classes[most]}" goes from '
            f"{shares.source[most]:.0%} to about {shares.target[most]:.0%}. "
            + (
                "The probabilities are corrected."
                if self.criterion == ACCURACY
                else "That leaves the criterion as it is."
            )
        )
        if self.criterion == ACCURACY:
            self.calibration = shares.calibration
            self.used.add(CLASS_SHARES)
        return True

    def _align(self, test: ShiftTest) -> Alignment:
        """Match the columns' moments if an instrument seems to have moved. Returns the way to the other choice."""
        problem = self.problem
        movable = measured(problem.source, problem.target, problem.columns)
        unchanged, closest = alignments(
            problem.source, problem.labels, problem.target, self.classifier, movable, problem.seed
        )
        if not movable.any():
            return unchanged
        ratio = closest.distance / unchanged.distance if unchanged.distance > 0 else 1.0
        what = f"Matching each column's {_ALIGNMENT_WORDS[closest.kind]}"
        if self.shift != UNKNOWN:
            aligns = self.shift == MEASUREMENT
            self.reasons.append(f"{what} is {'done' if aligns else 'not done'}, as data.shift={self.shift}.")
        # Matching moments brings most targets somewhat closer. It is trusted only if it accounts for most of the shift.
        elif ratio < limits.MUCH_CLOSER or (
            ratio < limits.CLOSER
            and closest.agreement > unchanged.agreement - limits.SLACK  # else rows moved between classes
            and measure_shift(problem.source, closest.apply(problem.target), problem.seed).separation
            < limits.SEPARATION_LEFT * test.separation
        ):
            ordinary = ordinariness(problem.source[:, movable], problem.target[:, movable])
            aligns = ordinary < limits.ORDINARY or self._classes_are_clusters
            self.reasons.append(
                f"{what} brings the target's rows {1 - ratio:.0%} closer to the source's, "
                + ("so that is done." if aligns else "but is not done: they have moved as a population does.")
            )
        else:
            aligns = False
            self.reasons.append(f"{what} would not account for the shift, so that is not done.")
        if not aligns:
            return closest
        self._move(closest.gain, closest.offset)
        self._aligned = True
        return closest._replace(gain=1 / closest.gain, offset=-closest.offset / closest.gain)

    def _drop_what_is_free(self) -> None:
        """Of two classifiers that are as good on the source, prefer the one whose categories stayed.

        Numbers are kept: a trend that hardly shows within the source may be what sets the target apart.
        """
        problem = copy.copy(self.problem)
        categories = [each for each in problem.columns if each.levels is not None]
        moved = [each for each in categories if distance(problem.source, problem.target, each) > limits.MOVED]
        if not 0 < len(moved) <= len(problem.columns) / 2:
            return
        problem.drop(moved)
        classifier, validation = self._learn(problem)
        with_them, without = (
            brier(each.held_out, problem.labels, self.criterion) for each in (self.validation, validation)
        )
        names = listed([column.name for column in moved])
        if (without - with_them).mean() > limits.FREE:
            self.reasons.append(f"{names}: moved far, but kept, as the source's classifier is worse without.")
            return
        self.problem, self.classifier, self.validation = problem, classifier, validation
        self.used.add(DROPPED_COLUMNS)
        self.reasons.append(f"{names}: moved far and left out, as the source's classifier is as good without.")

    def _weigh(self) -> None:
        """Weight the source toward the target, if that is better on the held-out rows that resemble it."""
        problem, classifier = self.problem, self.classifier
        if not isinstance(classifier, Ensemble):
            return
        resemblance = Resemblance(problem.source, problem.target)
        weights = resemblance.weights(problem.source)
        if effective_rows(weights) < limits.FEWEST_EFFECTIVE:
            self.reasons.append("Too few source rows resemble the target for importance weights.")
            return
        held_out, shares = classifier.reweighted(
            self.validation.members, problem.source, problem.labels, weights, problem.seed, self.criterion
        )
        before, after = (
            row_errors(each, problem.labels, self.criterion) for each in (self.validation.held_out, held_out)
        )
        gain = Gap.of(weights * (before - after))
        if weighs := gain.mean > limits.SURE * gain.error:
            self._resemblance, classifier.shares = resemblance, shares
            self.validation = self.validation._replace(held_out=held_out)
            self.used.add(IMPORTANCE_WEIGHTS)
        self.reasons.append(
            f"On the held-out rows that resemble the target, weighting the source toward it {_points(gain.mean)}, "
            + ("so that is done." if weighs else "which may be chance, so that is not done.")
        )

    @cached_property
    def _clustering(self) -> float:
        problem = self.problem
        return 0.0 if problem.has_categories else clustering_of(problem.source, problem.labels, problem.seed)

    @property
    def _classes_are_clusters(self) -> bool:
        return limits.are_clusters(self._clustering, len(self.problem.scale))

    def _self_train(self, shifted: bool) -> None:
        """Only where classes are clusters, and a rehearsal on the source costs less than the shift seems to."""
        problem, held_out, labels = self.problem, self.validation.held_out, self.problem.labels
        if not self._classes_are_clusters:
            self.reasons.append("Self-training is not used, as the source's classes are not its clusters.")
            return
        damage = self.validation.loss_of_confidence(problem.target)
        trained = SelfTraining(problem.source, labels, problem.target, problem.seed)
        source, keep_shares = trained.source, trained.keeps_shares

        rehearsed = torch.empty_like(held_out)  # each half of the source plays the target for the other
        for known, held in folds(labels, problem.seed, problem.source):
            rehearsed[held] = vote(source[known], labels[known], source[held], keep_shares, COMMITTEE[:2])
        errors = (
            row_errors(each, labels, self.criterion)
            for each in (rehearsed.lerp(held_out, limits.CLASSIFIER_VOTE), held_out)
        )
        loss, error = Gap.of(torch.sub(*errors))
        is_clear = self._clustering >= limits.CLEAR_CLUSTERS
        worthwhile = loss < limits.MOST_REHEARSAL_LOSS and (
            loss < max(damage, limits.UNDERSTATEMENT * damage, limits.NEGLIGIBLE if is_clear else damage)
            if shifted
            else loss + max(limits.SURE * error, limits.SLACK) < damage
        )
        self.reasons.append(
            f"On the target, the source's classifier {_points(-damage)} of confidence. Rehearsed on halves of the "
            f"source, self-training {_points(-loss)} against that classifier, so it is "
            + ("used." if worthwhile else "not used.")
        )
        if not worthwhile:
            return
        hedges = (problem.is_table and not is_clear) or loss > max(limits.CHEAP_REHEARSAL, damage / 2)
        share = limits.HEDGED_VOTE if hedges else limits.CLASSIFIER_VOTE
        self.reasons += [
            trained.describe_shares(),
            f"The source's classifier keeps {share:.0%} of the vote{', as the evidence is thin' if hedges else ''}.",
        ]
        trained.opinions.append((self.classifier(problem.target), share))
        rows_per_feature = len(labels) / len(problem.scale)
        if not problem.is_table and damage > limits.BADLY_HURT and rows_per_feature >= limits.DSF_ROWS_PER_FEATURE:
            trained.opinions.append((dsf_votes(problem.source, labels, problem.target, problem.seed), limits.DSF_VOTE))
            self.reasons.append(f"As that classifier is badly hurt, DSF then gets {limits.DSF_VOTE:.0%} of the vote.")
        trained.sharpness = Calibration().fit(rehearsed.lerp(held_out, share), labels).sharpness
        self._self_training = trained


def _points(change: float) -> str:
    return f"{'gains' if change > 0 else 'loses'} {100 * abs(change):.1f} points"
