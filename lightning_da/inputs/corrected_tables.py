"""From a model's features back to the user's table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.feature_owners import feature_owners
from lightning_da.inputs.pipeline import Pipeline
from lightning_da.inputs.tables.memory import as_frame

if TYPE_CHECKING:
    import pandas as pd


def with_numbers(rows: Any, features: np.ndarray, pipeline: Pipeline) -> "pd.DataFrame":
    """The columns of numbers among unscaled ``features``, in place of their own in ``rows`` if that is a DataFrame."""
    import pandas as pd

    owners = enumerate(feature_owners(pipeline))
    numbers = {owner.column: owner.as_given(features[:, feature]) for feature, owner in owners if owner.number}
    if not isinstance(frame := as_frame(rows), pd.DataFrame):
        return pd.DataFrame(numbers if pipeline.schema.columns else features)
    index, table = ColumnIndex(list(map(str, frame.columns)), "The input"), frame.copy()
    positions = list(map(index.find, numbers)) if pipeline.schema.columns else list(range(len(numbers)))
    if None in positions:  # as for a spectrum on another grid
        return pd.DataFrame(numbers, frame.index)
    for position, values in zip(positions, numbers.values(), strict=True):
        table.isetitem(position, values)
    return table
