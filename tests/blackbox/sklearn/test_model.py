from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC, LinearSVC

from coverset.blackbox.base import BadRow
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.errors import IncompatibleModel
from coverset.tables.schema import Column
from tests.blackbox.samples import fit, number_table, numbers, people, served


def mixed_pipeline(unknown="ignore", marker=np.nan):
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent", missing_values=marker),
        OneHotEncoder(handle_unknown=unknown),
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age"]),
        (categories, ["city"]),
        (OneHotEncoder(), ["floor", "member"]),
    )
    return make_pipeline(columns, LogisticRegression())


def check_same(model, rows):
    """The served model agrees with the original, on rows together and alone."""
    schema, predict = served(model)
    expected = model.predict_proba(rows)
    np.testing.assert_allclose(predict(rows), expected, atol=1e-12)
    for row in range(3):
        np.testing.assert_allclose(predict(rows[row : row + 1])[0], expected[row], atol=1e-12)
    return schema


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(FunctionTransformer(), model),
        lambda model: GridSearchCV(model, {"logisticregression__C": [1]}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: VotingClassifier([("a", model), ("b", "drop")], voting="soft"),
        lambda model: StackingClassifier([("a", model)], cv=2),
    ],
)
def test_columns_are_read_through_wrappers(wrap):
    frame, labels = people()
    schema = check_same(wrap(mixed_pipeline()).fit(frame, labels), frame)
    assert schema.named
    assert schema.columns == (
        Column("id", "ignored"),
        Column("age"),
        Column("city", "category", ("007", "NA", "oslo")),
        Column("floor", "number", (1, 2, 3), takes_missing=False, takes_unseen=False),
        Column("member", "number", (0, 1), takes_missing=False, takes_unseen=False),
    )


@pytest.mark.parametrize(
    ("dtype", "marker"),
    [("str", np.nan), ("category", np.nan), (object, np.nan), (object, None), ("string", pd.NA)],
)
def test_a_missing_cell_reaches_the_imputer(dtype, marker):
    frame, labels = people()
    frame["city"] = pd.Series([marker, *frame["city"][1:]], dtype=dtype)
    frame.loc[1, "age"] = np.nan
    model = mixed_pipeline("error", marker).fit(frame, labels)
    city = check_same(model, frame).columns[2]
    assert (city.takes_missing, city.takes_unseen) == (True, False)


@pytest.mark.parametrize("marker", [None, np.nan])
@pytest.mark.parametrize("values", [["a", "b"], [True, False], [1, 2]])
def test_a_missing_cell_is_the_category_that_the_encoder_learnt(marker, values):
    frame = pd.DataFrame({"c": pd.Series([marker, *values] * 10, dtype=object)})
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(frame, np.arange(30) % 3)
    assert check_same(model, frame).columns[0].takes_missing


def test_an_imputer_with_its_own_marker_gets_missing_cells_as_that():
    frame, labels = people()
    frame.loc[0, "city"] = "?"
    model = mixed_pipeline("error", "?").fit(frame, labels)
    assert "?" in check_same(model, frame).columns[2].categories
    _, predict = served(model)
    np.testing.assert_array_equal(predict(frame.replace("?", np.nan)), predict(frame))


def test_float32_categories_match_their_decimals():
    values = np.array([[0.1], [0.2]] * 10)
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    schema, predict = served(model.fit(values.astype(np.float32), [0, 1] * 10))
    assert schema.columns[0].categories == (0.1, 0.2)
    assert predict(values).argmax(axis=1).tolist() == [0, 1] * 10


def test_columns_are_followed_through_two_column_transformers():
    frame, labels = people()
    first = make_column_transformer(
        (SimpleImputer(strategy="constant", fill_value="none"), ["city"]),
        ("drop", ["id"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    second = make_column_transformer(
        (TargetEncoder(), make_column_selector("city")), (StandardScaler(), ["age"])
    )
    schema = check_same(
        make_pipeline(first, second, LogisticRegression()).fit(frame, labels), frame
    )
    kinds = [column.kind for column in schema.columns]
    assert kinds == ["ignored", "number", "category", "ignored", "ignored"]


def test_an_array_of_objects():
    frame, labels = people()
    rows = frame[["age", "city"]].to_numpy()
    columns = make_column_transformer((OrdinalEncoder(), [1]), remainder=StandardScaler())
    schema = check_same(make_pipeline(columns, LogisticRegression()).fit(rows, labels), rows)
    assert (schema.named, schema.names) == (False, ("x0", "x1"))


def test_histogram_boosting_has_its_own_categories():
    frame, labels = people()
    frame = frame.drop(columns="id").astype({"city": "category", "floor": "category"})
    model = HistGradientBoostingClassifier(max_iter=3).fit(frame, labels)
    frame.loc[0, "city"] = np.nan
    frame["city"] = frame["city"].cat.add_categories("rome")
    frame.loc[1, "city"] = "rome"
    schema = check_same(model, frame)
    assert [column.categories for column in schema.columns[1:3]] == [
        ("007", "NA", "oslo"),
        (1, 2, 3),
    ]


def test_text():
    frame = pd.DataFrame({"note": ["good day", "bad day", "so good"] * 5, "n": 1.0})
    labels = [True, False, True] * 5
    alone = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(frame["note"], labels)
    assert check_same(alone, list(frame["note"])).columns == (
        Column("text", "text", takes_missing=False),
    )
    columns = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    inside = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    assert [column.kind for column in check_same(inside, frame).columns] == ["text", "number"]
    assert [type(label) for label in describe(inside)[1]] == [bool, bool]


def test_dictionaries():
    frame, labels = people()
    records = frame[["age", "city"]].to_dict("records")
    model = fit(make_pipeline(DictVectorizer(), LogisticRegression()), records, labels)
    assert check_same(model, records).columns[1].categories == ("007", "NA", "oslo")


def test_the_first_row_that_the_model_refuses_is_found():
    frame, labels = people()
    _, predict = served(mixed_pipeline("error").fit(frame, labels))
    frame.loc[[37, 80], "city"] = "rome"
    with pytest.raises(BadRow, match="rome") as caught:
        predict(frame)
    assert caught.value.row == 37


def test_a_class_that_a_model_never_saw_has_probability_zero():
    values, labels = numbers()
    kept = labels != 1
    models = [
        LogisticRegression().fit(values, labels * 10),
        LogisticRegression().fit(values[kept], labels[kept] * 10),
    ]
    table = number_table(values)
    answer = SklearnModels(models, table.schema, (20, 10, 0)).probabilities(table)
    np.testing.assert_array_equal(answer[0], models[0].predict_proba(values)[:, ::-1])
    np.testing.assert_array_equal(answer[1][:, [2, 0]], models[1].predict_proba(values))
    assert not answer[1][:, 1].any()


def test_two_class_decision_values_become_probabilities():
    values, labels = numbers(classes=2)
    model = LinearSVC().fit(values, labels)
    expected = 1 / (1 + np.exp(-model.decision_function(values)))
    np.testing.assert_allclose(served(model)[1](values)[:, 1], expected)


def test_pairwise_decision_values_are_not_taken_for_classes():
    values, labels = numbers()
    _, predict = served(SVC(decision_function_shape="ovo").fit(values, labels))
    assert (predict(values).argmax(axis=1) == labels).mean() > 0.9


def test_a_step_that_works_in_place_changes_neither_the_table_nor_other_models():
    values, labels = numbers()
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    model.fit(values.copy(), labels)
    table = number_table(values)
    answer = SklearnModels([model, model], table.schema, (0, 1, 2)).probabilities(table)
    np.testing.assert_array_equal(table.values, values)
    np.testing.assert_array_equal(answer[0], answer[1])


@pytest.mark.parametrize("params", [{}, {"metric": "cosine"}, {"weights": "distance"}])
def test_neighbours_at_equal_distances_are_chosen_alike_in_any_batch(params):
    random = np.random.default_rng(0)
    values = random.integers(0, 2, (700, 20)) * 0.1 + 0.3
    model = KNeighborsClassifier(**params).fit(values[:600], random.integers(0, 3, 600))
    alone = np.vstack([model.predict_proba(row[None]) for row in values[590:640]])
    np.testing.assert_allclose(served(model)[1](values[590:])[:50], alone, atol=1e-9)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_an_empty_row_is_imputed_alike_alone_and_beside_others(output):
    values, labels = numbers()
    values[::3, 0] = values[1::5, 1] = values[0] = np.nan
    rows = pd.DataFrame(values, columns=list("abcd")) if output == "pandas" else values
    imputer = IterativeImputer(KNeighborsRegressor(1), max_iter=1).set_output(transform=output)
    check_same(fit(make_pipeline(imputer, LogisticRegression()), rows, labels), rows)


def test_threads_share_one_model():
    frame, labels = people()
    _, predict = served(mixed_pipeline().fit(frame, labels))
    batches = [frame[start : start + 9] for start in range(0, 90, 9)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(np.vstack(list(pool.map(predict, batches))), predict(frame))


def test_the_size_counts_the_arrays_that_a_model_holds():
    values, labels = numbers(5000)
    model = KNeighborsClassifier(algorithm="brute").fit(values, labels)
    size = SklearnModels([model], number_table(values).schema, (0, 1, 2)).nbytes
    assert values.nbytes < size < 2 * values.nbytes


VALUES, LABELS = numbers()
TWO_OUTPUTS = np.column_stack([LABELS == 0, LABELS > 1]).astype(int)


@pytest.mark.parametrize(
    ("model", "targets", "message"),
    [
        (LinearRegression(), LABELS, "no classifier"),
        (make_pipeline(StandardScaler()), LABELS, "no classifier"),
        (LogisticRegression(), None, "not fitted"),
        (RandomForestClassifier(2), TWO_OUTPUTS, "several labels"),
        (OneVsRestClassifier(LogisticRegression()), TWO_OUTPUTS, "several labels"),
        (make_pipeline(MLPClassifier(2, max_iter=2)), TWO_OUTPUTS, "several labels"),
    ],
)
def test_what_is_not_one_fitted_classifier_is_refused(model, targets, message):
    if targets is not None:
        fit(model, VALUES, targets)
    with pytest.raises(IncompatibleModel, match=message):
        describe(model)
