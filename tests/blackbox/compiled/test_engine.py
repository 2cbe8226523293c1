import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from coverset.blackbox.base import BadRow
from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.compiled.instructions import PROGRAM_FORMAT
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.tables.schema import Column
from coverset.tables.table import Table
from tests.blackbox.compiled.models import (
    CASES,
    fit,
    forest,
    hist,
    logistic,
    make_data,
    program_of,
    table_of,
)


def served(estimator, x, y):
    model = fit(estimator, x, y)
    return model, CompiledModels([program_of(model)]), table_of(describe(model)[0], x)


@pytest.mark.parametrize("name", ["one-hot", "ordinal", "histogram, categories", "sparse svc"])
def test_fold_models_may_lack_classes_and_categories(name):
    x, y = CASES[name].data(0)
    folds = [y >= 0, y != 1, y >= 2, (x["colour"] != "red") & x["town"].notna()]
    models = [fit(CASES[name].estimator, x[rows], y[rows]) for rows in folds]
    schema, classes = describe(models[0])
    engine = CompiledModels([program_of(model, schema, classes) for model in models])
    expected = np.zeros((4, len(x), 4))
    for shares, model in zip(expected, models, strict=True):
        shares[:, model.classes_] = model.predict_proba(x)
    actual = engine.probabilities(table_of(schema, x))
    np.testing.assert_allclose(actual, expected, 0, 1e-11)
    assert not actual[1, :, 1].any()
    assert engine.n_models == 4


def test_a_fold_refuses_a_category_that_its_encoder_refuses():
    case = CASES["one-hot, strict"]
    x, y = case.data(0)
    schema, classes = describe(fit(case.estimator, x, y))
    kept = (x["colour"] != "grey") & x["colour"].notna()
    table = table_of(schema, x)
    program = program_of(fit(case.estimator, x[kept], y[kept]), schema, classes, table)
    filled = x["colour"].notna().values
    with pytest.raises(BadRow, match="'grey' in column 'colour'") as refusal:
        CompiledModels([program]).probabilities(table.take(filled))
    assert refusal.value.row == list(x["colour"][filled]).index("grey")
    with pytest.raises(BadRow, match="missing value in column 'colour'"):
        CompiledModels([program]).probabilities(table.take(~filled))


@pytest.mark.parametrize(("estimator", "value"), [(forest(), 1e39), (logistic(), np.nan)])
def test_a_row_without_an_answer_is_refused(estimator, value):
    _, engine, table = served(estimator, *make_data(0))
    table.values[150, 0] = value
    with pytest.raises(BadRow) as refusal:
        engine.probabilities(table)
    assert refusal.value.row == 150


@pytest.mark.parametrize(
    "estimator", [forest().set_params(n_estimators=40), hist().set_params(max_iter=7)]
)
def test_more_trees_than_are_walked_together(estimator):
    x, y = make_data(0, n_classes=3, gaps=True)
    model, engine, table = served(estimator, x, y)
    whole = engine.probabilities(table)
    np.testing.assert_allclose(whole[0], model.predict_proba(x), 0, 1e-11)
    assert np.array_equal(engine.probabilities(table.take(slice(1))), whole[:, :1])


def test_a_tree_hundreds_of_levels_deep():
    x, y = make_data(0, n_classes=2, n_rows=600)
    x = x[["a"]].assign(a=np.arange(600.0))
    model, engine, table = served(DecisionTreeClassifier(), x, y)
    assert model.get_depth() > 500
    assert np.array_equal(engine.probabilities(table)[0], np.eye(2)[y])


def test_table_shapes():
    _, engine, table = served(forest(), *make_data(0))
    expected = engine.probabilities(table)
    wider = replace(table.schema, columns=(*table.schema.columns, Column("site", feature=False)))
    values = np.column_stack([table.values, np.ones(len(table))])
    assert np.array_equal(engine.probabilities(Table(wider, values)), expected)
    assert np.array_equal(engine.probabilities(table.take(slice(0, None, 2))), expected[:, ::2])
    assert engine.probabilities(table.take(slice(0))).shape == (1, 0, 4)
    with pytest.raises(ValueError, match="3 columns, not 4"):
        engine.probabilities(Table(table.schema, table.values[:, :3]))


def test_threads_share_an_engine():
    _, engine, table = served(forest(), *make_data(0))
    tables = [table.take(slice(start, None)) for start in range(64)]
    expected = engine.probabilities(table)
    with ThreadPoolExecutor(4) as pool:
        for start, actual in enumerate(pool.map(engine.probabilities, tables)):
            assert np.array_equal(actual, expected[:, start:])


def test_programs_that_cannot_run_are_refused():
    two, four = (program_of(fit(forest(), *make_data(0, n_classes=n))) for n in (2, 4))
    with pytest.raises(ValueError, match="same classes"):
        CompiledModels([two, four])
    with pytest.raises(ValueError, match="compile it again"):
        CompiledModels([np.int64(PROGRAM_FORMAT + 1).tobytes() + two[8:]])


def test_the_engine_imports_no_heavy_library():
    script = (
        "import sys; from coverset.blackbox.compiled.engine import warm_up; warm_up();"
        "print({'sklearn', 'pandas', 'scipy.stats', 'skops'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
