"""The step that fits the classifier for text and word counts, which stay sparse."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lightning_da.data.prepared import PreparedRows
from lightning_da.data.subsets import read_rows, read_sparse, sample_indices, source_indices
from lightning_da.data.training_data import TrainingData
from lightning_da.inputs.encoding.words import inverse_frequencies
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.methods.auto.calibration import Calibration
from lightning_da.methods.auto.candidate import Candidate
from lightning_da.methods.auto.criteria import BALANCED_ACCURACY, CRITERIA, held_out_score
from lightning_da.methods.auto.labelled import Labelled
from lightning_da.methods.auto.learners.linear import Linear, Sample, damped
from lightning_da.methods.auto.problem import Problem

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


def fit(problem: Problem, current: Candidate) -> Candidate:
    """Fit logistic regression to the source and the answered rows."""
    data, model = problem.data, Linear()
    source, labelled = labelled_sample(problem)
    labels, weights = labelled.labels, labelled.weights
    n_columns = source.rows.shape[1] - (data.pipeline.encoding.text_width if data.pipeline.encoding else 0)
    length = float(np.linalg.norm(source.rows[:, n_columns:], axis=1).mean()) or 1.0
    # Words hold all that their dense summary does, and that summary was fitted on the target too.
    model.scales = torch.full((source.rows.shape[1],), 1 / length if source.words is None else 0.0)
    if source.words is not None:
        model.idf = torch.from_numpy(inverse_frequencies(source.words))
    held_out = model.tune(source, labelled, n_columns, problem.seed, problem.criterion)
    model.learn(model.inputs(source), labels, weights)
    calibration = Calibration().fit(held_out, labels, weights=weights)
    if problem.criterion == BALANCED_ACCURACY:
        calibration.offsets = -labels.bincount(weights).log().float()
    if (size := len(labels) - len(data.answers.rows)) < sum(data.schema.source_sizes):
        current = current.headed_by("It was fitted on a sample of {size:,} source rows (model.max_rows).", size=size)
    kind = "the encoder's output" if source.words is None else "TF-IDF"
    return current.with_stages(predictor=model, calibration=calibration).headed_by(
        "The source's classifier is logistic regression on {inputs}. "
        "Its {criterion} on held-out source rows is {score:.1%}.",
        inputs=f"{kind} and the other features" if n_columns else kind,
        criterion=CRITERIA[problem.criterion],
        score=held_out_score(labelled, held_out, problem.criterion, problem.seed),
    )


def note_answers(problem: Problem, current: Candidate) -> Candidate | None:
    return current.noting("The answered rows join the source's.", "answers") if problem.data.answers else None


def labelled_sample(problem: Problem) -> tuple[Sample, Labelled]:
    """A sample of the sources followed by the answered rows, and the labels, weights and groups of those."""
    data, n_answers = problem.data, len(problem.data.answers.rows)
    chosen = source_indices(data.source_labels, ROWS_FACTOR * problem.max_rows, problem.seed)
    samples = [_sample(*pair) for pair in zip(data.sources, chosen, strict=True)]
    sample = joined([*samples, _sample(data.target, data.answers.rows)] if data.answers else samples)

    def gathered(parts: Sequence[Tensor | np.ndarray], answered: Tensor) -> Tensor:
        return torch.cat([*(torch.as_tensor(part[rows]) for part, rows in zip(parts, chosen, strict=True)), answered])

    labelled = Labelled(sample.sketch(), gathered(data.source_labels, data.answered_labels))
    if data.source_weights is not None:
        labelled = labelled._replace(weights=gathered(data.source_weights, torch.ones(n_answers)))
    if data.source_groups is not None:
        labelled = labelled._replace(groups=gathered(data.source_groups, -1 - torch.arange(n_answers)).numpy())
    return sample, labelled


def unlabelled_sample(problem: Problem) -> Sample:
    """A sample of the target."""
    target = problem.data.target
    return _sample(target, sample_indices(len(target), ROWS_FACTOR * problem.max_rows, problem.seed))


def _sample(rows: PreparedRows, chosen: np.ndarray) -> Sample:
    if not has_text(rows.pipeline):
        return Sample(np.zeros((len(chosen), 0), np.float32), damped(read_sparse(rows, chosen)))
    return Sample(read_rows(rows, chosen).numpy(), None if rows.words is None else rows.words[chosen])


def joined(samples: list[Sample]) -> Sample:
    from scipy import sparse

    words = None if samples[0].words is None else sparse.vstack([each.words for each in samples], "csr")
    return Sample(np.concatenate([each.rows for each in samples]), words)
