"""A model as one ONNX file, from raw rows to class names."""

import copy
import importlib.util
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_da import __version__
from lightning_da.core.atomic import write_atomically
from lightning_da.core.errors import InputError
from lightning_da.core.outcome import UNKNOWN_CLASS, UNKNOWN_SCORE, UNKNOWN_THRESHOLD
from lightning_da.methods.base import Method
from lightning_da.storage.loading import load_method
from lightning_da.storage.onnx_inputs import add_inputs, check_exportable

_OPSET = 18


class _Deployed(nn.Module):
    def __init__(self, model: Method, domain: str) -> None:
        super().__init__()
        self.model, self.domain = model, domain

    def named(self, rows: Tensor) -> dict[str, Tensor]:
        model, inference = self.model, self.model._infer_raw(rows, self.domain)
        activated, columns = model.heads.split(model._scores(inference), model.outcome)
        return model.outcome.exported(activated, columns) | {"features": inference.features} | columns

    def forward(self, rows: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.float() for output in self.named(rows).values())


def export_onnx(model: Method | str | Path, path: str | Path, domain: str = "target") -> Path:
    """Write ``model`` with its pipeline's encoding, filling and scaling. A frozen backbone is not included.

    The graph takes ``rows``, any number of float32 rows, and gives ``label``, ``probabilities`` and ``features``.
    Each head adds its columns, as ``unknown_score``. For values, ``prediction``, ``lower`` and ``upper`` come first.
    Its metadata holds ``columns`` and ``classes`` as JSON lists: the order of the input and of the probabilities.
    For a table with categories it takes a vector for each column instead, under the names in ``inputs``. If all
    the categories are numbers, it takes either form.

    Args:
        model: A fitted model, which is left as it is, or its checkpoint.
        path: The file to write.
        domain: Whose statistics to use: ``target``, ``source``, or a source's name.

    Examples:
        >>> import onnxruntime
        >>> from lightning_da import NearestNeighbourModule, PairedDataModule, export_onnx
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = NearestNeighbourModule().fit(PairedDataModule(X[::2], y[::2], X[1::2]))
        >>> session = onnxruntime.InferenceSession(export_onnx(model, "model.onnx"))
        >>> session.run(["label"], {"rows": X[[1, 145]].astype("float32")})[0].tolist()
        [0, 2]
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
        raise InputError("Export needs the onnx extra. In your clone: pip install '.[onnx]'")
    import onnx

    model = copy.deepcopy(model) if isinstance(model, Method) else load_method(model)
    model.check_storable()
    if model.needs_raw_rows:
        raise InputError("This model only corrects the predictions of your own, so it cannot be exported to ONNX.")
    if model.pipeline.series is not None:
        raise InputError(
            "A model with backbone=series cannot be exported to ONNX, as its features follow each window's length. "
            "Deploy its checkpoint with load_model, or train with backbone=cnn1d."
        )
    model.schema.domain_index(domain)
    if (encoding := model.pipeline.encoding) is not None:
        check_exportable(encoding)
    graph = _trace(_Deployed(model.cpu().float(), domain).eval(), model.schema.row_shape)
    if model.classes:
        _add_labels(graph, [*map(str, model.classes), UNKNOWN_CLASS] if model.unknown else model.classes, model.unknown)
    metadata = {
        "columns": model.schema.columns,
        "classes": model.schema.outcome.names,
        "domain": domain,
        "lightning_da": __version__,
    }
    if encoding is not None:
        metadata |= add_inputs(graph, encoding)
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.checker.check_model(graph)
    path = Path(path).expanduser()
    write_atomically(path, graph.SerializeToString())
    return path


def _trace(module: _Deployed, row_shape: list[int]) -> Any:
    example = torch.zeros(2, *row_shape)
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it reports on operators that are not used here
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            program = torch.onnx.export(
                module,
                (example,),
                input_names=["rows"],
                output_names=list(module.named(example)),
                dynamic_shapes=({0: torch.export.Dim("n_rows")},),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(
            f"This {type(module.model).__name__} cannot be exported ({reason}). Deploy its checkpoint with load_model."
        ) from error
    finally:
        logger.setLevel(level)
    graph = program.model_proto  # type: ignore[union-attr]
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the exporting machine's paths
    return graph


def _add_labels(graph: Any, classes: list[Any], rejects: bool) -> None:
    """PyTorch has no tensors of text, so the step from probabilities to class names is added afterwards."""
    from onnx import helper, numpy_helper

    is_text = any(isinstance(name, str) for name in classes)
    names = numpy_helper.from_array(
        np.array([*map(str, classes)], object) if is_text else np.array(classes), "class_names"
    )
    graph.graph.initializer.append(names)
    nodes = [helper.make_node("ArgMax", ["probabilities"], ["class_index"], axis=1, keepdims=0)]
    if rejects:
        nodes += [
            helper.make_node("Constant", [], ["rejection_threshold"], value_float=UNKNOWN_THRESHOLD),
            helper.make_node("Constant", [], ["rejection_index"], value_int=len(classes) - 1),
            helper.make_node("Greater", [UNKNOWN_SCORE, "rejection_threshold"], ["is_rejected"]),
            helper.make_node("Where", ["is_rejected", "rejection_index", "class_index"], ["label_index"]),
        ]
    graph.graph.node.extend([*nodes, helper.make_node("Gather", ["class_names", nodes[-1].output[0]], ["label"])])
    rows = graph.graph.input[0].type.tensor_type.shape.dim[0].dim_param
    graph.graph.output.insert(0, helper.make_tensor_value_info("label", names.data_type, [rows]))
