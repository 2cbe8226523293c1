"""Look things up in a graph, and cut it down to what serving needs."""

from collections.abc import Iterable
from typing import Any

from onnx import GraphProto, NodeProto, helper, numpy_helper

from coverset.blackbox.onnx.safety import names_read, nodes_of

# These hand on their first input's cells, in order.
PASSING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
PICKING = {"Gather", "ArrayFeatureExtractor"}


def attribute(node: NodeProto, *prefixes: str) -> Any:
    """The value of the first attribute whose name starts so, or None."""
    found = next((each for each in node.attribute if each.name.startswith(prefixes)), None)
    if found is None:
        return None
    value = helper.get_attribute_value(found)
    if found.type == found.TENSOR:
        return numpy_helper.to_array(value).ravel().tolist()
    if found.type == found.STRINGS:
        return [each.decode() for each in value]
    return value.decode() if isinstance(value, bytes) else value


class Graph:
    def __init__(self, proto: GraphProto) -> None:
        self.proto = proto
        self._makers = {name: node for node in proto.node for name in node.output}
        self._weights = {tensor.name: tensor for tensor in proto.initializer}

    def constant(self, name: str) -> list[Any] | None:
        if name in self._weights:
            return list(numpy_helper.to_array(self._weights[name]).ravel().tolist())
        node = self._makers.get(name)
        value = attribute(node, "value") if node and node.op_type == "Constant" else None
        return value if value is None or isinstance(value, list) else [value]

    def maker(self, name: str) -> NodeProto | None:
        """The last node that does more to this tensor than hand it on."""
        node = self._makers.get(name)
        while node is not None and node.op_type in PASSING:
            node = self._makers.get(node.input[0])
        return node

    def upstream(self, names: Iterable[str]) -> tuple[list[NodeProto], set[str]]:
        """The nodes that these tensors need, in order, and all the names involved."""
        needed, nodes = set(names), []
        for node in reversed(self.proto.node):
            if needed.intersection(node.output):
                needed |= names_read(node)
                nodes.append(node)
        return nodes[::-1], needed

    def keep_only(self, outputs: list[str]) -> None:
        """Drop all other outputs, and the nodes, weights and inputs that only they need."""
        proto = self.proto
        nodes, needed = self.upstream(outputs)
        made = {name for node in nodes for name in node.output}
        _keep(proto.node, lambda node: made.intersection(node.output))
        _keep(proto.initializer, lambda tensor: tensor.name in needed)
        _keep(proto.input, lambda each: each.name in needed and each.name not in self._weights)
        del proto.output[:]
        proto.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        # Exporters note shapes for the batch that they traced, which the optimiser would trust.
        del proto.value_info[:]


def set_locale(graph: GraphProto) -> None:
    """onnxruntime's default locale for lower-casing text is not installed on a slim system."""
    for node in nodes_of(graph):
        if node.op_type == "StringNormalizer" and not attribute(node, "locale"):
            _keep(node.attribute, lambda each: each.name != "locale")
            node.attribute.append(helper.make_attribute("locale", "C.UTF-8"))


def _keep(field: Any, wanted: Any) -> None:
    for position in reversed(range(len(field))):
        if not wanted(field[position]):
            del field[position]
