"""Calling a user's model on rows as the user has them. It is never fitted, copied or changed."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import ColumnIndex
from lightning_da.inputs.contents import Layout
from lightning_da.inputs.tables.matrix import Matrix
from lightning_da.inputs.tables.memory import Frame, as_frame, as_numpy
from lightning_da.inputs.tables.numbers import shown_decimal
from lightning_da.inputs.tables.sparse import SparseRows
from lightning_da.inputs.tables.table import Table, is_text
from lightning_da.methods.base import Method
from lightning_da.methods.chunks import evaluating
from lightning_da.methods.outside.meaning import Returned

_BATCH_VALUES = 2**20
_TEXT = "text"


def check_model(model: Any) -> None:
    """Refuse what cannot predict."""
    if isinstance(model, type) or not (callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")):
        raise InputError(
            "The model must be a fitted estimator or pipeline, a torch module, or a function from rows to "
            f"predictions; got {type(model).__name__ if not isinstance(model, type) else 'a class'}. "
            "The order is assess(model, source, target)."
        )


def is_ours(model: Any) -> bool:
    """Whether it is a model or an estimator of this package, which treats every row as one of its own target."""
    return isinstance(getattr(model, "model_", model), Method)


def task_of(model: Any) -> str:
    """``classification`` or ``regression`` if the model says, and otherwise ``auto``."""
    if isinstance(model, Method):
        return "regression" if model.schema.is_regression else "classification"
    if hasattr(model, "classes_") or hasattr(model, "predict_proba"):
        return "classification"
    from sklearn.base import BaseEstimator, is_regressor

    return "regression" if isinstance(model, BaseEstimator) and is_regressor(model) else "auto"


def named_columns(model: Any) -> list[str]:
    """Those that a scikit-learn model was fitted on, if they had names."""
    return [] if is_ours(model) else list(getattr(model, "feature_names_in_", ()))


def as_given(rows: Any) -> Any:
    """A table or a matrix that was read from a file, as pandas or NumPy would have read it. Other rows stay."""
    rows = rows.values if isinstance(rows, Matrix) else rows.frame if isinstance(rows, Frame) else rows
    if isinstance(rows, SparseRows):
        return rows.matrix
    if not isinstance(rows, Table):
        return rows.lazy().collect() if hasattr(rows, "collect_schema") else as_frame(rows)
    import pandas as pd

    frame = pd.DataFrame({at: column.to_pandas() for at, column in enumerate(rows.columns)})
    if texts := [at for at, column in enumerate(rows.columns) if is_text(column) and rows.separator is not None]:
        decimal = "," if (rows.decimal or shown_decimal(rows)) == "comma" else "."
        cells = io.StringIO(frame[texts].to_csv(index=False, header=False))
        frame[texts] = pd.read_csv(cells, names=texts, decimal=decimal, skip_blank_lines=False, low_memory=False)
    frame = frame.astype({at: "category" for at, name in enumerate(rows.names) if name in rows.declared})
    return frame.set_axis(rows.names, axis=1)


def as_table(rows: Any) -> Any:
    """Rows as the package's readers take them: a Series or a list of texts becomes a table of one column."""
    is_texts = isinstance(rows, list | tuple) and len(rows) > 0 and all(isinstance(each, str) for each in rows)
    if not is_texts and len(getattr(rows, "shape", ())) != 1:
        return rows
    import pandas as pd

    return pd.DataFrame({_TEXT: rows if hasattr(rows, "iloc") else np.asarray(rows)})


def model_features(model: Any, layout: Layout) -> list[str]:
    """The columns that a model needs, in its order. Empty for one that finds its own, as a function does."""
    if is_ours(model) or not (isinstance(model, nn.Module) or hasattr(model, "fit")):
        return []
    if named := named_columns(model):
        return [name for name in named if name.strip() != layout.label]
    with_id = [name for name in layout.order or () if name != layout.label and name not in layout.unused]
    return with_id if getattr(model, "n_features_in_", None) == len(with_id) else layout.features


def model_columns(rows: Any, features: Sequence[str], others: Sequence[str]) -> Any:
    """Of a DataFrame, the ``features``; or without any, all but the ``others``. Names, types and gaps stay."""
    if not hasattr(rows, "columns"):
        return rows
    names = list(rows.columns)
    index = ColumnIndex([str(name).strip() for name in names], "The input", rounds=False)
    if not (kept := [at for name in features for at in index.matches(name.strip())[:1]]):
        kept = sorted(set(range(len(names))) - {at for name in others for at in index.matches(name)})
    return rows.iloc[:, kept] if hasattr(rows, "iloc") else rows[[names[at] for at in kept]]


def call(model: Any, rows: Any, place: object) -> Returned:
    """What ``model`` gives for ``rows``, checked to be finite and one for each row."""
    try:
        returned = _returned(model, rows)
    except InputError:
        raise
    except Exception as error:
        columns = f"the columns {list(rows.columns)[:20]}" if hasattr(rows, "columns") else f"a {type(rows).__name__}"
        raise InputError(
            f"The model fails on {place}, which it was given as {columns}. {type(error).__name__}: {error}"
        ) from error
    count = rows.shape[0] if hasattr(rows, "shape") else len(rows)
    for part in (part for part in (returned.predicted, returned.scores) if part is not None):
        if len(part) != count:
            raise InputError(
                f"The model gives {len(part):,} predictions for the {count:,} rows of {place}. If it takes one "
                'column, as a pipeline for text does, give that column alone, as in source["review"].'
            )
        if len(bad := np.flatnonzero(_are_missing(part).reshape(count, -1).any(1))):
            raise InputError(
                f"{place}, row {bad[0] + 1}: the model's prediction is missing or not finite. "
                "Fill the row's gaps as the model needs, or leave the row out."
            )
    return returned


def _returned(model: Any, rows: Any) -> Returned:
    if isinstance(model, Method):
        found = model.predict(rows)
        return Returned(found[0], getattr(found, "probabilities", None), model.classes or None)
    if isinstance(model, nn.Module):
        return _sorted_out(_forward(model, rows))
    if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
        return _sorted_out(model(_copy(rows)))
    returned = _sorted_out(model.predict(_copy(rows))) if hasattr(model, "predict") else Returned()
    classes = np.asarray(model.classes_).tolist() if hasattr(model, "classes_") else None
    if hasattr(model, "predict_proba"):
        scored = _sorted_out(model.predict_proba(_copy(rows)))
        scores = scored.scores if scored.predicted is None else scored.predicted[:, None]
        return Returned(returned.predicted, scores, classes or scored.classes)
    if classes is not None and hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(_copy(rows)), float)
        scores = scores[:, None] if scores.ndim == 1 else scores
        if max(2, scores.shape[1]) == len(classes):  # and not one for each pair of classes
            returned = returned._replace(scores=scores)
    return returned._replace(classes=classes or returned.classes)


def _copy(rows: Any) -> Any:
    """A model may work in place, as ``StandardScaler(copy=False)`` does."""
    if hasattr(rows, "clone"):
        return rows.clone()
    return rows.copy(order="K") if isinstance(rows, np.ndarray) else rows.copy() if hasattr(rows, "copy") else rows


def _forward(module: nn.Module, rows: Any) -> Tensor:
    """In evaluation mode, on the module's own device and in its own precision, some rows at a time."""
    like = next(
        (each for each in (*module.parameters(), *module.buffers()) if each.is_floating_point()), torch.zeros(0)
    )
    takes_indices = any(isinstance(each, nn.Embedding | nn.EmbeddingBag) for each in module.modules())
    if not isinstance(rows, Tensor):
        cells = np.array(rows.toarray() if hasattr(rows, "toarray") else rows)
        rows = torch.from_numpy(cells.astype(float) if cells.dtype == object else cells)
    dtype = rows.dtype if takes_indices and not rows.is_floating_point() else like.dtype
    parts = []
    with evaluating(module):
        for batch in rows.split(max(1, _BATCH_VALUES // rows[0].numel())):
            found = module(batch.to(like.device, dtype, copy=True))
            found = found[0] if isinstance(found, tuple) else found
            parts.append(getattr(found, "logits", found).cpu())
    return torch.cat(parts)


def _sorted_out(found: Any) -> Returned:
    """One column holds predictions, and several hold scores, whose classes a DataFrame may name."""
    cells = as_numpy(found) if isinstance(found, Tensor) else np.asarray(found)
    if cells.dtype == object and not _are_missing(cells).any():
        cells = np.array(cells.tolist())
    if cells.ndim == 1 or cells.shape[1:] == (1,):
        return Returned(cells.reshape(-1))
    if cells.ndim != 2 or cells.dtype.kind not in "biuf":
        raise InputError(
            f"The model must give one class or value for each row, or a number for each class; got {cells.dtype} of "
            f"shape {cells.shape}. Wrap it in a function that gives only those."
        )
    names = list(getattr(found, "columns", ()))
    return Returned(None, cells.astype(np.float64), names if names and names != list(range(len(names))) else None)


def _are_missing(cells: np.ndarray) -> np.ndarray:
    import pandas as pd

    return ~np.isfinite(cells) if cells.dtype.kind == "f" else pd.isna(cells)
