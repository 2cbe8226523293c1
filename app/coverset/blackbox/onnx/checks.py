"""The work of admitting an ONNX file, done in the sandbox's child process."""

import numpy as np
import onnx
import onnx.inliner

from coverset.blackbox.onnx.columns import read_columns, read_inputs
from coverset.blackbox.onnx.graph import Graph, attribute, set_locale
from coverset.blackbox.onnx.model import patience, per_class
from coverset.blackbox.onnx.outputs import check_ranking, find_outputs, scale_of
from coverset.blackbox.onnx.safety import check_data, check_operators, is_steady, nodes_of
from coverset.blackbox.onnx.session import Session, reason_of
from coverset.blackbox.onnx.signature import Checked, Signature
from coverset.blackbox.onnx.trial import Trial, made_up_rows
from coverset.errors import CoversetError, IncompatibleModel, UnsafeModel
from coverset.settings import Limits
from coverset.tables.table import Table


def check_model(data: bytes, limits: Limits) -> Checked:
    try:
        model = onnx.load_model_from_string(data)
        check_data(model)
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        check_operators(model)
        return _inspect(model, limits)
    except CoversetError:
        raise
    except Exception as error:
        raise UnsafeModel(
            f"The ONNX file is damaged ({reason_of(error)}). Export the model again."
        ) from error


def _inspect(model: onnx.ModelProto, limits: Limits) -> Checked:
    inputs, takes_batches = read_inputs(model, limits)
    outputs = find_outputs(Graph(model.graph))
    # Older files had to list their weights as inputs.
    model.ir_version = max(model.ir_version, 4)
    set_locale(model.graph)
    Graph(model.graph).keep_only([outputs.tensor, *filter(None, [outputs.label])])
    schema, inputs = read_columns(model, inputs)
    if not model.graph.input:
        raise IncompatibleModel("The model's scores do not depend on any of its inputs.")
    steady, nodes = is_steady(model.graph), nodes_of(model.graph)
    try:
        session = Session(model.SerializeToString(), inputs, None if steady else patience(limits))
    except Exception as error:
        raise IncompatibleModel(f"onnxruntime cannot load the model: {reason_of(error)}.") from None
    vocabulary = [word for node in nodes for word in attribute(node, "pool_strings") or ()]
    trial = Trial(session, outputs.tensor, made_up_rows(schema, inputs, vocabulary[:1000]))
    # Dynamic quantisation takes its range from the whole batch, which made-up rows may not show.
    quantises = any(node.op_type.startswith(("DynamicQuantize", "QAttention")) for node in nodes)
    batch_rows = trial.batch_rows() if takes_batches and not quantises else 1

    scale = scale_of(Graph(model.graph), outputs, trial.scores)
    scores = per_class(trial.scores, scale)
    limits.enforce("max_classes", scores.shape[1], "classes")
    classes = outputs.classes or tuple(range(scores.shape[1]))
    if len(classes) != scores.shape[1]:
        raise IncompatibleModel(
            f"The model has {len(classes):,} classes but {trial.scores.shape[1]:,} scores for a "
            "row. Export it with one for each class."
        )
    if outputs.label and scale == "logits":
        each_row = (trial.rows.take(slice(row, row + 1)) for row in range(len(scores)))
        chosen = [session.run(outputs.label, session.tensors(row)).item() for row in each_row]
        check_ranking(scores, chosen, classes)
    # Least sure first: a change in the model shows there, and rounding does not.
    doubt = scores.max(axis=1) - np.median(scores, axis=1) * (scale == "logits")
    sample = Table(trial.schema(), trial.rows.values[np.argsort(doubt)], trial.rows.unseen)
    Graph(model.graph).keep_only([outputs.tensor])
    signature = Signature(tuple(inputs), outputs.tensor, scale, batch_rows, trial.seconds, steady)
    return Checked(model.SerializeToString(), signature, classes, sample)
