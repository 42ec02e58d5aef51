"""The part of an ONNX graph that turns a table's raw numbers and categories into the model's features."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from lightning_da.core.errors import InputError
from lightning_da.inputs.columns import listed
from lightning_da.inputs.encoding.encoders import Categories, Numbers
from lightning_da.inputs.encoding.encoding import Encoding
from lightning_da.inputs.tables.table import MISSING

_OUTPUTS = ("label", "probabilities", "features")
_ROWS = "rows"
_ML = "ai.onnx.ml"
_PREFIX = "model/"
_DECIMAL = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")


def check_exportable(encoding: Encoding) -> None:
    for kind in ("text", "date"):
        if columns := [name for name, reading in encoding.readings.items() if reading.kind == kind]:
            raise InputError(
                f"An ONNX graph cannot encode the {kind} in {listed(columns)}. Deploy the checkpoint with load_model "
                "or the predict command, or train without that, with data.exclude."
            )


def add_inputs(model: Any, encoding: Encoding) -> dict[str, Any]:
    """Replace the graph's input. Returns the metadata that describes the new ones.

    Numbers come as the matrix ``rows``, and a table with categories as a vector for each column. If its categories are
    numbers too, as a sensor's id may be, the graph takes either form.
    """
    from onnx import TensorProto, compose, helper

    # So that no name inside the graph can be a column's.
    compose.add_prefix(model, _PREFIX, rename_outputs=False, inplace=True)
    graph, front = model.graph, _Nodes(f"{_PREFIX}input/")
    size, features = graph.input[0].type.tensor_type.shape.dim[0].dim_param, graph.input[0].name
    takes_rows = all(isinstance(each, Numbers) or _numeric_codes(each) for each in encoding.encoders.values())
    metadata: dict[str, Any] = {"columns": encoding.given if takes_rows else list(encoding.encoders)}
    types = {_ROWS: helper.make_tensor_type_proto(TensorProto.FLOAT, [size, len(encoding.given)])} if takes_rows else {}
    if encoding.only_numbers:
        encoded = _from_rows(front, _ROWS, encoding)
    else:
        taken = [*_OUTPUTS, *types, *(output.name for output in graph.output)]
        names = metadata["inputs"] = _input_names(list(encoding.encoders), taken)
        for column, encoder in encoding.encoders.items():
            kind = TensorProto.FLOAT if isinstance(encoder, Numbers) else TensorProto.STRING
            types[names[column]] = helper.make_tensor_type_proto(kind, [size])
        if takes_rows:
            types = {name: helper.make_optional_type_proto(kind) for name, kind in types.items()}
        encoded = (_from_either if takes_rows else _from_columns)(front, names, encoding)
        model.opset_import.append(helper.make_opsetid(_ML, 2))
    nodes = [*front.nodes, helper.make_node("Identity", [encoded], [features]), *graph.node]
    del graph.input[:], graph.node[:]
    graph.input.extend(helper.make_value_info(name, kind) for name, kind in types.items())
    graph.node.extend(nodes)
    graph.initializer.extend(front.constants)
    return metadata


def _input_names(columns: list[str], taken: list[str]) -> dict[str, str]:
    """Each column's own name, unless the graph needs that."""
    names: dict[str, str] = {}
    for name in columns:
        own = name
        while own in (*taken, *names.values()) or own.startswith(_PREFIX) or (own != name and own in columns):
            own = f"_{own}"
        names[name] = own
    return names


class _Nodes:
    """Part of a graph, in the making. Every name that it makes up starts with ``prefix``."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def as_branch(self, output: str) -> Any:
        from onnx import TensorProto, helper

        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None])]
        return helper.make_graph(self.nodes, self.prefix, [], outputs, self.constants)

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for each in inputs:
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(each, f"{self.prefix}constant{len(self.constants)}"))
            names.append(each if isinstance(each, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"{self.prefix}{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]


def _from_rows(front: _Nodes, rows: str, encoding: Encoding) -> str:
    blocks = []
    for column, encoder in encoding.encoders.items():
        cells = front.add("Gather", rows, np.array(encoding.given.index(column)), axis=1)
        if isinstance(encoder, Numbers):
            blocks += _numbers(front, cells, encoder)
        elif isinstance(encoder, Categories):
            blocks.append(_numeric_categories(front, cells, encoder))
    return front.add("Concat", *blocks, axis=1)


def _from_columns(front: _Nodes, names: dict[str, str], encoding: Encoding) -> str:
    blocks = []
    for column, encoder in encoding.encoders.items():
        if isinstance(encoder, Numbers):
            blocks += _numbers(front, names[column], encoder)
        elif isinstance(encoder, Categories):
            blocks.append(_categories(front, names[column], encoder))
    return front.add("Concat", *blocks, axis=1)


def _from_either(front: _Nodes, names: dict[str, str], encoding: Encoding) -> str:
    """From ``rows`` if that optional input is given, and else from the columns."""
    matrix, vectors = _Nodes(f"{front.prefix}rows/"), _Nodes(f"{front.prefix}columns/")
    given = {column: vectors.add("OptionalGetElement", name) for column, name in names.items()}
    return front.add(
        "If",
        front.add("OptionalHasElement", _ROWS),
        then_branch=matrix.as_branch(_from_rows(matrix, matrix.add("OptionalGetElement", _ROWS), encoding)),
        else_branch=vectors.as_branch(_from_columns(vectors, given, encoding)),
    )


def _numeric_codes(encoder: object) -> dict[float, int]:
    """A category's codes by number. Empty unless all its values are numbers that float32 tells apart."""
    if not isinstance(encoder, Categories) or not all(map(_DECIMAL.fullmatch, encoder.values)):
        return {}
    codes = {float(np.float32(value)): code for code, value in enumerate(encoder.values)}
    return codes if len(codes) == len(encoder.values) else {}


def _numeric_categories(front: _Nodes, name: str, encoder: Categories) -> str:
    codes, gap = _numeric_codes(encoder), len(encoder.values)
    index = front.add(
        "LabelEncoder",
        name,
        domain=_ML,
        keys_floats=list(codes),
        values_int64s=list(codes.values()),
        default_int64=gap + 1,
    )
    return front.add(
        "Gather", encoder.table, front.add("Where", front.add("IsNaN", name), np.array(gap), index), axis=0
    )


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
    usual = [spelled for value in (*encoder.values, *encoder.spellings) for spelled in _cases(value)]
    usual += [f"{value}.0" for value in encoder.values if value.lstrip("-").isdigit()]
    codes = dict(zip(usual, encoder.codes(pa.array(usual, pa.string())).tolist(), strict=True))
    codes |= {spelled: len(encoder.values) for gap in (*MISSING, "NaN") for spelled in _cases(gap)}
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
    return [value, value.lower(), value.upper(), value.capitalize(), value.title()]
