"""What every compiled step must do."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.compiled.steps import dispatch
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.export import parts
from tests.blackbox.compiled.models import CASES, fit, program_of, table_of


@pytest.fixture(scope="module", params=CASES)
def case(request):
    case = CASES[request.param]
    model = fit(case.estimator, *case.data(seed=0))
    schema, classes = describe(model)
    rows, _ = case.data(seed=1)
    for column in schema.columns:
        if column.holds_strings and column.takes_unseen:
            rows.loc[::9, column.name] = "never seen"
            rows.loc[::31, column.name] = "none"
    engine = CompiledModels([program_of(model, schema, classes)])
    return SimpleNamespace(model=model, rows=rows, table=table_of(schema, rows), engine=engine)


def test_equals_scikit_learn_on_new_rows(case):
    with warnings.catch_warnings(action="ignore"):
        if hasattr(case.model, "predict_proba"):
            expected = case.model.predict_proba(case.rows)
        else:
            expected = softmax(case.model.decision_function(case.rows), axis=1)
    np.testing.assert_allclose(case.engine.probabilities(case.table)[0], expected, 0, 1e-11)


def test_a_row_has_the_same_bits_in_any_batch(case):
    whole = case.engine.probabilities(case.table)
    cuts = [0, 1, 2, 5, 12, 77, 78, len(case.table)]
    for rows in map(slice, cuts, cuts[1:]):
        assert np.array_equal(case.engine.probabilities(case.table.take(rows)), whole[:, rows])


def test_every_step_that_compiles_has_a_case():
    tested = {type(part) for case in CASES.values() for part in parts(case.estimator)}
    # A fitted ColumnTransformer makes these of "passthrough".
    tested.add(dispatch.preprocessing.FunctionTransformer)
    assert {*dispatch.TRANSFORMERS, *dispatch.CLASSIFIERS} <= tested
