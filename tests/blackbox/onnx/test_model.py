import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from coverset.blackbox.base import BadRow
from coverset.errors import IncompatibleModel, TooLarge, UnsafeModel
from tests.blackbox.onnx.graphs import WEIGHTS, Admitted, draw, network, softmax, written

ROWS, CODES = draw(150, 0)
LABELS = np.array(["ant", "bee", "cow"])[CODES]
LOGITS = ROWS @ WEIGHTS
SECOND = softmax(np.column_stack([0 * CODES, LOGITS[:, 0]]))


def exported(model, labels=LABELS, **options):
    rows = ROWS.astype(np.float32)
    return to_onnx(model.fit(rows, labels), rows[:1], options=options or None)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [LABELS, np.where(CODES, 7, 3)], ids=["strings", "two"])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(5, random_state=0),
        GradientBoostingClassifier(n_estimators=3),
        BaggingClassifier(n_estimators=2, random_state=0),
        GaussianNB(),
        KNeighborsClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_export_gives_the_probabilities_of_its_original(model, labels, zipmap):
    admitted = Admitted(exported(model, labels, zipmap=zipmap))
    assert admitted.classes == tuple(model.classes_)
    assert admitted.signature.scale == "probabilities"
    assert admitted.engine.seconds_per_row > 0
    np.testing.assert_allclose(admitted(ROWS), model.predict_proba(ROWS), atol=1e-5)


def test_decision_values_are_logits_though_they_are_called_probabilities():
    three, two = LinearSVC(), LinearSVC()
    found = Admitted(exported(three))(ROWS), Admitted(exported(two, CODES > 0))(ROWS)
    np.testing.assert_allclose(found[0], softmax(three.decision_function(ROWS)), atol=1e-5)
    expected = 1 / (1 + np.exp(-two.decision_function(ROWS)))
    np.testing.assert_allclose(found[1][:, 1], expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
def test_scores_that_contradict_the_label_and_regressors_are_refused():
    with pytest.raises(IncompatibleModel, match="own predicted label"):
        Admitted(exported(SVC(), CODES > 0))
    with pytest.raises(IncompatibleModel, match="regressor"):
        Admitted(exported(LinearRegression(), CODES))


def test_only_the_imputed_columns_of_a_tensor_take_a_missing_cell():
    columns = make_column_transformer((SimpleImputer(), [1]), remainder="passthrough")
    schema = Admitted(exported(make_pipeline(columns, KNeighborsClassifier()))).schema
    assert [column.takes_missing for column in schema.columns] == [False, True, False, False]


def test_text():
    texts = ["Red apple", "green pear", "red Cherry", "green leaf"]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [0, 1, 0, 1])
    admitted = Admitted(to_onnx(model, initial_types=[("note", StringTensorType([None]))]))
    assert [(c.name, c.kind) for c in admitted.schema.columns] == [("note", "text")]
    found = admitted([[0], [1], [2], [3]], {0: tuple(texts)})
    np.testing.assert_allclose(found, model.predict_proba(texts), atol=1e-5)


@pytest.mark.parametrize(
    ("body", "scale", "expected"),
    [
        ("y = MatMul(x, W)", "logits", softmax(LOGITS)),
        ("z = MatMul(x, W) y = LogSoftmax(z)", "logits", softmax(LOGITS)),
        ("z = MatMul(x, W) y = Softmax(z)", "probabilities", softmax(LOGITS)),
        ("y = MatMul(x, v)", "logits", SECOND),
        ("z = MatMul(x, v) y = Sigmoid(z)", "probabilities", SECOND),
    ],
)
def test_the_scale_of_a_network(body, scale, expected):
    admitted = Admitted(written(body))
    assert admitted.signature.scale == scale
    np.testing.assert_allclose(admitted(ROWS), expected, atol=1e-6)
    assert not admitted.schema.columns[0].takes_missing


@pytest.mark.parametrize(
    ("body", "more", "cause"),
    [
        ("z = MatMul(x, W) y = Sigmoid(z)", {}, "one sigmoid for each"),
        ("z = MatMul(x, W) y = Softmax<axis=0>(z)", {}, "other rows of its batch"),
        ("z = MatMul(x, W) y = Abs(z)", {}, "not clearly"),
        ("z = MatMul(x, v) y = Softmax(z)", {}, "not clearly"),
        ("z = MatMul(x, v) p = Sigmoid(z) y = Log(p)", {}, "not clearly"),
        ("p = Softmax(x) y = Add(p, p)", {}, "not clearly"),
        ("probs = MatMul(x, W)", {"outputs": "float[N,3] probs"}, "not clearly"),
        ("y = MatMul(x, W) z = Relu(x)", {"outputs": "float[N,3] y, float[N,4] z"}, "Any of"),
        ("y = ArgMax<axis=1>(x)", {"outputs": "int64[N,1] y"}, "label alone"),
        ("z = RandomNormalLike(x) y = Add(x, z)", {}, "random numbers"),
        ("y = Neg(x)", {"inputs": "float[N,T] x"}, "any × any"),
        ("y = Neg(x)", {"inputs": "float[8,4] x"}, "8 × 4"),
        ("y = Neg(x)", {"inputs": "float[N,2,2] x"}, "one value for each class"),
    ],
)
def test_a_model_that_could_be_misread_is_refused(body, more, cause):
    with pytest.raises(IncompatibleModel, match=cause):
        Admitted(written(body, **more))


def test_a_row_that_gets_no_probabilities_is_named():
    body = "s = Constant<value_float=1e-4>() a = Abs(x) z = Mul(a, s) e = Floor(z)"
    admitted = Admitted(written(f"{body} p = Softmax(x) y = Add(p, e)"))
    with pytest.raises(BadRow, match="not probabilities") as caught:
        admitted([[1, 2, 3, 4], [1, 2, 3, 4e4]])
    assert caught.value.row == 1


@pytest.mark.parametrize("shape", [("N", 1, 2, 2), (1, 2, 2), (None, 4)])
def test_shapes(shape):
    admitted, rows = Admitted(network(shape)), draw(1100, 1)[0]
    assert (admitted.signature.batch_rows == 1) == (shape[0] == 1)
    np.testing.assert_allclose(admitted(rows), softmax(rows @ WEIGHTS), atol=1e-6)
    rows[1090, 2] = 1e39
    with pytest.raises(BadRow, match="'x2' holds 1e") as caught:
        admitted(rows)
    assert caught.value.row == 1090


def test_integers_are_never_rounded_and_a_refused_row_is_found():
    admitted = Admitted(written("logits = Gather(W, x)", "int64[N] x", "float[N,3] logits"))
    np.testing.assert_allclose(admitted([[3], [0], [1]]), softmax(WEIGHTS[[3, 0, 1]]), atol=1e-6)
    for cell, cause in ((1.5, "whole numbers"), (9, "refused the row")):
        with pytest.raises(BadRow, match=cause) as caught:
            admitted([[0], [1], [cell], [2]])
        assert caught.value.row == 2


@pytest.mark.parametrize(
    ("body", "found_at_upload"),
    [
        ("q, s, o = DynamicQuantizeLinear(x) z = DequantizeLinear(q, s, o)", True),
        ("m = ReduceMax(x) z = Sub(x, m)", True),
        # Only rows far larger than the made-up ones touch the others.
        (
            "c = Constant<value_float=1e4>() t = ReduceMax(x) m = Max(t, c) "
            "k = Div(c, m) z = Mul(x, k)",
            False,
        ),
    ],
)
def test_no_answer_depends_on_its_batch(body, found_at_upload):
    admitted = Admitted(written(f"{body} y = MatMul(z, W)"))
    assert (admitted.signature.batch_rows == 1) == found_at_upload
    rows = np.vstack([ROWS[:20], [5e4, 0, 0, 0]])
    np.testing.assert_array_equal(admitted(rows), [admitted([row])[0] for row in rows])


@pytest.mark.parametrize("place", ["weights", "subgraph", "function"])
def test_external_data_is_refused_at_any_depth(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights.bin").write_bytes(WEIGHTS.tobytes())
    tensor = TensorProto(name="outside", dims=[4, 3], data_type=TensorProto.FLOAT, data_location=1)
    tensor.external_data.add(key="location", value="weights.bin")
    model, constant = network(), helper.make_node("Constant", [], ["c"], value=tensor)
    if place == "weights":
        model.graph.initializer.append(tensor)
    elif place == "subgraph":
        branch = helper.make_graph([constant], "branch", [], [])
        model.graph.node.append(helper.make_node("If", ["b"], ["o"], then_branch=branch))
    else:
        model.functions.append(helper.make_function("team", "F", [], ["c"], [constant], []))
    with pytest.raises(UnsafeModel, match="'outside' is external data"):
        Admitted(model)


def test_custom_operators_are_refused_but_not_functions_of_standard_ones():
    function = '<domain: "team", opset_import: ["": 20, "team": 1]> F (a) => (b) {{ b = {}(a) }}'
    plain = written("y = team.F(x)", functions=function.format("Softmax"))
    np.testing.assert_allclose(Admitted(plain)(ROWS), softmax(ROWS), atol=1e-6)
    for model in (
        written("y = team.Own(x)"),
        written("y = com.microsoft.EPContext(x)"),
        written("y = team.F(x)", functions=function.format("team.Own")),
    ):
        with pytest.raises(UnsafeModel, match="custom operator"):
            Admitted(model)


COUNT = "a = Abs(x) t = ReduceMax<keepdims=0>(a) n = Cast<to=7>(t)"
LOOP = """go = Constant<value=bool {1}>()
    z = Loop(n, go, x) <body = b (int64 i, bool c, float[N,4] s) => (bool d, float[N,4] r)
        { d = Identity(c) r = Identity(s) }>
    y = MatMul(z, W)"""
FILL = """one = Constant<value_ints=[1]>() size = Reshape(n, one) zeros = ConstantOfShape(size)
    nothing = ReduceSum(zeros) z = Add(x, nothing) y = MatMul(z, W)"""


@pytest.mark.parametrize(("body", "cause"), [(LOOP, "stopped after 1 s"), (FILL, "MiB of memory")])
def test_time_and_memory_are_bounded_at_upload_and_when_serving(body, cause):
    with pytest.raises(UnsafeModel, match=cause):
        Admitted(written(f"n = Constant<value_int=90000000000>() {body}"), max_inspect_seconds=1)
    admitted = Admitted(written(f"{COUNT} {body}"), max_inspect_seconds=1)
    assert admitted.engine.seconds_per_row is None
    with pytest.raises(BadRow, match=cause):
        admitted([[9e10, 0, 0, 0]])
    np.testing.assert_allclose(admitted(ROWS), softmax(LOGITS), atol=1e-6)


def test_sizes_past_a_limit_are_refused():
    with pytest.raises(TooLarge, match="MAX_COLUMNS"):
        Admitted(network(("N", 3, 224, 224)))
    model = network()
    one = numpy_helper.from_array(np.float32([1]), "s"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*one, [10**10]))
    with pytest.raises(UnsafeModel, match="sparse"):
        Admitted(model)


def test_names_in_the_metadata():
    model = network()
    helper.set_model_props(model, {"feature_names": '["a", "b", "c", "d"]'})
    assert Admitted(model).schema.names == ("a", "b", "c", "d")
    helper.set_model_props(model, {"feature_names": '["a", "a"]'})
    with pytest.raises(IncompatibleModel, match="4 different names"):
        Admitted(model)
