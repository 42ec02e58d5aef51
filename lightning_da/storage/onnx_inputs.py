"""The part of an ONNX graph that turns a table's raw numbers and categories into the model's features."""

from typing import Any

import numpy as np

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import listed
from lightning_da.inputs.encoding.encoders import Categories, Numbers
from lightning_da.inputs.encoding.encoding import Encoding
from lightning_da.inputs.tables.table import MISSING

_OUTPUTS = ("label", "probabilities", "features")
_ML = "ai.onnx.ml"
_PREFIX = "model/"


def check_exportable(encoding: Encoding) -> None:
    for kind in ("text", "date"):
        if columns := [name for name, reading in encoding.readings.items() if reading.kind == kind]:
            raise InputError(
                f"An ONNX graph cannot encode the {kind} in {listed(columns)}. Deploy the checkpoint with load_model "
                "or the predict command, or train without that, with data.exclude."
            )


def add_inputs(model: Any, encoding: Encoding) -> dict[str, Any]:
    """Replace the graph's input. Returns the metadata that describes the new ones."""
    from onnx import TensorProto, compose, helper

    # So that no name inside the graph can be a column's.
    compose.add_prefix(model, _PREFIX, rename_outputs=False, inplace=True)
    graph, front = model.graph, _Nodes()
    size, features = graph.input[0].type.tensor_type.shape.dim[0].dim_param, graph.input[0].name
    blocks, inputs = [], []
    if encoding.only_numbers:
        columns, metadata = encoding.given, {}
        inputs.append(helper.make_tensor_value_info("rows", TensorProto.FLOAT, [size, len(columns)]))
        for name, encoder in encoding.encoders.items():
            assert isinstance(encoder, Numbers)
            blocks += _numbers(front, front.add("Gather", "rows", np.array(columns.index(name)), axis=1), encoder)
    else:
        columns = list(encoding.encoders)
        metadata = {"inputs": dict(zip(columns, _input_names(columns), strict=True))}
        for column, name in metadata["inputs"].items():
            encoder = encoding.encoders[column]
            kind = TensorProto.FLOAT if isinstance(encoder, Numbers) else TensorProto.STRING
            inputs.append(helper.make_tensor_value_info(name, kind, [size]))
            if isinstance(encoder, Numbers):
                blocks += _numbers(front, name, encoder)
            elif isinstance(encoder, Categories):
                blocks.append(_categories(front, name, encoder))
        model.opset_import.append(helper.make_opsetid(_ML, 2))
    nodes = [*front.nodes, helper.make_node("Concat", blocks, [features], axis=1), *graph.node]
    del graph.input[:], graph.node[:]
    graph.input.extend(inputs)
    graph.node.extend(nodes)
    graph.initializer.extend(front.constants)
    return {"columns": columns} | metadata


def _input_names(columns: list[str]) -> list[str]:
    """Each column's own name, unless the graph needs that."""
    names: list[str] = []
    for name in columns:
        own = name
        while own in (*_OUTPUTS, *names) or own.startswith(_PREFIX) or (own != name and own in columns):
            own = f"_{own}"
        names.append(own)
    return names


class _Nodes:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(each, f"{_PREFIX}input/constant{len(self.constants)}"))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"{_PREFIX}input/{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]


def _numbers(front: _Nodes, name: str, encoder: Numbers) -> list[str]:
    from onnx import TensorProto

    column = front.add("Unsqueeze", front.add("Cast", name, to=TensorProto.DOUBLE), np.array([1]))
    scaled = front.add("Div", front.add("Sub", column, np.array(encoder.centre)), np.array(encoder.scale))
    blocks = [scaled]
    if encoder.flag:
        above = front.add("GreaterOrEqual", column, np.array(encoder.low))
        below = front.add("LessOrEqual", column, np.array(encoder.high))
        blocks.append(front.add("Not", front.add("And", above, below)))
    return [front.add("Cast", block, to=TensorProto.FLOAT) for block in blocks]


def _categories(front: _Nodes, name: str, encoder: Categories) -> str:
    """A graph cannot fold letter case, so it knows the spellings that training met, and the usual cases of each."""
    codes = {spelled: len(encoder.values) for gap in (*MISSING, "NaN") for spelled in _cases(gap)}
    for code, value in enumerate(encoder.values):
        codes |= dict.fromkeys([*_cases(value), *([f"{value}.0"] if value.lstrip("-").isdigit() else [])], code)
    codes |= encoder.spellings
    keys = sorted(codes)
    index = front.add(
        "LabelEncoder",
        name,
        domain=_ML,
        keys_strings=keys,
        values_int64s=[codes[key] for key in keys],
        default_int64=len(encoder.values) + 1,
    )
    return front.add("Gather", encoder.table, index, axis=0)


def _cases(value: str) -> list[str]:
    return [value, value.upper(), value.capitalize(), value.title()]
