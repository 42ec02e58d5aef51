"""Self-training from a summary of the source, for any model that follows a new target without that source."""

from torch import Tensor

from lightning_da.data.training_data import TrainingData
from lightning_da.methods.self_training.clusters import CLEAR_CLUSTERS, CLUSTERS_IN_FEATURES, NARROW
from lightning_da.methods.self_training.labelled_rows import CLASSIFIER_VOTE, SelfTraining
from lightning_da.methods.source_summary import SourceSummary

FEWEST_ROWS = 50
_SURE_CLUSTERS, _OLD_VOTE = 0.6, 0.6
"""Nothing can be cross-validated. So unless the clusters are sure, only rows that the old model doubts may change."""


def self_training(
    summary: SourceSummary, data: TrainingData, rows: Tensor, before: Tensor, scale: Tensor | float = 1.0
) -> tuple[SelfTraining | None, list[str]]:
    """The committee for the target's ``rows``, if it is to be used, and why.

    Args:
        data: Its source rows are stand-ins.
        before: The old model's probabilities for ``rows``.
        scale: What ``rows`` were multiplied by after the pipeline.
    """
    schema = data.schema
    least = CLEAR_CLUSTERS if schema.n_features < NARROW else CLUSTERS_IN_FEATURES
    if summary.clustering < least or len(rows) < FEWEST_ROWS:
        why = "the new rows are few" if summary.clustering >= least else "the source has no classes that are clusters"
        return None, [f"Self-training is not used, as {why}."]
    if len({*summary.labels.tolist(), *data.answered_labels.tolist()}) < schema.n_classes:
        return None, ["Self-training is not used, as the source lacks a class that earlier answers added."]
    source, labels = (part.to(rows.device) for part in data.labelled_sample(sum(map(len, data.sources))))
    trained = SelfTraining(source.to(rows) * scale, labels, rows, schema.seed)
    share = CLASSIFIER_VOTE if summary.clustering >= _SURE_CLUSTERS else _OLD_VOTE
    trained.opinions.append((before, share))
    start = (
        f"Self-training starts from the source's class means and scatter. The old model keeps {share:.0%} of the vote."
    )
    return trained, [start, trained.describe_shares()]
