"""``auto`` for a table with text. Its classes are seldom clusters, so it self-trains a linear model instead."""

import numpy as np
import torch

from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.words import inverse_frequencies
from lightning_da.methods.auto.adapters.margins import self_train
from lightning_da.methods.auto.learners.linear import Linear, Sample
from lightning_da.methods.auto.policy import NO_ADAPTATION, SELF_TRAINING, Choice, text_shares

ROWS_FACTOR = 10
"""A linear model can afford this many times ``max_rows``."""


def fit_text(model: Linear, data: TrainingData, text_width: int, max_rows: int, adapt: bool) -> Choice:
    """Fit ``model``, whose last ``text_width`` dense features are those of the text."""
    seed, most = data.schema.seed, ROWS_FACTOR * max_rows
    chosen = source_indices(data.source_labels, most, seed)
    source = _joined([_sample(*pair) for pair in zip(data.sources, chosen, strict=True)])
    labels = torch.cat([part[rows] for part, rows in zip(data.source_labels, chosen, strict=True)]).numpy()
    n_columns = source.rows.shape[1] - text_width
    length = float(np.linalg.norm(source.rows[:, n_columns:], axis=1).mean()) or 1.0

    # Words hold all that their dense summary does, and that summary was fitted on the target too.
    model.scales = torch.full((source.rows.shape[1],), 1 / length if source.words is None else 0.0)
    if source.words is not None:
        model.idf = torch.from_numpy(inverse_frequencies(source.words))
    score = model.tune(source, labels, n_columns, seed)
    model.learn(model.inputs(source), labels)
    kind = "the encoder's output" if source.words is None else "TF-IDF"
    reasons = [
        f"The source's classifier is logistic regression on {kind} and the other features, "
        f"and scores {score:.1%} on held-out source rows."
    ]
    if len(labels) < sum(data.schema.source_sizes):
        reasons.insert(0, f"It fitted on a sample of {len(labels):,} source rows (model.max_rows).")
    if not adapt:
        return Choice(NO_ADAPTATION, [*reasons, "Adaptation is switched off (model.adapt)."])

    target = _sample(data.target, sample_indices(len(data.target), most, seed))
    logits = model.logits(model.inputs(target))
    pull, why = text_shares(torch.from_numpy(np.bincount(labels) / len(labels)), logits)
    if pull is None:
        return Choice(NO_ADAPTATION, [*reasons, why])
    if source.words is not None:
        model.idf = torch.from_numpy(inverse_frequencies(_joined([source, target]).words))
    self_train(model, model.inputs(source), labels, model.inputs(target), logits, pull)
    return Choice(SELF_TRAINING, [*reasons, why])


def _sample(rows: PreparedRows, chosen: np.ndarray) -> Sample:
    return Sample(read_rows(rows, chosen).numpy(), None if rows.words is None else rows.words[chosen])


def _joined(samples: list[Sample]) -> Sample:
    from scipy import sparse

    words = None if samples[0].words is None else sparse.vstack([each.words for each in samples], "csr")
    return Sample(np.concatenate([each.rows for each in samples]), words)
