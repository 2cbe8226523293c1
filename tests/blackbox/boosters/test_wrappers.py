import json
import re
import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier
from xgboost.callback import EarlyStopping

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.upload.checks import check_model
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.blackbox.sklearn.upload.sandbox import inspect_model
from coverset.errors import IncompatibleModel, UnsafeModel
from coverset.export import to_skops
from coverset.settings import Limits
from tests.blackbox.samples import numbers, people, refit, served


def xgboost():
    return XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)


def lightgbm(**params):
    return LGBMClassifier(
        n_estimators=3, min_child_samples=3, min_data_per_group=3, verbose=-1, n_jobs=1, **params
    )


def on_arrays(booster):
    return booster, numbers(90)[0]


def on_categoricals(booster):
    frame = people()[0].drop(columns="id").astype({"city": "category", "floor": "category"})
    frame.loc[0, "city"] = np.nan
    return booster, frame


def in_a_pipeline(booster):
    columns = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["age"]))
    return make_pipeline(columns, booster), people()[0]


LABELS = np.arange(90) % 3
each_library = pytest.mark.parametrize("make", [xgboost, lightgbm])


@each_library
@pytest.mark.parametrize("arrange", [on_arrays, on_categoricals, in_a_pipeline])
def test_served_and_refitted_as_the_library_would(make, arrange):
    model, rows = arrange(make())
    model.fit(rows, LABELS)
    _, predict = served(model)
    np.testing.assert_allclose(predict(rows), model.predict_proba(rows), atol=1e-6)
    np.testing.assert_allclose(predict(rows[4:5]), model.predict_proba(rows)[4:5], atol=1e-6)

    names, train = np.array(["ant", "bee", "cow"])[LABELS], np.flatnonzero(LABELS != 1)
    _, answer = refit(model, rows, names, [train])
    expected = arrange(make())[0].fit(rows[LABELS != 1], LABELS[train] // 2).predict_proba(rows)
    np.testing.assert_allclose(answer[0][:, [0, 2]], expected, atol=1e-6)
    assert not answer[0][:, 1].any()


@pytest.mark.parametrize(
    ("make", "objective"), [(xgboost, "multi:softmax"), (lightgbm, "multiclass")]
)
def test_a_stated_number_of_classes_does_not_bind_a_fold(make, objective):
    values, labels = numbers()
    train = np.flatnonzero(labels != 2)
    model = make().set_params(objective=objective, num_class=3).fit(values, labels)
    _, answer = refit(model, values, labels, [train])
    expected = make().fit(values[train], labels[train]).predict_proba(values)
    np.testing.assert_allclose(answer[0][:, :2], expected, atol=1e-6)


@each_library
@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_a_model_that_stopped_early_is_refitted_without_a_validation_set(make):
    values, labels = numbers()
    model = make().set_params(early_stopping_rounds=2)
    model.fit(values, labels, eval_set=[(values[:9], labels[:9])])
    _, answer = refit(model, values, labels, [np.arange(60)])
    np.testing.assert_allclose(answer[0], make().fit(values, labels).predict_proba(values), 1e-6)


@each_library
def test_an_upload_lists_its_native_categories(make):
    model, rows = on_categoricals(make())
    found = check_model(to_skops(model.fit(rows, LABELS)), Limits())
    categories = [column.categories for column in found.schema.columns]
    assert categories == [(), ("007", "NA", "oslo"), (1, 2, 3), ()]


def test_categories_that_xgboost_has_garbled_are_refused():
    model, rows = on_categoricals(xgboost())
    rows["city"] = rows["city"].cat.rename_categories({"NA": "Åland"})
    with pytest.raises(IncompatibleModel, match="ASCII"):
        served(model.fit(rows, LABELS))


@each_library
def test_without_the_extra_the_error_names_it(make, monkeypatch):
    data = to_skops(make().fit(*numbers()))
    monkeypatch.setitem(sys.modules, make.__name__, None)
    with pytest.raises(IncompatibleModel, match=rf"coverset\[{make.__name__}\]"):
        load_model(data)


@pytest.mark.parametrize("name", ["forcedsplits_filename", "fs", "num_machines", "output_model"])
def test_lightgbm_settings_that_name_files_or_machines_are_refused(name):
    with pytest.raises(UnsafeModel, match=name):
        load_model(to_skops(lightgbm(**{name: "2"})))


def lightgbm_file_with(monkeypatch, *edits):
    model = lightgbm().fit(*numbers())
    state = model.booster_.__getstate__()
    for pattern, replacement in edits:
        state["_handle"] = re.sub(pattern, replacement, state["_handle"], count=1)
    monkeypatch.setattr(type(model.booster_), "__getstate__", lambda _: state)
    return to_skops(model)


@pytest.mark.parametrize("field", ["left_child", "split_feature"])
def test_lightgbm_indices_out_of_range_are_refused(field, monkeypatch):
    edits = [(rf"\n{field}=-?\d+", f"\n{field}=999"), (r"tree_sizes=.*\n", "")]
    with pytest.raises(UnsafeModel, match="out of range"):
        load_model(lightgbm_file_with(monkeypatch, *edits))


@pytest.mark.slow
def test_a_file_that_makes_lightgbm_abort_is_refused(monkeypatch):
    data = lightgbm_file_with(monkeypatch, (r"tree_sizes=", "tree_sizes=1"))
    with pytest.raises(UnsafeModel, match="crashed"):
        inspect_model(data, Limits())


@pytest.mark.parametrize("field", ["right_children", "split_indices"])
def test_xgboost_indices_out_of_range_are_refused(field):
    model = xgboost().fit(*numbers())
    saved = json.loads(model.get_booster().save_raw("json"))
    saved["learner"]["gradient_booster"]["model"]["trees"][0][field][0] = (
        999 if field == "split_indices" else 0
    )
    model.get_booster().load_model(bytearray(json.dumps(saved).encode()))
    with pytest.raises(UnsafeModel, match="out of range"):
        load_model(to_skops(model))


def test_xgboost_with_an_early_stopping_callback_is_served_and_refitted():
    values, labels = numbers()
    model = xgboost().set_params(callbacks=[EarlyStopping(rounds=2)])
    model.fit(values, labels, eval_set=[(values[:9], labels[:9])], verbose=False)
    np.testing.assert_allclose(served(model)[1](values), model.predict_proba(values), atol=1e-6)
    _, answer = refit(model, values, labels, [np.arange(60)])
    np.testing.assert_allclose(answer[0], model.predict_proba(values), atol=1e-6)


def test_other_names_for_the_number_of_threads_do_not_win(monkeypatch):
    models = (XGBClassifier(n_estimators=2, nthread=2), lightgbm(num_threads=2))
    first, second = loaded = [load_model(to_skops(model.fit(*numbers()))) for model in models]
    SklearnModels(loaded, *describe(first))
    config = json.loads(first.get_booster().save_config())
    assert config["learner"]["generic_param"]["nthread"] == "1"
    assert "nthread" not in first.get_xgb_params()
    given = {}
    monkeypatch.setattr(second.booster_, "predict", lambda _, **settings: given.update(settings))
    second.predict_proba(numbers()[0], raw_score=True)
    assert given["num_threads"] == 1
