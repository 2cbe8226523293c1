"""Read a model's columns from its inputs, and their categories from the encoders behind them."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper

from coverset.blackbox.onnx.graph import PASSING, PICKING, Graph, attribute
from coverset.blackbox.onnx.signature import Input
from coverset.errors import IncompatibleModel, quote
from coverset.settings import Limits
from coverset.tables.schema import Column, Schema

_ENCODERS = {"OneHotEncoder": "cats_", "LabelEncoder": "keys_", "CategoryMapper": "cats_strings"}
_IMPUTING = ("Imputer", "IsNaN")
# How exporters spell the missing value of a column of strings.
_BLANKS = ("", "nan", "None")
_NAMES_KEY = "feature_names"


def read_inputs(model: ModelProto, limits: Limits) -> tuple[list[Input], bool]:
    """The inputs, and whether they take more than one row at a time."""
    weights = {tensor.name for tensor in model.graph.initializer}
    declared = [each for each in model.graph.input if each.name not in weights]
    if not declared:
        raise IncompatibleModel("The model has no inputs.")
    inputs = [_input(each) for each in declared]
    limits.enforce("max_columns", sum(each.width for each in inputs), "columns")
    return inputs, all(each.type.tensor_type.shape.dim[0].dim_value < 1 for each in declared)


def _input(declared: ValueInfoProto) -> Input:
    name, tensor = quote(declared.name), declared.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    if dtype is None or dtype.kind not in "fiubO" or dtype.isbuiltin != 1:
        raise IncompatibleModel(f"The input {name} is not a tensor of plain numbers or strings.")
    sizes = [dimension.dim_value for dimension in tensor.shape.dim]
    if not sizes or sizes[0] > 1 or any(size < 1 for size in sizes[1:]):
        shape = " × ".join(str(size) if size > 0 else "any" for size in sizes) or "none"
        raise IncompatibleModel(
            f"The input {name} has the shape {shape}. Export the model with the rows first, "
            "either any number of them or 1, and with a fixed size in every other dimension."
        )
    return Input(declared.name, dtype.name, tuple(sizes[1:]))


def read_columns(model: ModelProto, inputs: list[Input]) -> tuple[Schema, list[Input]]:
    """The columns of a graph that was cut down, and the inputs with their blanks."""
    graph = Graph(model.graph)
    names, named = _names(model, inputs)
    encoded, imputed = _follow_columns(graph, inputs)
    used = {each.name for each in model.graph.input}
    before_trees, before_imputers = _feeding(graph, "TreeEnsemble"), _feeding(graph, *_IMPUTING)
    columns: list[Column] = []
    completed = []
    for each in inputs:
        own = range(len(columns), len(columns) + each.width)
        blank = next((b for b in _BLANKS if any(b in encoded[at] for at in own)), "")
        completed.append(replace(each, blank=blank))
        # Elsewhere, a model can turn NaN into a number that means nothing.
        all_take_nan = each.name in before_trees or (
            each.name in before_imputers and imputed.isdisjoint(own)
        )
        for at in own:
            if each.name not in used:
                columns.append(Column(names[at], "ignored"))
            elif each.dtype == "object":
                known = tuple(value for value in encoded[at] if value != blank)
                columns.append(Column(names[at], "category" if known else "text", known))
            else:
                numbers = tuple(float(v) for v in encoded[at] if not isinstance(v, str) and v == v)
                missing = np.dtype(each.dtype).kind == "f" and (all_take_nan or at in imputed)
                columns.append(Column(names[at], "number", numbers, missing))
    return Schema(tuple(columns), named), completed


def _names(model: ModelProto, inputs: list[Input]) -> tuple[list[str], bool]:
    width = sum(each.width for each in inputs)
    listed = next((each.value for each in model.metadata_props if each.key == _NAMES_KEY), None)
    if listed is None:
        if width == len(inputs):
            return [each.name for each in inputs], True
        return [f"x{at}" for at in range(width)], False
    try:
        names = json.loads(listed)
    except ValueError:
        names = None
    proper = isinstance(names, list) and all(isinstance(name, str) and name for name in names)
    if not proper or not len(names) == len(set(names)) == width:
        raise IncompatibleModel(
            f"The model's metadata `{_NAMES_KEY}` must be a JSON array of {width:,} different "
            "names, one for each column. Mend it or remove it."
        )
    return names, True


def _feeding(graph: Graph, *operators: str) -> set[str]:
    nodes = (node for node in graph.proto.node if node.op_type.startswith(operators))
    return graph.upstream(node.input[0] for node in nodes)[1]


def _follow_columns(
    graph: Graph, inputs: list[Input]
) -> tuple[dict[int, dict[Any, None]], set[int]]:
    """For each column, the values known to the encoders that it reaches unchanged; and the columns
    that reach an imputer so."""
    imputed: set[int] = set()
    holds: dict[str, list[int]] = {}
    start = 0
    for each in inputs:
        if len(each.shape) <= 1:
            holds[each.name] = list(range(start, start + each.width))
        start += each.width
    values: dict[int, dict[Any, None]] = defaultdict(dict)
    for node in graph.proto.node:
        # An imputer of strings is a Where, whose last input holds the cells that were given.
        source = node.input[-1 if node.op_type == "Where" else 0] if node.input else ""
        if (held := holds.get(source)) is None:
            continue
        if node.op_type in _IMPUTING:
            imputed.update(held)
        if node.op_type in _ENCODERS:
            for at in held:
                values[at] |= dict.fromkeys(attribute(node, _ENCODERS[node.op_type]) or ())
        elif node.op_type in PASSING or node.op_type in ("Imputer", "Where"):
            holds[node.output[0]] = held
        elif node.op_type == "Concat" and all(name in holds for name in node.input):
            holds[node.output[0]] = [at for name in node.input for at in holds[name]]
        elif node.op_type in PICKING and (node.op_type != "Gather" or attribute(node, "axis")):
            picked = graph.constant(node.input[1])
            if picked and all(-len(held) <= at < len(held) for at in picked):
                holds[node.output[0]] = [held[at] for at in picked]
    return values, imputed
