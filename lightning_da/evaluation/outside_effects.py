"""What replacing a column does to a model that was fitted elsewhere, and takes the user's own columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor

from lightning_da.data.domain import Domain
from lightning_da.data.outside import Outputs, rows_of
from lightning_da.data.subsets import sample_indices
from lightning_da.inputs.rows import take

_IMITATED_ROWS, _TREES = 1500, 30


def outputs_with_each_replaced(
    sources: Sequence[Domain], target: Domain, names: Sequence[str], size: int
) -> list[np.ndarray] | None:
    """The model's probabilities or values for some target rows, and then with each column taken from a source.

    ``None`` if the model is not at hand, or takes rows whose columns cannot be replaced.
    """
    source = max(sources, key=len)
    if (outside := target.outside) is None or source.outside is None or outside.rows is None or target.windows:
        return None
    own = rows_of(outside.rows, chosen := sample_indices(len(target), size, seed=0))
    donors = rows_of(source.outside.rows, np.random.default_rng(0).choice(len(source), len(chosen)))
    if type(own) is not type(donors) or not (hasattr(own, "columns") or isinstance(own, np.ndarray | Tensor)):
        return None
    positions = {column.name: at for at, column in enumerate(target.typed_columns())}
    changed = (_replaced(own, donors, name, positions[name]) for name in names)
    return [outside.model(rows).vectors(outside.classes) for rows in (own, *changed)]


def _replaced(own: Any, donors: Any, name: str, position: int) -> Any:
    if not hasattr(own, "columns"):
        flat = own.reshape(len(own), -1)
        flat = flat.clone() if isinstance(flat, Tensor) else flat.copy()
        flat[:, position] = donors.reshape(len(own), -1)[:, position]
        return flat.reshape(own.shape)
    found = [each for each in own.columns if str(each).strip() == name and each in donors.columns]
    if not hasattr(own, "iloc"):
        return own.with_columns(donors[found]) if found else own
    changed = own.copy()
    for column in found:
        changed[column] = donors[column].array
    return changed


def imitation(sources: Sequence[Domain], target: Domain) -> Callable[[np.ndarray], np.ndarray]:
    """Trees that give about the model's probabilities or values for encoded rows.

    They learn from both domains, since the target alone cannot show what a column did before it got stuck. Where a
    source has no predictions, its labels stand in.
    """
    rows, vectors = zip(*_imitated([*sources, target]), strict=True)
    trees = ExtraTreesRegressor(_TREES, min_samples_leaf=5, max_features=min(64, rows[0].shape[1]), random_state=0)
    outputs = np.vstack(vectors)
    trees.fit(np.vstack(rows), outputs if outputs.shape[1] > 1 else outputs[:, 0])
    return lambda others: trees.predict(others).reshape(len(others), -1)


def _imitated(domains: Sequence[Domain]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for domain in domains:
        assert domain.outside is not None
        chosen, outputs = sample_indices(len(domain), _IMITATED_ROWS, seed=0), domain.outside.outputs
        vectors = (outputs or Outputs(domain.labels)).part(chosen).vectors(domain.outside.classes)
        yield take(domain.rows, chosen).numpy(), vectors
