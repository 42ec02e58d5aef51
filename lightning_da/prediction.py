"""From a checkpoint and a file of new rows to predictions."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from lightning_da.data.domain import Domain
from lightning_da.data.files import as_domain
from lightning_da.data.images import is_image_input, read_images
from lightning_da.data.imputation import impute, imputed_like
from lightning_da.data.prediction_files import FEATURE_FORMATS, write_features, write_predictions
from lightning_da.data.readers.contents import Layout, Request
from lightning_da.data.readers.formats import check_exists, read_file
from lightning_da.data.schema import TARGET
from lightning_da.errors import InputError, check_flag
from lightning_da.models.base import AdaptationModule
from lightning_da.models.loading import load_model

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)


def predict_file(
    checkpoint: str | Path | AdaptationModule,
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
    path = Path(input).expanduser()
    check_exists(path)
    if isinstance(checkpoint, AdaptationModule):
        model, taken = checkpoint, [path]
    else:
        taken = [path, find_checkpoint(checkpoint)]
        model = load_model(taken[1], _device(device))
    output_path = destination("output", output, (".csv",), taken)
    features_path = destination("features", features, FEATURE_FORMATS, [*taken, *filter(None, [output_path])])

    options = {"id": id, "variable": variable, "header": header, "sheet": sheet, "encoding": encoding}
    options |= {"decimal": decimal, "samples_in": samples_in}
    rows, notes = _read(model, path, domain, {name: value for name, value in options.items() if value is not None})
    for note in notes:
        logger.warning(note)

    result = model.predict(rows, domain)
    by_class = dict(zip(model.classes, result.probabilities.T, strict=True)) if probabilities else {}
    if features_path is not None:
        write_features(features_path, rows.ids, model.transform(rows, domain))
    if output_path is not None:
        write_predictions(output_path, rows.ids, result.labels, result.confidence, by_class)
    columns = {"id": rows.ids, "prediction": result.labels, "confidence": result.confidence}
    frame = pd.DataFrame(columns | {f"probability_{name}": values for name, values in by_class.items()})
    frame.attrs["notes"] = notes
    return frame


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


def _read(model: AdaptationModule, path: Path, domain: str, options: dict[str, Any]) -> tuple[Domain, list[str]]:
    schema, like = model.schema, imputed_like(model.schema, domain)
    if is_image_input(path):
        if "backbone" not in schema.origin:
            raise InputError(f"{path} holds images, but this model was trained on features. Give it a file of those.")
        backbone = schema.origin["backbone"] | {"device": str(model.device)}
        return read_images(path, backbone, str(path), need_labels=False), []
    if len(schema.row_shape) != 1:
        raise InputError(f"This model takes images, and {path} holds none. Give an image, or a folder or list of them.")

    kept = schema.origin.get("files", {})
    request = Request(
        **kept.get("options", {}) | {"id": None} | options,
        like=Layout(**kept["layout"]) if kept else Layout(schema.n_features, schema.columns),
        allow_missing=like is not None,
        labels="ignored",
        side="target" if schema.domain_index(domain) == TARGET else "source",
        predicting=True,
    )
    contents = read_file(path, request)
    rows = as_domain(path.name, contents)
    return rows, contents.notes + ([] if like is None else impute(rows, schema.origin, like))
