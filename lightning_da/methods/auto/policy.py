"""The one policy: which adapters a learner gets, and the sentences that say why."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import torch
from torch import Tensor

from lightning_da.core.schema import MEASUREMENT, POPULATION, UNKNOWN
from lightning_da.inputs.columns import listed
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.alignment import Alignment, alignments, ordinariness
from lightning_da.methods.auto.adapters.columns import Conversion, distance, distinct_values, lost_share, measured
from lightning_da.methods.auto.adapters.labelled_rows import LabelledRows
from lightning_da.methods.auto.adapters.self_training import COMMITTEE, cluster_agreement, vote
from lightning_da.methods.auto.adapters.shares import Shares
from lightning_da.methods.auto.adapters.sparse_filtering import dsf_votes
from lightning_da.methods.auto.adapters.weights import Resemblance, effective_rows
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import ACCURACY, BALANCED_ACCURACY, CRITERIA, Gap, brier, row_errors
from lightning_da.methods.auto.folds import folds
from lightning_da.methods.auto.learners.base import CrossValidation, Learner
from lightning_da.methods.auto.learners.ensemble import Ensemble
from lightning_da.methods.auto.problem import Problem
from lightning_da.methods.auto.shift import ShiftTest, measure_shift

NO_ADAPTATION = "no_adaptation"
ADAPTERS = (
    DROPPED_COLUMNS := "dropped_columns",
    IMPORTANCE_WEIGHTS := "importance_weights",
    ALIGNMENT := "alignment",
    CLASS_SHARES := "class_shares",
    SELF_TRAINING := "self_training",
)
"""From the least change to the greatest."""

Learn: TypeAlias = Callable[[Problem], tuple[Learner, CrossValidation]]

_ALIGNMENT_WORDS = {"centre": "mean", "scale": "mean and deviation"}


class Policy:
    """Fits a learner to a problem, and gives it each adapter that earns its place. The attributes are the result.

    Args:
        shift: What the user says has moved.
        calibrates: Whether the learner's probabilities are rescaled.
    """

    classifier: Learner
    validation: CrossValidation

    def __init__(self, problem: Problem, learn: Learn, shift: str, criterion: str, calibrates: bool) -> None:
        self.problem, self._learn, self.shift, self.criterion = problem, learn, shift, criterion
        self.calibration, self._calibrates = Calibration().to(problem.scale), calibrates
        self.gain, self.offset = torch.ones_like(problem.scale), torch.zeros_like(problem.scale)
        self.labelled_rows = LabelledRows()
        self.used: set[str] = set()
        self.reasons: list[str] = []
        self.warnings: list[str] = []
        self._resemblance: Resemblance | None = None
        self._aligned = False

    def run(self) -> None:
        problem = self.problem
        if len(problem.target) < limits.FEWEST_ROWS or problem.labels.bincount().max() < 2:
            self.classifier, self.validation = self._learn(problem)
            too_few = "There are too few rows to measure a shift."
            self.reasons.append(too_few if len(problem.target) else "Adaptation is switched off (model.adapt).")
            return self._finish()
        has_columns = self.problem.is_table or problem.data.schema.columns is not None
        if has_columns:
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
            if test.found and not self._aligned and self.problem.is_table:
                self._drop_what_is_free()
                self._weigh()
            self._finish()
            self._self_train(self._test().found if self._aligned else test.found)
        if other is not None and self.shift == UNKNOWN:
            self._ask_what_moved(other)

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

    def _move(self, gain: Tensor, offset: Tensor) -> None:
        self.problem.target = self.problem.target * gain + offset
        self.gain, self.offset = self.gain * gain, self.offset * gain + offset
        self.used.add(ALIGNMENT)

    def _repair_columns(self) -> None:
        """Drop the columns that went dead, and convert the few that kept their shape in another unit."""
        problem = self.problem
        dead = [
            column
            for column in problem.columns
            if max(problem.gaps[column.span.start].item(), lost_share(problem.source, problem.target, column))
            >= limits.LOST
        ]
        if 0 < len(dead) < len(problem.columns):
            problem.drop(dead)
            self.used.add(DROPPED_COLUMNS)
            self.reasons.append(
                f"{listed([column.name for column in dead])}: left out, as in nearly all of the target "
                "the value is missing, stuck or unknown to the source."
            )
        distances = [distance(problem.source, problem.target, column) for column in problem.columns]
        many = sum(each > limits.STAYED for each in distances) > max(1, limits.FEW_COLUMNS * len(distances))
        if many or self.shift == POPULATION or len(distances) < 1 / limits.FEW_COLUMNS:
            return
        noise = 2 * (1 / len(problem.source) + 1 / len(problem.target)) ** 0.5
        for column, moved in zip(problem.columns, distances, strict=True):
            if column.levels is not None or moved <= limits.MOVED:
                continue
            found = Conversion.of(problem.source[:, column.span.start], problem.target[:, column.span.start])
            if found is None or found.misfit > max(noise, 0.05):
                continue
            if max(found.gain, 1 / found.gain) > limits.OTHER_UNIT or found.gap > limits.OTHER_ZERO:
                gain, offset = torch.ones_like(self.gain), torch.zeros_like(self.gain)
                gain[column.span], offset[column.span] = found.gain, found.offset
                self._move(gain, offset)
                self.reasons.append(
                    f'"{column.name}" has the source\'s shape in another unit or from another zero, so it is converted.'
                )

    def _correct_shares(self) -> bool:
        """Only if the classes' shares have changed, and that is all that has."""
        problem = self.problem
        shares = Shares.estimate(self.validation, problem.labels, problem.target[_spread(len(problem.target))])
        if shares.significance < limits.SURE or not shares.explain(
            self.validation, problem.source, problem.labels, problem.target[_spread(len(problem.target))], problem.seed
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

    def _ask_what_moved(self, other: Alignment) -> None:
        """Warn if many predictions hang on a choice that no unlabelled rows can settle."""
        if SELF_TRAINING in self.used and not self.problem.is_table:
            return  # the clusters decide
        rows = self.problem.target[_spread(len(self.problem.target))]
        views = rows, other.apply(rows) * (self.problem.scale != 0)
        now, then = (
            self.calibration(self.classifier.classify(self.classifier.embed(each))).argmax(1) for each in views
        )
        share, size = (now != then).float().mean().item(), len(self.problem.data.target)
        if share >= limits.MATTERS:
            taken, opposite = (MEASUREMENT, POPULATION) if self._aligned else (POPULATION, MEASUREMENT)
            self.warnings.append(
                f"Unlabelled rows cannot tell whether the instrument moved or the population did. This run assumes "
                f"data.shift={taken}. With data.shift={opposite}, about {round(share * size):,} of the {size:,} "
                "predictions would change. Set the one that you know to be true."
            )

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
        """How far the classes are clusters. Categories and codes cluster whatever the classes, so they count as 0."""
        problem = self.problem
        values = distinct_values(problem.source[:: 1 + len(problem.source) // 1000])
        if problem.has_categories or (values[values > 1] <= limits.FEW_VALUES).float().mean() > limits.MOSTLY_CODES:
            return 0.0
        return cluster_agreement(problem.source, problem.labels, problem.seed)

    @property
    def _classes_are_clusters(self) -> bool:
        return self._clustering >= (
            limits.CLUSTERS_IN_A_TABLE if self.problem.is_table else limits.CLUSTERS_IN_FEATURES
        )

    def _self_train(self, shifted: bool) -> None:
        """Only where classes are clusters, and a rehearsal on the source costs less than the shift seems to."""
        problem, held_out, labels = self.problem, self.validation.held_out, self.problem.labels
        if not self._classes_are_clusters:
            self.reasons.append("Self-training is not used, as the source's classes are not its clusters.")
            return
        damage, result = self.validation.loss_of_confidence(problem.target), LabelledRows()
        sphere = result.sphere.fit(problem.source, problem.target, problem.seed)
        source, target, sizes = sphere(problem.source), sphere(problem.target), labels.bincount()
        scouted = vote(source, labels, target, False, COMMITTEE[:1]).argmax(1).bincount(minlength=len(sizes))
        moved = (scouted / len(target) - sizes / len(labels)).abs().sum() / 2
        keep_shares = bool(moved < limits.SHARES_CHANGED)

        rehearsed = torch.empty_like(held_out)  # each half of the source plays the target for the other
        for known, held in folds(labels, problem.seed, problem.source):
            rehearsed[held] = vote(source[known], labels[known], source[held], keep_shares, COMMITTEE[:2])
        errors = (
            row_errors(each, labels, self.criterion)
            for each in (rehearsed.lerp(held_out, limits.CLASSIFIER_VOTE), held_out)
        )
        loss, error = Gap.of(torch.sub(*errors))
        worthwhile = loss < limits.MOST_REHEARSAL_LOSS and (
            loss < max(damage, limits.UNDERSTATEMENT * damage)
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
        hedges = (problem.is_table and self._clustering < limits.CLEAR_CLUSTERS) or loss > max(
            limits.CHEAP_REHEARSAL, damage / 2
        )
        share = limits.HEDGED_VOTE if hedges else limits.CLASSIFIER_VOTE
        self.reasons += [
            f"The predicted class shares differ from the source's by {moved:.0%} of the rows, so they are "
            + ("drawn toward the source's." if keep_shares else "left free."),
            f"The source's classifier keeps {share:.0%} of the vote{', as the evidence is thin' if hedges else ''}.",
        ]
        votes = vote(source, labels, target, keep_shares, COMMITTEE).lerp(self.classifier(problem.target), share)
        rows_per_feature = len(labels) / len(problem.scale)
        if not problem.is_table and damage > limits.BADLY_HURT and rows_per_feature >= limits.DSF_ROWS_PER_FEATURE:
            votes = votes.lerp(dsf_votes(problem.source, labels, problem.target, problem.seed), limits.DSF_VOTE)
            self.reasons.append(f"As that classifier is badly hurt, DSF then gets {limits.DSF_VOTE:.0%} of the vote.")
        result.fill(source, labels, target, votes, problem.seed)
        if self._calibrates:
            self.calibration.sharpness = Calibration().fit(rehearsed.lerp(held_out, share), labels).sharpness
        self.labelled_rows = result
        self.used.add(SELF_TRAINING)


def text_shares(shares: Tensor, predicted: Tensor, n_rows: int) -> tuple[float | None, str]:
    """How far self-training on words draws the target toward the source's class ``shares``, if it is used, and why.

    A new vocabulary biases the ``predicted`` shares a little. A large change is more likely to be real.
    """
    if n_rows < limits.FEWEST_TEXTS:
        return None, "There are too few target rows to learn from."
    moved = (predicted - shares).abs().sum().item() / 2
    pull = max(limits.LEAST_PULL, 1 - moved / limits.NO_PULL_AT)
    return pull, (
        f"It is refitted with the target rows that it is surest of. Its class shares differ from the source's by "
        f"{moved:.0%} of the rows, and those rows are taken in shares drawn {pull:.0%} of the way back."
    )


def _spread(length: int, at_most: int = 2000) -> slice:
    return slice(None, None, -(-length // at_most))


def _points(change: float) -> str:
    return f"{'gains' if change > 0 else 'loses'} {100 * abs(change):.1f} points"
