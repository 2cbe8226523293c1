import io
import json
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from coverset.blackbox.sklearn.files.skops_file import load_model, load_new_model
from coverset.errors import TooLarge, UnsafeModel
from coverset.export import to_skops
from coverset.settings import Limits
from tests.blackbox.samples import numbers, people


def test_a_pandas_index_of_columns_is_saved_and_the_original_is_left_alone():
    frame, labels = people()
    columns = make_column_transformer((StandardScaler(), frame.select_dtypes("number").columns))
    model = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    loaded = load_model(to_skops(model))
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert isinstance(columns.transformers[0][2], pd.Index)


@pytest.mark.parametrize("dump", [to_skops, skops.io.dumps])
def test_weights_of_boolean_classes_survive(dump):
    model = LogisticRegression(class_weight={False: 1, True: 5})
    assert load_model(dump(model)).class_weight == {False: 1, True: 5}


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (FunctionTransformer(json.dumps), "json.dumps"),
        (FunctionTransformer(lambda rows: rows), "lambda"),
        (FunctionTransformer(np.load), "numpy.load"),
        (FunctionTransformer(partial(np.clip, a_min=0)), "partial of numpy.clip"),
        (FunctionTransformer(StandardScaler().fit), "StandardScaler"),
        (FunctionTransformer(CountVectorizer), "CountVectorizer"),
        (CountVectorizer(input="filename"), "file names"),
        (GridSearchCV(CountVectorizer(), {"input": ["content", "filename"]}), "file names"),
        (RandomizedSearchCV(SVC(), {"C": scipy.stats.uniform()}), "to_skops"),
        (make_pipeline(StandardScaler(), memory="cache"), "memory="),
    ],
)
def test_what_could_run_code_or_touch_files_is_refused(step, named):
    with pytest.raises(UnsafeModel, match=named):
        load_model(skops.io.dumps(make_pipeline(step, LogisticRegression())))


def set_node(tree, field, value):
    state = tree.tree_.__getstate__()
    state["nodes"] = state["nodes"].copy()
    state["nodes"][field][0] = value
    tree.tree_.__setstate__(state)


def forest():
    return RandomForestClassifier(2, random_state=0)


def histograms():
    return HistGradientBoostingClassifier(max_iter=1)


def first_nodes(model):
    return model._predictors[0][0].nodes


def neighbours(algorithm):
    return lambda: KNeighborsClassifier(algorithm=algorithm, leaf_size=5)


@pytest.mark.parametrize(
    ("make", "damage"),
    [
        (forest, lambda m: set_node(m[1], "left_child", 10**6)),
        (forest, lambda m: set_node(m[1], "right_child", 0)),
        (forest, lambda m: set_node(m[1], "right_child", -1)),
        (forest, lambda m: set_node(m[1], "feature", 4)),
        (forest, lambda m: setattr(m, "n_features_in_", 1)),
        (
            lambda: GradientBoostingClassifier(n_estimators=1),
            lambda m: setattr(m, "estimators_", np.tile(m.estimators_, 2)),
        ),
        (histograms, lambda m: first_nodes(m)["left"].fill(10**6)),
        (histograms, lambda m: first_nodes(m)["feature_idx"].fill(4)),
        (histograms, lambda m: first_nodes(m)["is_categorical"].fill(1)),
        (SVC, lambda m: m._n_support.fill(10**6)),
        (SVC, lambda m: setattr(m, "_intercept_", m._intercept_[:1])),
        (SVC, lambda m: setattr(m, "support_vectors_", m.support_vectors_[:2])),
        (neighbours("kd_tree"), lambda m: m._tree.get_arrays()[1].fill(10**6)),
        (neighbours("ball_tree"), lambda m: m._tree.get_arrays()[2]["idx_end"].fill(10**6)),
        (neighbours("ball_tree"), lambda m: m._tree.get_arrays()[2]["is_leaf"].fill(0)),
        (neighbours("brute"), lambda m: m._y.fill(7)),
        (LogisticRegression, lambda m: m.sparsify().coef_.indices.fill(10**6)),
    ],
)
def test_indices_out_of_range_are_refused(make, damage):
    model = make().fit(*numbers())
    load_model(to_skops(model))
    damage(model)
    with pytest.raises(UnsafeModel, match="out of range"):
        load_model(to_skops(model))


def test_a_sparse_matrix_counts_at_its_unpacked_size():
    data = skops.io.dumps(scipy.sparse.csr_matrix(np.ones((2000, 100))))
    assert sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()) < 10**5
    with pytest.raises(TooLarge, match="COVERSET_MAX_UNPACKED_BYTES"):
        load_new_model(data, Limits(max_unpacked_bytes=10**6))
