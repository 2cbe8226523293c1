"""Which output holds the scores, what their classes are called, and what scale they are on."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from coverset.arrays import Floats
from coverset.blackbox.onnx.graph import PICKING, Graph, attribute
from coverset.blackbox.onnx.signature import Scale
from coverset.blackbox.precomputed import SUM_TOLERANCE
from coverset.errors import IncompatibleModel, quote, quote_some
from coverset.tables.schema import Label

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_LINEAR = {"Gemm", "MatMul", "Add", "Conv", "FusedGemm", "FusedMatMul"}
# skl2onnx calls their decision values "probabilities" too.
_MARGINS = {"LinearClassifier", "SVMClassifier"}
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Outputs:
    # As the file calls it, and the tensor behind it: a map's own is quicker to read.
    name: str
    tensor: str
    # The output with the model's own choice of class, and the classes, where it has them.
    label: str | None
    classes: tuple[Label, ...] | None


def find_outputs(graph: Graph) -> Outputs:
    scores: dict[str, str] = {}
    label = classes = None
    for output in graph.proto.output:
        maker = graph.maker(output.name)
        if maker is not None and maker.op_type == "ZipMap":
            scores[output.name], classes = maker.input[0], attribute(maker, "classlabels_")
        elif output.type.tensor_type.elem_type in _FLOATS:
            scores[output.name] = output.name
        elif maker is not None and maker.op_type.endswith("Classifier"):
            label, classes = output.name, classes or attribute(maker, "classlabels_")
        elif maker is not None and maker.op_type in PICKING:
            choice, listed = graph.maker(maker.input[1]), graph.constant(maker.input[0])
            if listed and choice is not None and choice.op_type == "ArgMax":
                label, classes = output.name, classes or listed
    if not scores:
        raise IncompatibleModel(
            "The model has no output of probabilities or logits, and a label alone cannot rank "
            "the classes. Export it with one."
        )
    for word in ("logit", "prob", ""):
        if len(found := [name for name in scores if word in name.lower()]) == 1:
            return Outputs(found[0], scores[found[0]], label, tuple(classes) if classes else None)
    raise IncompatibleModel(
        f"Any of the outputs {quote_some(list(scores))} could hold the scores. Export only one, "
        "or call one `logits` or `probabilities`."
    )


def scale_of(graph: Graph, outputs: Outputs, scores: Floats) -> Scale:
    """What the graph and its finite `scores` for made-up rows show. In doubt it refuses."""
    name, called = quote(outputs.name), outputs.name.lower()
    maker = graph.maker(outputs.tensor)
    last = maker.op_type if maker else ""
    margins = any(node.op_type in _MARGINS for node in graph.upstream([outputs.tensor])[0])
    squashed = last in ("Sigmoid", "HardSigmoid")
    single = scores.shape[1] == 1
    within = ((scores >= -_ROUNDING) & (scores <= 1 + _ROUNDING)).all()
    negative = bool((scores < -_ROUNDING).any())
    summing = not single and (np.abs(scores.sum(axis=1) - 1) <= SUM_TOLERANCE).mean() > 0.5
    said_probabilities = "prob" in called and "log" not in called
    if single and last.endswith("Regressor"):
        raise IncompatibleModel("The model is a regressor. Only classifiers have prediction sets.")
    if not single and squashed:
        raise IncompatibleModel(
            f"The output {name} has one sigmoid for each class, so its rows need not sum to 1. "
            "Export the logits, or end the model with a softmax."
        )
    if within and (summing or squashed or (single and said_probabilities and not margins)):
        return "probabilities"
    if said_probabilities:
        raw = negative and (margins or (last in _LINEAR and outputs.label is not None))
    elif single:
        # Not the logarithm of a probability, nor a tanh.
        raw = negative and (last in _LINEAR or scores.max() > 1)
    else:
        # Values that are never negative may as well be votes, distances or percentages.
        raw = negative and not summing
    if raw or "logit" in called:
        return "logits"
    raise IncompatibleModel(
        f"The output {name} is not clearly probabilities or logits: made-up rows gave values from "
        f"{scores.min():.3g} to {scores.max():.3g}. End the model with a softmax (a sigmoid for "
        "one value), or call the output `logits` if it holds them."
    )


def check_ranking(logits: Floats, chosen: list[Label], classes: tuple[Label, ...]) -> None:
    """Raw scores can be of pairs of classes, or have the wrong sign. The model's labels tell."""
    position = {label: at for at, label in enumerate(classes)}
    own = logits[np.arange(len(logits)), [position.get(label, 0) for label in chosen]]
    if (own >= logits.max(axis=1) - _ROUNDING).mean() < 0.8:
        raise IncompatibleModel(
            "The model's scores do not put its own predicted label first, so they are not one for "
            "each class. Export it with probabilities, for example from a CalibratedClassifierCV."
        )
