"""Self-training from a summary of the source, for the networks and DSF when they adapt without that source."""

from collections.abc import Callable

import torch
from torch import Tensor

from lightning_da.core.folds import fold_numbers
from lightning_da.data.training_data import TrainingData
from lightning_da.methods.self_training.clusters import CLEAR_CLUSTERS, CLUSTERS_IN_FEATURES, NARROW
from lightning_da.methods.self_training.labelled_rows import CLASSIFIER_VOTE, SelfTraining
from lightning_da.methods.source_summary import SourceSummary

FEWEST_ROWS = 50
SURE_CLUSTERS, OLD_VOTE = 0.6, 0.6
"""Unless the clusters are this clear, the old model gets this share of the vote, and wins wherever it is sure."""
UNDERSTATEMENT = 2.0
"""Under a shift, a classifier loses about this many times as much accuracy as confidence."""
_SLACK = 0.05
"""A network is overconfident, so its drop in confidence may hide a loss of this size."""


def self_training(
    summary: SourceSummary, data: TrainingData, rows: Tensor, before: Tensor, on_source: Callable[[Tensor], Tensor]
) -> tuple[SelfTraining | None, list[str]]:
    """The committee for the target's ``rows``, if it is to be used, and why.

    Args:
        data: Its source rows are stand-ins.
        before: The old model's probabilities for ``rows``.
        on_source: Gives them for source rows.
    """
    schema = data.schema
    least = CLEAR_CLUSTERS if schema.n_features < NARROW else CLUSTERS_IN_FEATURES
    if summary.clustering < least or len(rows) < FEWEST_ROWS:
        why = "the new rows are few" if summary.clustering >= least else "the source has no classes that are clusters"
        return None, [f"Self-training is not used, as {why}."]
    if len({*summary.labels.tolist(), *data.answered_labels.tolist()}) < schema.n_classes:
        return None, ["Self-training is not used, as the source lacks a class that earlier answers added."]
    source, labels = (part.to(rows.device) for part in data.labelled_sample(sum(map(len, data.sources))))
    trained, own = SelfTraining(source.to(rows), labels, rows, schema.seed), on_source(source.to(rows))
    is_first = torch.from_numpy(fold_numbers(len(labels), 2, schema.seed, labels.cpu().numpy()) == 0).to(rows.device)
    votes = trained.held_out_votes(source.to(rows), labels, [(is_first, ~is_first), (~is_first, is_first)])
    cost = (own.argmax(1) == labels).float().mean() - (votes.argmax(1) == labels).float().mean()
    if cost > _SLACK + UNDERSTATEMENT * (own.amax(1).mean() - before.amax(1).mean()).clamp(min=0):
        return None, [f"Self-training is not used, as it would cost {100 * cost:.0f} points on rows like the source's."]
    share = CLASSIFIER_VOTE if summary.clustering >= SURE_CLUSTERS else OLD_VOTE
    trained.opinions.append((before, share))
    start = f"Self-training starts from a summary of the source. The old model keeps {share:.0%} of the vote."
    return trained, [start, trained.describe_shares()]
