"""From a checkpoint and a file of new rows to predictions."""

import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from lightning_da.core.errors import InputError, check_choice, check_flag
from lightning_da.inputs.encoding.date_cells import DATE_ORDERS
from lightning_da.inputs.encoding.encoding import Encoded
from lightning_da.inputs.readers.formats import check_exists
from lightning_da.methods.base import Method
from lightning_da.storage.loading import load_method
from lightning_da.storage.prediction_files import FEATURE_FORMATS, write_features, write_predictions

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger("lightning_da.prediction")

_QUIET_SECONDS = 5


def predict_file(
    checkpoint: str | Path | Method,
    input: str | Path,
    output: str | Path | None = None,
    *,
    probabilities: bool = False,
    features: str | Path | None = None,
    domain: str = "target",
    device: str | torch.device = "cpu",
    id: str | None = None,
    variable: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    samples_in: str | None = None,
    date_order: str | None = None,
    image_root: str | Path | None = None,
) -> "pd.DataFrame":
    """Classify a table, array or images, read as the model's training files were.

    Args:
        checkpoint: A model.ckpt, a run's folder that holds just one, or a model, which stays on its own device.
        input: The new rows. Labels in it are ignored.
        output: A CSV file for the result.
        probabilities: Add a column ``probability_<class>`` for each class.
        features: A .csv, .npy or .npz file for the adapted features.
        domain: Whose statistics to use: ``target``, ``source``, or a source's name.
        device: Where to run the model and its backbone.
        id: This and the remaining options are those of :class:`Files`. By default they are as in training.

    Returns:
        The columns ``id``, ``prediction`` and ``confidence``, in the input's order. What the reader skipped or
        filled in is logged as a warning, and listed in ``attrs["notes"]``.
    """
    import pandas as pd

    check_flag("probabilities", probabilities)
    check_choice("date_order", date_order or DATE_ORDERS[0], DATE_ORDERS)
    path = Path(input).expanduser()
    check_exists(path)
    if isinstance(checkpoint, Method):
        model, taken = checkpoint, [path]
    else:
        taken = [path, find_checkpoint(checkpoint)]
        model = load_method(taken[1], _device(device))
    output_path = destination("output", output, (".csv",), taken)
    features_path = destination("features", features, FEATURE_FORMATS, [*taken, *filter(None, [output_path])])

    options: dict[str, Any] = {"id": id, "variable": variable, "header": header, "sheet": sheet, "encoding": encoding}
    options |= {"decimal": decimal, "samples_in": samples_in, "date_order": date_order, "image_root": image_root}
    given = {name: value for name, value in options.items() if value is not None}
    rows, ids, notes = model.pipeline.read(path, model.schema.domain_index(domain), model.device, **given)
    for note in notes:
        logger.warning(note)

    columns = _predicted_columns(model, rows, len(ids), domain, probabilities)
    if features_path is not None:
        write_features(features_path, ids, model.transform(rows, domain))
    if output_path is not None:
        write_predictions(output_path, ids, columns)
    frame = pd.DataFrame({"id": ids} | columns)
    frame.attrs["notes"] = notes
    return frame


def _predicted_columns(
    model: Method, rows: Encoded, total: int, domain: str, probabilities: bool
) -> dict[str, np.ndarray]:
    parts, done, spoke = [], 0, time.monotonic()
    for predictions in model.predict_in_chunks(rows, domain):
        parts.append(model.schema.outcome.columns(predictions, probabilities))
        done += len(predictions.labels)
        if time.monotonic() - spoke >= _QUIET_SECONDS and done < total:
            print(f"Predicted {done:,} of {total:,} rows", file=sys.stderr)
            spoke = time.monotonic()
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def find_checkpoint(given: str | Path) -> Path:
    """``given``, or the one model in that run's or task's folder."""
    path = Path(given).expanduser()
    found = sorted([*path.glob("model.ckpt"), *path.glob("*/model.ckpt")]) if path.is_dir() else []
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} models. Give the path of one, such as {found[0]}.")
    return found[0] if found else path


def destination(option: str, given: str | Path | None, suffixes: tuple[str, ...], taken: list[Path]) -> Path | None:
    """A path to write to that would replace none of ``taken``."""
    if given is None:
        return None
    path = Path(str(given)).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{option} must name a {' or '.join(suffixes)} file; got {given}.")
    if any(path.resolve() == other.resolve() for other in taken):
        raise InputError(f"{option}={given} would replace a file that this command uses. Choose another name.")
    return path


def _device(name: str | torch.device) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # a build without CUDA asserts
        raise InputError(f"device={name} cannot be used ({str(error).splitlines()[0]}). Try device=cpu.") from None
