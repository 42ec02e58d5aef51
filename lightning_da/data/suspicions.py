"""Warnings about data that can be fitted, but whose scores would mislead."""

from collections.abc import Sequence

import numpy as np

from lightning_da.core.errors import InputError, cell
from lightning_da.core.values import are_values
from lightning_da.data.domain import Domain
from lightning_da.inputs.column_steps import Selection
from lightning_da.inputs.encoding.encoders import Categories
from lightning_da.inputs.encoding.encoding import Encoding
from lightning_da.inputs.rows import is_matrix, is_wild
from lightning_da.inputs.wild import fit_limits, is_sentinel

_MANY_CLASSES, _FEW_ROWS = 20, 3
_SAMPLE_ROWS, _CHUNK_VALUES = 200, 2**20
_LEAST_SHARED = 0.2


def too_many_classes(sources: Sequence[Domain]) -> list[str]:
    """A warning if the classes look like ids or like a quantity."""
    labels = np.concatenate([domain.labels.ravel() for domain in sources])
    if are_values(labels):
        return []
    sizes, are_numbers = np.unique(labels, return_counts=True)[1], labels.dtype.kind in "iu"
    hint = " If they are a quantity, set data.task=regression." if are_numbers else ""
    if len(labels) >= _MANY_CLASSES and 2 * (alone := int((sizes == 1).sum())) > len(labels):
        return [
            f"The label looks like an id: {alone:,} of the {len(labels):,} source rows are alone in their class, "
            f"so no score on held-out rows means anything. Name the column of classes with data.label.{hint}"
        ]
    if are_numbers and len(sizes) >= _MANY_CLASSES and sizes.min() < _FEW_ROWS:
        return [f"The labels are {len(sizes):,} different whole numbers, and each is taken as a class.{hint}"]
    return []


def telltale_channels(sources: Sequence[Domain]) -> list[str]:
    """A warning for each channel of these series that only holds a code for the class."""
    source = max(sources, key=len)
    if source.windows is None or are_values(source.labels):
        return []
    rows = np.unique(np.linspace(0, len(source) - 1, _SAMPLE_ROWS).astype(int))
    windows, labels = source.windows.with_steps(min(source.windows.steps, _SAMPLE_ROWS)).read(rows), source.labels[rows]
    return [
        f'The channel "{name}" alone gives away the source\'s label. If so, leave it out with data.exclude.'
        for name, values in zip(source.windows.channel_names, windows.swapaxes(0, 1), strict=True)
        if (np.nanmin(values, 1) == np.nanmax(values, 1)).all()
        and 1 < len(set(values[:, 0])) == len(set(labels)) == len(set(zip(labels, values[:, 0], strict=True)))
    ]


def wild_labels(sources: Sequence[Domain], selection: Selection | None) -> list[str]:
    """For a regression: refuse a sentinel such as -9999 among the labels, and warn of any other far-off one."""
    if not all(are_values(source.labels) for source in sources):
        return []
    column, found = (selection and selection.layout.label) or "label", []
    labels = [source.labels[:, None] for source in sources]
    for source, values, limits in zip(sources, labels, fit_limits(labels, len(sources), None), strict=True):
        wild = np.flatnonzero(is_wild(values, limits))
        sentinels = wild[is_sentinel(source.labels[wild])]
        if len(rows := sentinels if len(sentinels) else wild) == 0:
            continue
        numbers = getattr(source.table, "row_numbers", None)
        place = cell(source.table.place, rows[0] + 1 if numbers is None else numbers[rows[0]], column)
        more = f", as {'is' if len(rows) == 2 else 'are'} {len(rows) - 1:,} more" if len(rows) > 1 else ""
        fault = f"{place}: the label {source.labels[rows[0]]:.10g} is far from the others{more}"
        if len(sentinels):
            raise InputError(
                f"{fault}, and looks like a mark for a missing one. Fill such labels in or delete their rows; "
                "if they are right, set data.wild=keep."
            )
        found.append(f"{fault}. It is used as it stands, so correct it if it is a slip.")
    return found


def rows_of_the_source(domains: Sequence[Domain], n_sources: int, encoding: Encoding | None) -> list[str]:
    """A warning for each target that will be scored on rows which the model was trained on."""
    sources, found = domains[:n_sources], []
    for target in (each for each in domains[n_sources:] if each.labels is not None):
        if target.paths is not None:
            share = np.mean(
                np.isin(target.paths, [path for each in sources if each.paths is not None for path in each.paths])
            )
        elif all(is_matrix(each.rows) for each in (*sources, target)):
            # Rows of a few possible values recur by chance, and then they do so within the source too.
            features = _comparable(target.rows.shape[1], encoding)
            share = np.mean(_occurrences(target.rows, sources, features) > 0)
            if share >= _LEAST_SHARED and share <= 0.1 + 2 * np.mean(
                _occurrences(sources[0].rows, sources, features) > 1
            ):
                continue
        else:
            continue
        if share >= _LEAST_SHARED:
            found.append(
                f"About {share:.0%} of the rows of {target.name} are in the source too, so its score is one on "
                "training rows, and too high. Take them out of the source."
            )
    return found


def _comparable(width: int, encoding: Encoding | None) -> np.ndarray:
    """The features that a row has in whichever domain. A source's class shares depend on its fold."""
    kept = np.ones(width, bool)
    for name, span in encoding.spans().items() if encoding else ():
        if isinstance(encoder := encoding.encoders[name], Categories):  # type: ignore[union-attr]
            kept[span.start + len(encoder.levels) : span.stop] = False
    return np.flatnonzero(kept)


def _occurrences(rows: np.ndarray, sources: Sequence[Domain], features: np.ndarray) -> np.ndarray:
    """How often the sources hold each of a sample of ``rows``."""

    def cells(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.asarray(values, np.float32)) + 0

    size = max(1, _CHUNK_VALUES // rows.shape[1])
    sample = cells(rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_ROWS, max(size, 20))).astype(int)])[
        :, features
    ]
    finest = int((np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(0).argmax())
    counts = dict.fromkeys(map(np.ndarray.tobytes, sample), 0)
    for source in sources:
        likely = np.flatnonzero(np.isin(cells(source.rows[:, features[finest]]), sample[:, finest]))
        for start in range(0, len(likely), size):
            for key in map(np.ndarray.tobytes, cells(source.rows[likely[start : start + size]])[:, features]):
                if key in counts:
                    counts[key] += 1
    return np.array([counts[row.tobytes()] for row in sample])
