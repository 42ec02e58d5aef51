"""How a model that was fitted elsewhere does on the source, and whether that is because it was fitted there."""

from typing import NamedTuple

import numpy as np

from lightning_da.data.outside import Outputs, one_hot
from lightning_da.data.training_data import TrainingData
from lightning_da.witness.classes import AccuracySigns, ClassWitness
from lightning_da.witness.values import ErrorSigns, ValueWitness

_CANCELLED, _NEARLY_CANCELLED = 0.03, 0.25
"""In standard errors. A fit with an intercept leaves residuals that sum to 0, and boosting nearly does."""
_SURE = 2.0
"""In standard errors."""
_BETTER, _MEMORISED = 0.8, 0.25
"""The shares of the witness's loss below which a model may know the rows, and below which it seems to."""


class SourceSigns(NamedTuple):
    """A loss is an error rate, or a mean square error in variances of the labels."""

    loss: float
    reference: float
    """The witness's on the same rows, when they are held out."""
    standard_error: float
    """Of the difference between the two."""
    expected: float
    """For classes, the loss that the witness expects of the model. For values, their mean square difference."""
    own_expectation: float
    """The error rate that the model's probabilities imply, or infinity if it gives none."""
    imbalance: float
    """The largest mean residual of any output, in standard errors."""
    was_trained_on: bool | None
    """What the user has said."""

    @property
    def leads(self) -> bool:
        """Whether the model is clearly better than the witness, as one would be that had seen the rows."""
        is_better = self.loss < min(_BETTER * self.reference, self.reference - _SURE * self.standard_error)
        return is_better and self.loss <= self.own_expectation

    @property
    def flatters(self) -> bool:
        """Whether the model seems to have been fitted on these rows."""
        if self.was_trained_on is not None:
            return self.was_trained_on
        is_telling = self.loss <= _MEMORISED * self.reference or self.imbalance < _NEARLY_CANCELLED
        return self.imbalance < _CANCELLED or (self.leads and is_telling)

    @property
    def counts(self) -> bool:
        """Whether its loss may stand for that on other rows. A lead does only if the user vouches for it."""
        is_in_doubt = self.flatters or (self.leads and self.was_trained_on is None)
        return not is_in_doubt or self.loss > self.reference

    def for_error(self, signs: ErrorSigns) -> ErrorSigns:
        """With the model's own error in place of the witness's, which covers how far they differ on the source."""
        return signs._replace(noise=self.loss**0.5 + 1e-9).less_disagreement(self.expected) if self.counts else signs

    def for_accuracy(self, signs: AccuracySigns) -> AccuracySigns:
        """Less what the witness is wrong by about this model on the source, as far as the target is like that."""
        surplus = (self.expected - self.loss) * (1 - signs.shift**2) if self.counts else 0
        return signs._replace(expected=min(1.0, max(0.0, signs.expected + surplus)))


def sampled_outputs(data: TrainingData, witness: ClassWitness | ValueWitness) -> np.ndarray | None:
    """The model's classes or values for the witness's sample of the sources, as the outcome encodes them."""
    if not (outputs := _outputs(data)):
        return None
    parts = [each.predicted[rows] for each, rows in zip(outputs, witness.sample.source_rows, strict=True)]
    return data.schema.outcome.encode(np.concatenate(parts)).numpy()


def source_signs(data: TrainingData, witness: ClassWitness | ValueWitness) -> SourceSigns | None:
    """``None`` unless every source has the model's predictions."""
    if (predicted := sampled_outputs(data, witness)) is None:
        return None
    outside, truth, weights = data.source_domains[0].outside, witness.sample.labels.numpy(), witness.sample.weights
    assert outside is not None
    outputs, labels = _outputs(data), np.concatenate([domain.labels for domain in data.source_domains])
    vectors, own = np.concatenate([each.vectors(outside.classes) for each in outputs]), np.inf
    if isinstance(witness, ValueWitness):
        losses, reference = (predicted - truth) ** 2, (witness.held_out[:, 0] - truth) ** 2
        expected, imbalance = (predicted - witness.held_out[:, 0]) ** 2, _imbalance(vectors - labels[:, None])
    else:
        losses, reference = 1.0 * (predicted != truth), 1.0 * (witness.held_out.argmax(1) != truth)
        expected, imbalance = 1 - witness.held_out[np.arange(len(truth)), predicted], np.inf
        if outputs[0].probabilities is not None:
            own, imbalance = 1 - vectors.max(1).mean(), _imbalance(vectors - one_hot(labels, outside.classes))
    error = np.std(losses - reference) / witness.views.effective_rows(losses - reference, weights)[0] ** 0.5
    loss, reference, expected = (float(np.average(each, weights=weights)) for each in (losses, reference, expected))
    return SourceSigns(loss, reference, float(error), expected, float(own), imbalance, outside.was_trained_on)


def honest_predictions(data: TrainingData, witness: ValueWitness) -> np.ndarray:
    """The model's values for the sampled source rows; or if they flatter it, the witness's held-out ones."""
    signs, own = source_signs(data, witness), sampled_outputs(data, witness)
    return witness.held_out[:, 0] if signs is None or own is None or not signs.counts else own


def _outputs(data: TrainingData) -> list[Outputs]:
    found = [domain.outside.outputs for domain in data.source_domains if domain.outside and domain.outside.outputs]
    return found if len(found) == len(data.source_domains) else []


def _imbalance(residuals: np.ndarray) -> float:
    """Residuals that take a few values, as rounded probabilities leave them, may cancel by chance."""
    varying = residuals[:, np.ptp(residuals, axis=0) > 0]
    if len(np.unique(varying)) <= 2 * varying.shape[1] + 1:
        return np.inf
    return float(np.max(np.abs(varying.mean(0)) / varying.std(0)) * len(varying) ** 0.5)
