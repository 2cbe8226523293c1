"""Small ONNX models, and a way to admit one without a child process."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser

from coverset.blackbox.onnx.checks import check_model
from coverset.blackbox.onnx.model import OnnxModel
from coverset.settings import Limits
from coverset.tables.table import Table

WEIGHTS = np.float32([[2, -1, 0], [-1, 2, 0], [0, 0, 1], [1, 0, -1]])
_OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1, "team": 1}


def written(body, inputs="float[N,4] x", outputs="float[N,?] y", functions=""):
    """A model in ONNX's text form. `W` is WEIGHTS, and `v` its first column."""
    opsets = ", ".join(f'"{domain}": {version}' for domain, version in _OPSETS.items())
    head = f"<ir_version: 9, opset_import: [{opsets}]>"
    model = parser.parse_model(f"{head} g ({inputs}) => ({outputs}) {{ {body} }} {functions}")
    model.graph.initializer.extend(
        [numpy_helper.from_array(WEIGHTS, "W"), numpy_helper.from_array(WEIGHTS[:, :1], "v")]
    )
    return model


def network(shape=("N", 2, 2), gain=1):
    """Logits for three classes, from four numbers in any shape."""
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["x"], ["flat"]),
            helper.make_node("Gemm", ["flat", "W"], ["y"]),
        ],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [shape[0], 3])],
        [numpy_helper.from_array(gain * WEIGHTS, "W")],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def draw(n, seed):
    """Rows, and labels drawn from the probabilities that `network()` gives them."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(n, 4))
    return rows, np.argmax(rows @ WEIGHTS + random.gumbel(size=(n, 3)), axis=1)


class Admitted:
    def __init__(self, model, **limits):
        checked = check_model(model.SerializeToString(), Limits(**limits))
        self.signature, self.classes = checked.signature, checked.classes
        self.schema = checked.sample.schema
        self.engine = OnnxModel(checked.data, self.signature, len(self.classes), Limits(**limits))

    def __call__(self, rows, unseen=None):
        table = Table(self.schema, np.array(rows, dtype=float), unseen or {})
        return self.engine.probabilities(table)[0]
