"""What an uploaded graph may not hold, at any depth, and whether its cost is known in advance."""

from collections.abc import Iterator
from math import prod
from typing import Any

import onnx
from onnx import GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto

from coverset.errors import IncompatibleModel, UnsafeModel, quote

_STANDARD_DOMAINS = ("", "ai.onnx.ml")
# Those of onnxruntime's own operators that its exporters, optimiser and quantiser write, and that
# only compute. Others load files or code.
_RUNTIME_OPERATORS = {
    *("Tokenizer", "CDist", "Gelu", "BiasGelu", "FastGelu", "QuickGelu", "FusedConv", "FusedGemm"),
    *("FusedMatMul", "Attention", "EmbedLayerNormalization", "SkipLayerNormalization", "QGemm"),
    *("QLinearAdd", "QLinearMul", "QLinearSigmoid", "QLinearSoftmax", "QLinearLeakyRelu"),
    *("QLinearConcat", "QLinearAveragePool", "QLinearGlobalAveragePool", "QAttention"),
    *("DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "MatMulIntegerToFloat", "MatMulNBits"),
}
_RANDOM = ("Random", "Bernoulli", "Multinomial")
# Operators whose inputs, from this position on, give the size of their result.
_SIZED_FROM = {
    **dict.fromkeys(("ConstantOfShape", "Range", "NonZero", "Unique"), 0),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"), 0),
    **dict.fromkeys(("Expand", "Tile", "Pad", "Resize", "Upsample", "OneHot", "Reshape"), 1),
    **dict.fromkeys(("Slice", "Split", "SplitToSequence", "Compress", "TopK", "Col2Im"), 1),
    **dict.fromkeys(("DFT", "STFT", "AffineGrid", "CenterCropPad", "MaxUnpool"), 1),
}
_UNSTEADY = {"Loop", "If", "SequenceMap", "Tokenizer", "StringSplit", "RegexFullMatch"}
_MOST_SPARSE_CELLS = 2**26


def parts_of(message: Any) -> Iterator[Any]:
    """Every message inside this one: in subgraphs, attributes and functions too."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield part
                if not isinstance(part, TensorProto):
                    yield from parts_of(part)


def nodes_of(message: Any) -> list[NodeProto]:
    return [part for part in parts_of(message) if isinstance(part, NodeProto)]


def names_read(node: NodeProto) -> set[str]:
    """Its inputs, and the names that its subgraphs read."""
    inner = [part for part in parts_of(node) if isinstance(part, GraphProto)]
    read = {name for graph in inner for each in graph.node for name in each.input}
    return {*node.input, *read, *(output.name for graph in inner for output in graph.output)} - {""}


def check_data(model: ModelProto) -> None:
    """This comes before any library reads the model, as they follow a tensor's path."""
    sparse_cells = 0
    for part in parts_of(model):
        if isinstance(part, TensorProto) and (part.data_location or part.external_data):
            raise UnsafeModel(
                f"The tensor {quote(part.name)} is external data, kept in another file. Save the "
                "model as one file: onnx.save(onnx.load(path), new_path) does, and so does "
                "torch.onnx.export with external_data=False."
            )
        if isinstance(part, SparseTensorProto):
            sparse_cells += abs(prod(part.dims))
    if sparse_cells > _MOST_SPARSE_CELLS:
        raise UnsafeModel(
            f"The model's sparse tensors unpack to {sparse_cells:,} cells, and at most "
            f"{_MOST_SPARSE_CELLS:,} are allowed."
        )


def check_operators(model: ModelProto) -> None:
    nodes = nodes_of(model)
    for node in nodes:
        domain = "" if node.domain == "ai.onnx" else node.domain
        standard = domain in _STANDARD_DOMAINS and onnx.defs.has(node.op_type, domain)
        if not standard and not (domain == "com.microsoft" and node.op_type in _RUNTIME_OPERATORS):
            raise UnsafeModel(
                f"The model has the custom operator {quote(node.op_type)} of the domain "
                f"{quote(node.domain)}. Export it with standard ONNX operators."
            )
        if node.op_type.startswith(_RANDOM):
            raise IncompatibleModel(
                f"The model draws random numbers ({node.op_type}), so a row has no one answer. "
                "Export it in evaluation mode."
            )
    # Text lives outside the memory that onnxruntime limits, and each join can double it.
    if any(node.op_type == "StringConcat" for node in nodes):
        raise UnsafeModel(
            "The model joins strings (StringConcat), whose memory cannot be limited. Join them "
            "before they are sent."
        )


def is_steady(graph: GraphProto) -> bool:
    """Whether every row costs the same: no loop, branch or size depends on its cells."""
    if any(node.op_type in _UNSTEADY for node in nodes_of(graph)):
        return False
    from_cells = {each.name for each in graph.input}
    for node in graph.node:
        sizes = node.input[_SIZED_FROM.get(node.op_type, len(node.input)) :]
        if from_cells.intersection(sizes):
            return False
        if any(inner.op_type in _SIZED_FROM for inner in nodes_of(node)):
            return False
        if node.op_type not in ("Shape", "Size") and from_cells & names_read(node):
            from_cells.update(node.output)
    return True
