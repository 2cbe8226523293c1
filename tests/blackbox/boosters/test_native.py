"""The libraries' own files, against what the libraries answer."""

import json
import re
import struct
import sys

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from xgboost import XGBClassifier, XGBRegressor

from coverset.blackbox.boosters import cbm
from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.upload.checks import check_model
from coverset.blackbox.sklearn.upload.sandbox import inspect_model
from coverset.errors import IncompatibleModel, InvalidInput, NotRefittable, UnsafeModel
from coverset.export import to_skops
from coverset.settings import Limits
from tests.blackbox.samples import answers, numbers, people, refit, saved, table_of

FRAME = people(120)[0].drop(columns="id")
CODES = np.arange(120) % 3
CATEGORICAL = FRAME.astype({"city": "category", "floor": "category"})
NAMES = ["cow", "ant", "bee"]


def xgb(**params):
    return XGBClassifier(**{"n_estimators": 3, "enable_categorical": True, "n_jobs": 1} | params)


def lgb(**params):
    small = {"min_child_samples": 3, "min_data_per_group": 3}
    return LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1, **small, **params)


def cat(**params):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(iterations=6, depth=3, learning_rate=0.4, **quiet, **params)


def admitted(data, classes=None):
    return check_model(data, Limits(), classes)


def answer(found, rows):
    return answers([found.member], table_of(rows, found.schema), found.classes)[0]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "rows", "suffix"),
    [
        (xgb(), CATEGORICAL, "json"),
        (xgb(), CATEGORICAL, "ubj"),
        (xgb(booster="dart"), numbers(120)[0], "json"),
        (xgb(booster="gblinear"), numbers(120)[0], "ubj"),
        (lgb(), CATEGORICAL, "txt"),
        (lgb(linear_tree=True), numbers(120)[0], "txt"),
        (cat(cat_features=["city", "floor"]), FRAME, "cbm"),
        (cat(grow_policy="Lossguide"), numbers(120)[0], "cbm"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_answers_as_its_library(model, rows, suffix, n_classes):
    model = type(model)(**model.get_params()).fit(rows, CODES % n_classes)
    found = admitted(saved(model, suffix), NAMES[:n_classes])
    assert found.classes == tuple(NAMES[:n_classes])
    assert found.schema.named == (not isinstance(rows, np.ndarray))
    sent = rows.astype({"floor": str}) if rows is FRAME else rows
    np.testing.assert_allclose(answer(found, sent), model.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize(("make", "suffix"), [(xgb, "json"), (lgb, "txt")])
def test_categories_are_read_and_an_unseen_one_is_missing(make, suffix):
    model = make().fit(CATEGORICAL, CODES)
    found = admitted(saved(model, suffix))
    categories = [column.categories for column in found.schema.columns]
    assert categories == [(), ("007", "NA", "oslo"), (1, 2, 3), ()]
    blank = CATEGORICAL.assign(city=CATEGORICAL["city"].where(CODES < 0))
    np.testing.assert_allclose(
        answer(found, FRAME.assign(city="rome")), model.predict_proba(blank), atol=1e-6
    )


def test_catboost_keeps_its_labels_text_features_and_spellings():
    rows = FRAME.assign(
        note=np.array(["red apple pie", "blue sky", "old red barn"])[CODES * (FRAME["floor"] > 1)],
        member=CODES == 1,
    )
    model = cat(cat_features=["city", "member"], text_features=["note"])
    model.fit(rows, np.array(NAMES)[CODES])
    found = admitted(saved(model, "cbm"))
    assert found.classes == ("ant", "bee", "cow")
    assert [c.kind for c in found.schema.columns] == ["number", "text", "number", "text", "text"]
    np.testing.assert_allclose(
        answer(found, rows.assign(member=np.where(rows["member"], "true", "false"))),
        model.predict_proba(rows),
    )
    with pytest.raises(InvalidInput, match="labels of its own"):
        admitted(saved(model, "cbm"), ["a", "b", "c"])


@pytest.mark.parametrize("values", [(False, True), ("False", "True")])
def test_catboost_gets_booleans_and_gaps_as_it_learnt_them(values):
    cells = np.array([*values, "NA"], dtype=object)[CODES]
    rows = FRAME[["age"]].assign(flag=cells)
    model = cat(cat_features=["flag"]).fit(rows, CODES)
    sent = rows.assign(flag=np.array(["false", "true", None])[CODES])
    np.testing.assert_allclose(
        answer(admitted(saved(model, "cbm")), sent), model.predict_proba(rows)
    )


def test_xgboost_stops_at_its_best_round_and_softmax_gives_probabilities():
    values, labels = numbers()
    model = xgb(n_estimators=9, early_stopping_rounds=3, objective="multi:softmax")
    model.fit(values, labels, eval_set=[(values, np.roll(labels, 1))], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    indented = json.dumps(json.loads(saved(model, "json")), indent=2).encode()
    np.testing.assert_allclose(
        answer(admitted(indented), values), model.predict_proba(values), 1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("make", "rows", "suffix"),
    [
        (lambda _: lgb(num_leaves=4, reg_lambda=2, scale_pos_weight=3), CATEGORICAL, "txt"),
        (lambda _: lgb(colsample_bytree=0.6, extra_trees=True, random_state=4), CATEGORICAL, "txt"),
        (lambda n: cat(cat_features=["city"], class_weights=[1, 3, 2][:n]), FRAME, "cbm"),
    ],
    ids=["weighted", "random", "catboost"],
)
def test_a_refit_equals_the_library_s_fit_on_those_rows(make, rows, suffix, n_classes):
    codes, train = CODES % n_classes, np.arange(30, 120)
    found = admitted(saved(make(n_classes).fit(rows, codes), suffix), NAMES[:n_classes])
    _, refitted = refit(load_model(found.member.skops), rows, np.array(NAMES)[codes], [train])
    expected = make(n_classes).fit(rows.iloc[train], codes[train]).predict_proba(rows)
    np.testing.assert_allclose(refitted[0], expected[:, np.argsort(NAMES[:n_classes])], atol=1e-6)


@pytest.mark.parametrize(
    ("make", "suffix", "objective"),
    [
        (lgb, "txt", {"objective": "multiclass", "num_class": 2}),
        (cat, "cbm", {"loss_function": "MultiClass"}),
    ],
)
def test_a_fold_may_lack_a_class(make, suffix, objective):
    values, labels = numbers()
    model = load_model(admitted(saved(make().fit(values, labels), suffix)).member.skops)
    _, refitted = refit(model, values, labels, [np.flatnonzero(labels != 1)])
    assert not refitted[0][:, 1].any()
    own = make(**objective).fit(values[labels != 1], labels[labels != 1]).predict_proba(values)
    np.testing.assert_allclose(refitted[0][:, [0, 2]], own, atol=1e-6)


def test_a_file_that_records_too_little_says_why_it_cannot_be_refitted():
    values, labels = numbers()
    text = saved(lgb().fit(values, labels), "txt")
    for data, why in [
        (saved(xgb().fit(values, labels), "json"), "not the settings"),
        (text.partition(b"\nparameters:")[0], "does not record"),
        (text.replace(b"[forcedsplits_filename: ", b"[forcedsplits_filename: x"), "forcedsplits"),
    ]:
        with pytest.raises(NotRefittable, match=why):
            refit(load_model(admitted(data).member.skops), values, labels, [np.arange(60)])


def test_settings_that_name_files_or_machines_never_reach_the_library(tmp_path, monkeypatch):
    values, labels = numbers()
    text = saved(lgb().fit(values, labels), "txt").replace(b"[data: ", b"[data: rows.csv")
    native = load_model(admitted(text).member.skops)
    assert b"rows.csv" not in native.file_
    native.settings["learning"] |= {"output_model": "m", "num_leaves": "4 num_machines=2"}
    given, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *args: given.append(args[0]) or train(*args))
    refit(native, values, labels, [np.arange(60)])
    assert not {"data", "output_model", "num_leaves"} & given[0].keys()

    monkeypatch.chdir(tmp_path)
    model = CatBoostClassifier(iterations=2, verbose=0, thread_count=1, train_dir="logs")
    data = saved(model.fit(values, labels), "cbm")
    (tmp_path / "logs").rename(tmp_path / "old")
    refit(load_model(admitted(data).member.skops), values, labels, [np.arange(60)])
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_what_is_no_classifier_of_one_label_is_refused():
    values, labels = numbers()
    for model, suffix in [
        (XGBRegressor(n_estimators=2, n_jobs=1), "json"),
        (LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1), "txt"),
        (CatBoostRegressor(iterations=2, verbose=0, allow_writing_files=False), "cbm"),
    ]:
        with pytest.raises(IncompatibleModel, match="objective"):
            admitted(saved(model.fit(values, labels), suffix))
    with pytest.raises(IncompatibleModel, match="several labels"):
        admitted(saved(xgb().fit(values, np.eye(3)[labels]), "json"))


def test_xgboost_s_codes_are_served_only_where_they_were_the_input():
    values = np.column_stack([CODES, np.ones(120)])
    matrix = xgboost.DMatrix(values, CODES == 1, feature_types=["c", "q"], enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 2)
    found = admitted(bytes(booster.save_raw()))
    np.testing.assert_allclose(answer(found, values)[:, 1], booster.predict(matrix), 1e-6)
    booster.feature_names = ["city", "age"]
    with pytest.raises(IncompatibleModel, match="not their categories"):
        admitted(bytes(booster.save_raw()))


@pytest.mark.slow
@pytest.mark.parametrize(("make", "suffix"), [(xgb, "ubj"), (lgb, "txt"), (cat, "cbm")])
def test_a_missing_extra_a_cut_file_and_wrong_classes_are_named(make, suffix, monkeypatch):
    model = make().fit(*numbers())
    data, library = saved(model, suffix), type(model).__module__.partition(".")[0]
    with pytest.raises(InvalidInput, match="has 3 classes"):
        admitted(data, ["a", "b"])
    with pytest.raises(UnsafeModel, match="Save the model again"):
        # In the child: XGBoost crashes on UBJSON that is cut short.
        inspect_model(data[: -len(data) // 8], Limits())
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(IncompatibleModel, match=rf"coverset\[{library}\]"):
        inspect_model(data, Limits())


@pytest.mark.parametrize(
    ("make", "suffix", "field"),
    [
        (xgb, "json", rb'"split_indices":\['),
        (xgb, "json", rb'"tree_info":\['),
        (lgb, "txt", b"\nsplit_feature="),
        (lgb, "txt", b"\nnum_tree_per_iteration="),
        (lgb, "txt", b"\nnum_leaves="),
    ],
)
def test_an_index_out_of_range_is_refused(make, suffix, field):
    data = re.sub(b"(%b)" % field, rb"\g<1>99", saved(make().fit(*numbers()), suffix), count=1)
    with pytest.raises(UnsafeModel, match="out of range"):
        admitted(data)


@pytest.mark.parametrize(
    ("policy", "field"),
    [("SymmetricTree", 1), ("SymmetricTree", 2), ("SymmetricTree", 3), ("Depthwise", 10)],
)
def test_an_index_out_of_range_in_catboost_is_refused_also_within_skops(policy, field):
    data = saved(cat(grow_policy=policy).fit(*numbers()), "cbm")
    trees = cbm._Table(data, 8 + struct.unpack_from("<I", data, 8)[0]).table(1)
    edited = bytearray(data)
    struct.pack_into("<i", edited, trees._follow(trees._find(field)) + 4, 9999)
    native = load_model(admitted(data).member.skops)
    native.file_ = bytes(edited)
    for damaged in (native.file_, to_skops(native)):
        with pytest.raises(UnsafeModel, match="out of range"):
            admitted(damaged)
