"""``auto`` for text and word counts. Their classes are seldom clusters, so it self-trains a linear model instead."""

import numpy as np
import torch
from torch import Tensor

from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, read_sparse, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.words import inverse_frequencies
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.margins import predicted_shares, self_train
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.criteria import BALANCED_ACCURACY, CRITERIA, row_errors
from lightning_da.methods.auto.learners.linear import Linear, Sample, damped

ROWS_FACTOR = 10
"""A linear model can afford this many times ``max_rows``."""
_FEWEST_WORDS, _MOST_FILLED = 1000, 0.15
"""Narrower or fuller rows are more likely pixels, histograms or activations, whose classes may be clusters."""


def has_text(pipeline: Pipeline) -> bool:
    return pipeline.encoding is not None and pipeline.encoding.text_width > 0


def takes(data: TrainingData) -> bool:
    """Whether the source has text, or rows that look like counts of words."""
    if has_text(data.pipeline):
        return True
    if data.schema.n_features < _FEWEST_WORDS or not all(rows.is_sparse for rows in data.sources):
        return False
    sample = read_sparse(data.sources[0], sample_indices(len(data.sources[0]), 1000, 0))
    return bool(sample.nnz < _MOST_FILLED * np.prod(sample.shape))


def fit(
    model: Linear, calibration: Calibration, data: TrainingData, max_rows: int, adapt: bool, criterion: str
) -> tuple[bool, list[str]]:
    """Returns whether it was self-trained, and the reasons."""
    seed, most = data.schema.seed, ROWS_FACTOR * max_rows
    chosen = source_indices(data.source_labels, most, seed)
    source = _joined([_sample(*pair) for pair in zip(data.sources, chosen, strict=True)])
    labels = torch.cat([part[rows] for part, rows in zip(data.source_labels, chosen, strict=True)])
    size = len(labels)
    if data.answers:
        source, labels = (
            _joined([source, _sample(data.target, data.answers.rows)]),
            torch.cat([labels, data.answered_labels]),
        )
    n_columns = source.rows.shape[1] - (data.pipeline.encoding.text_width if data.pipeline.encoding else 0)
    length = float(np.linalg.norm(source.rows[:, n_columns:], axis=1).mean()) or 1.0

    # Words hold all that their dense summary does, and that summary was fitted on the target too.
    model.scales = torch.full((source.rows.shape[1],), 1 / length if source.words is None else 0.0)
    if source.words is not None:
        model.idf = torch.from_numpy(inverse_frequencies(source.words))
    held_out = model.tune(source, labels, n_columns, seed, criterion)
    model.learn(model.inputs(source), labels.numpy())
    calibration.fit(held_out, labels)
    if criterion == BALANCED_ACCURACY:
        calibration.offsets = -labels.bincount().log()
    score = 1 - row_errors(held_out, labels, criterion).mean()
    kind = "the encoder's output" if source.words is None else "TF-IDF"
    reasons = [
        f"The source's classifier is logistic regression on {kind}{' and the other features' if n_columns else ''}. "
        f"Its {CRITERIA[criterion]} on held-out source rows is {score:.1%}."
    ]
    if size < sum(data.schema.source_sizes):
        reasons.append(f"It fitted on a sample of {size:,} source rows (model.max_rows).")
    if data.answers:
        reasons.append("The answered rows join the source's.")
    if not adapt:
        return False, [*reasons, "Adaptation is switched off (model.adapt)."]

    target = _sample(data.target, sample_indices(len(data.target), most, seed))
    logits = model.logits(model.inputs(target))
    pull, why = _pull(labels.bincount() / len(labels), predicted_shares(logits), len(logits))
    if pull is not None:
        if source.words is not None:
            model.idf = torch.from_numpy(inverse_frequencies(_joined([source, target]).words))
        self_train(model, model.inputs(source), labels.numpy(), model.inputs(target), logits, pull)
    return pull is not None, [*reasons, why]


def _pull(shares: Tensor, predicted: Tensor, n_rows: int) -> tuple[float | None, str]:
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


def _sample(rows: PreparedRows, chosen: np.ndarray) -> Sample:
    if not has_text(rows.pipeline):
        return Sample(np.zeros((len(chosen), 0), np.float32), damped(read_sparse(rows, chosen)))
    return Sample(read_rows(rows, chosen).numpy(), None if rows.words is None else rows.words[chosen])


def _joined(samples: list[Sample]) -> Sample:
    from scipy import sparse

    words = None if samples[0].words is None else sparse.vstack([each.words for each in samples], "csr")
    return Sample(np.concatenate([each.rows for each in samples]), words)
