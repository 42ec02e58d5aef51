"""The estimate and the verdict once there are answers.

The model has learned from the answers, so its accuracy on them says nothing; and the rows were picked as doubtful, so
they are no sample either. They correct the witness instead, by their likelihood, and its posterior scores the other
rows. Where classes are clusters, doubtful rows are the exceptions, and are not let shake the witness's general trust.
"""

import numpy as np
from scipy.special import log_softmax, softmax

from lightning_da.evaluation.estimate import Estimate
from lightning_da.evaluation.verdict import HELPED, MAY_HAVE_HARMED, UNCLEAR, Verdict
from lightning_da.evaluation.witness import Witness

ANSWERS_A_CLASS = 5
"""With fewer, the correction would be noise."""
_DRAWS, _NEWTON_STEPS = 100, 15
_PARAMETERS, _CELLS = 400, 2**24
_READING_DEVIATIONS = (0.5, 0.5)
"""Of the weight of both readings together, which is 1 before any answer, and of one against the other."""
_OFFSET_DEVIATION, _LOCAL_DEVIATIONS = 1.0, (0.5, 2.0, 6.0)
_STEP = 0.1
_UNSEEN, _PRIOR_ANSWERS = 0.06, 40
_CLEAR_POINTS = 1.0


class Posterior:
    """Laplace's approximation for a logistic regression on both readings, with an offset and a slope for each class."""

    def __init__(self, witness: Witness, rows: np.ndarray, labels: np.ndarray, seed: int) -> None:
        first, second = (np.log(witness.informed(each) + 1e-3) for each in (witness.as_given, witness.realigned))
        self.witness, self.base, n_classes = witness, (first + second) / 2, first.shape[1]
        self.readings = np.stack([self.base, first - second], 2) * _READING_DEVIATIONS * (1 - witness.clustering)
        self.is_open, self.count = ~np.isin(witness.rows, rows), len(rows)
        sampled = np.flatnonzero(np.isin(rows, witness.rows))[: max(10, _CELLS // (n_classes * _PARAMETERS))]
        own, labels = witness.rows.searchsorted(rows[sampled]), labels[sampled]
        offsets, width = np.full((len(first), 1), _OFFSET_DEVIATION), _PARAMETERS // n_classes
        options = [
            np.hstack([offsets * max(1, size / 2), size * witness.places])[:, :width] for size in _LOCAL_DEVIATIONS
        ]
        fits = [self._fit(local, own, labels) for local in options]
        best = max(range(len(fits)), key=lambda index: fits[index][2])
        self.local, (mode, lower, _) = options[best], fits[best]
        noise = np.random.default_rng(seed).normal(size=(len(mode), _DRAWS))
        self.weights = np.vstack([mode, mode + _STEP * np.linalg.solve(lower.T, noise).T])

    def _fit(self, local: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The mode, the Cholesky factor of the precision, and the log evidence."""
        classes = np.eye(self.base.shape[1]) if local.shape[1] else np.zeros((self.base.shape[1], 0))
        by_class = np.einsum("kc,nm->nkcm", classes, local[rows]).reshape(len(rows), len(classes), -1)
        design = np.concatenate([self.readings[rows], by_class], 2)
        flat, mode, each = design.reshape(-1, design.shape[2]), np.zeros(design.shape[2]), np.arange(len(rows))

        def objective(weights: np.ndarray) -> float:
            return log_softmax(self.base[rows] + design @ weights, axis=1)[each, labels].sum() - weights @ weights / 2

        for _ in range(_NEWTON_STEPS):
            shares = softmax(self.base[rows] + design @ mode, axis=1)
            means = np.einsum("nk,nkp->np", shares, design)
            precision = np.eye(len(mode)) + flat.T @ (flat * shares.reshape(-1, 1)) - means.T @ means
            step = np.linalg.solve(precision, (design[each, labels] - means).sum(0) - mode)
            mode = max((mode + step / 2**halvings for halvings in range(5)), key=objective)
            if np.abs(step).max() < 0.01:
                break
        lower = np.linalg.cholesky(precision)
        return mode, lower, objective(mode) - np.log(lower.diagonal()).sum()

    def accuracies(self, *predictions: np.ndarray) -> np.ndarray:
        """Of shape (draws, models), on the unanswered rows. Each of ``predictions`` has every target row's class.

        Draws are linearised about the mode: a Gaussian's far tails hold weights that the answers rule out.
        """
        chosen = np.stack(predictions, 1)[self.witness.rows][self.is_open]
        base, readings, local = (part[self.is_open] for part in (self.base, self.readings, self.local))
        logits = (base + readings @ w[:2] + local @ w[2:].reshape(base.shape[1], -1).T for w in self.weights)
        found = np.array([np.take_along_axis(softmax(each, axis=1), chosen, 1).mean(0) for each in logits])
        return found[0] + (found[1:] - found[1:].mean(0)) / _STEP

    @property
    def unseen(self) -> float:
        """What even this witness cannot show. It shrinks as the answers grow."""
        return _UNSEEN * (_PRIOR_ANSWERS / (_PRIOR_ANSWERS + self.count)) ** 0.5


def answered_estimate(posterior: Posterior, predicted: np.ndarray, before: Estimate) -> Estimate:
    """``before`` is the estimate without the answers. It stands if they neither contradict nor narrow it."""
    accuracies = posterior.accuracies(predicted)[:, 0]
    value = float(accuracies.mean())
    chance = value * (1 - value) / posterior.is_open.sum()
    margin = float(np.sqrt(1.645**2 * (accuracies.var() + chance) + posterior.unseen**2))
    after = Estimate(100 * value, 100 * max(0, value - margin), 100 * min(1, value + margin), [])
    narrows = after.high - after.low < before.high - before.low
    return after if narrows or not before.low <= after.value <= before.high else before


def answered_verdict(posterior: Posterior, adapted: np.ndarray, baseline: np.ndarray, before: Verdict) -> Verdict:
    """``before`` is the verdict without the answers. It stands as far as they agree with it."""
    gains = -100 * np.diff(posterior.accuracies(adapted, baseline))[:, 0]
    changed = float(np.mean(np.delete(adapted != baseline, posterior.witness.rows[~posterior.is_open])))
    chance = 100**2 * changed / posterior.is_open.sum()
    margin = float(np.sqrt(1.645**2 * (gains.var() + chance) + (100 * posterior.unseen * changed) ** 2))
    low, high = gains.mean() - margin, gains.mean() + margin
    evidence = [
        f"Adaptation changed {changed:.1%} of the unanswered rows' predictions.",
        f"Corrected by the {posterior.count} answers, an independent classifier puts the change in accuracy between "
        f"{low:+.1f} and {high:+.1f} points.",
    ]
    if gains.mean() > _CLEAR_POINTS and (low > 0 or before.outcome == HELPED):
        return Verdict(HELPED, evidence, before.warnings)
    # The witness repeats many of the baseline's errors where classes are clusters.
    doubted = before.outcome == MAY_HAVE_HARMED or (high < 0 and posterior.witness.clustering < 0.5)
    return Verdict(MAY_HAVE_HARMED if doubted and gains.mean() < -_CLEAR_POINTS else UNCLEAR, evidence, before.warnings)
