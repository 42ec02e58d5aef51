"""Self-training from a summary of the source, for any model that follows a new target without that source."""

from torch import Tensor

from lightning_da.data.training_data import TrainingData
from lightning_da.methods.auto import limits
from lightning_da.methods.auto.adapters.labelled_rows import SelfTraining
from lightning_da.methods.companions.summary import SourceSummary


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
    least = limits.CLEAR_CLUSTERS if schema.n_features < limits.NARROW else limits.CLUSTERS_IN_FEATURES
    if summary.clustering < least or len(rows) < limits.FEWEST_TEXTS:
        why = "the new rows are few" if summary.clustering >= least else "the source has no classes that are clusters"
        return None, [f"Self-training is not used, as {why}."]
    if len({*summary.labels.tolist(), *data.answered_labels.tolist()}) < schema.n_classes:
        return None, ["Self-training is not used, as the source lacks a class that earlier answers added."]
    source, labels = (part.to(rows.device) for part in data.labelled_sample(sum(map(len, data.sources))))
    trained = SelfTraining(source.to(rows) * scale, labels, rows, schema.seed)
    share = limits.CLASSIFIER_VOTE if summary.clustering >= limits.SURE_CLUSTERS else limits.OLD_VOTE
    trained.opinions.append((before, share))
    start = (
        f"Self-training starts from the source's class means and scatter. The old model keeps {share:.0%} of the vote."
    )
    return trained, [start, trained.describe_shares()]
