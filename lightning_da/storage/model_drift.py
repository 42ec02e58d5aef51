"""From what a fitted model remembers, to what weighs the columns that have moved."""

from functools import partial

import numpy as np
import torch

from lightning_da.core.expectation import AnyPredictions
from lightning_da.inputs.drift_effects import DriftEffects
from lightning_da.inputs.model_inputs import ModelInputs
from lightning_da.methods.base import Method
from lightning_da.methods.pseudo_labels import class_sums
from lightning_da.methods.source_summary import SourceSummary

_RANGES = 10
_BY_CHANCE = 0.001


def drift_effects(model: Method) -> DriftEffects | None:
    """``None`` if it has no records."""
    if (records := model.records) is None:
        return None
    predict = partial(predicted, model) if model.can_predict_anew else None
    return DriftEffects(records.target, model.pipeline, predict, _tell_of_the_label(records.source))


def predicted(model: Method, rows: ModelInputs) -> AnyPredictions:
    return model.predict(rows.features if model.needs_raw_rows and rows.table is None else rows.given)


def _tell_of_the_label(source: SourceSummary) -> np.ndarray:
    """Whether each feature's mean differs among the source's classes or tenths of values, by a chi-square test."""
    order = source.labels.argsort(stable=True)
    sizes, means, groups = source.sizes[order].double(), source.means[order].double(), source.labels[order]
    if groups.is_floating_point():
        groups = (_RANGES * (sizes.cumsum(0) - sizes / 2) / sizes.sum()).long()
    distinct, groups = groups.unique(return_inverse=True)
    centred = means - sizes @ means / sizes.sum()
    sums, totals = class_sums(sizes[:, None] * centred, groups, len(distinct)), groups.bincount(sizes)
    spreads = torch.ones_like(sizes) if source.spreads is None else source.spreads[order].double()
    within = (source.factors.square().sum(0) + source.rest.square())[: means.shape[1]]  # less the label's column
    variances = (sizes @ centred.square() + (sizes - 1) @ spreads.square() * within) / sizes.sum()
    statistics = (sums.square() / totals[:, None]).sum(0) / variances.clamp(min=1e-30)
    p_values = torch.special.gammaincc(statistics.new_tensor((len(distinct) - 1) / 2), statistics / 2)
    return (p_values < _BY_CHANCE).numpy()
