import numpy as np
import pytest

from tests.conformal import definitions
from tests.samples import (
    CLASSES,
    as_csv,
    blobs,
    coverage,
    outputs,
    probabilities_model,
    warning_codes,
)
from tests.servers import ok, problem


def register(server, name, classes=CLASSES, kind="probabilities"):
    return ok(server.post(name, "versions", kind=kind, classes=classes), 201)


def aliases(server, name):
    return ok(server.http.get(f"/models/{name}"))["aliases"]


@pytest.mark.parametrize("scope", ["marginal", "label", "label_max", "group"])
@pytest.mark.parametrize("score", ["aps", "lac", "raps", "saps", "top_k"])
def test_served_sets_equal_the_definitions(server, name, score, scope):
    register(server, name)
    data, new = outputs(90, 0), outputs(15, 1)["rows"]
    u, new_u = np.random.default_rng(0).random(90).tolist(), np.linspace(0, 1, 15).tolist()
    options = {"raps": {"raps_lambda": 0.2, "raps_k": 1}, "saps": {"saps_lambda": 0.3}}.get(
        score, {}
    )
    grouping = {"group_by": "site"} if scope == "group" else {}
    columns = [*CLASSES, "site"]
    rows = [[*row, "xy"[at % 2]] for at, row in enumerate(data["rows"])]
    sent = {"columns": columns, "rows": rows, "labels": data["labels"], "u": u}
    choices = {"score": score, "scope": scope, "randomization": "fresh", **options, **grouping}
    ok(server.post(name, "calibrate", **sent, **choices), 201)

    sent = {"columns": columns, "rows": [[*row, "xyz"[at % 3]] for at, row in enumerate(new)]}
    asked = {"u": new_u, "alpha": 0.25, "allow_empty": True, "include": ["p_values"]}
    answer = ok(server.post(name, "predict_set", **sent, **asked))
    labels = [CLASSES.index(label) for label in data["labels"]]
    stored = [
        (definitions.score(row[:3], label, each_u, score, **options), 0, label, row[3])
        for row, label, each_u in zip(rows, labels, u, strict=True)
    ]
    for at, row in enumerate(new):
        own = [[definitions.score(row, label, new_u[at], score, **options) for label in range(3)]]
        kept, p_values = definitions.set_and_p_values(
            stored, own, 0.25, "split", scope, "xyz"[at % 3]
        )
        assert answer["sets"][at] == [CLASSES[y] for y in sorted(kept, key=lambda y: -row[y])]
        assert answer["p_values"][at] == p_values


def test_too_few_rows_are_refused_and_leave_live_alone(server, name):
    probabilities_model(server, name)
    detail = problem(server.post(name, "calibrate", **outputs(5, 1)), 422, "too_few_rows")
    assert "at least 9 rows" in detail
    assert aliases(server, name) == {"live": 2}
    assert ok(server.post(name, "calibrate", **outputs(9, 1)), 201)["n"] == 9


def test_a_class_with_no_calibration_row_is_kept_with_a_warning(server, name):
    register(server, name)
    data = outputs(50, 0) | {"labels": ["ant", "bee"] * 25}
    version = ok(server.post(name, "calibrate", **data), 201)
    assert version["classes"] == CLASSES
    assert warning_codes(version) == ["class_without_rows"]
    assert "'cow'" in version["warnings"][0]["message"]
    by_label = ok(server.post(name, "calibrate", **data, scope="label"), 201)
    assert "too_few_rows" in warning_codes(by_label)
    assert "cow" in ok(server.post(name, "predict_set", rows=[[1, 0, 0]]))["sets"][0]


def test_true_labels_of_probability_zero_give_every_label_and_say_why(server, name):
    register(server, name)
    rows = [[0.5 + at / 100, 0.5 - at / 100, 0] for at in range(20)]
    version = ok(
        server.post(name, "calibrate", rows=rows, labels=["cow"] * 6 + ["ant", "bee"] * 7), 201
    )
    assert version["threshold"] == 1
    assert warning_codes(version) == ["zero_probabilities"]
    assert ok(server.post(name, "predict_set", rows=[[1, 0, 0]]))["sets"] == [CLASSES]


def test_unknown_labels_are_named(server, name):
    register(server, name)
    data = outputs(20, 0)
    data["labels"][7] = "yak"
    assert "'yak'" in problem(server.post(name, "calibrate", **data), 422, "unknown_label")


def test_options_are_inherited_and_dropped_where_they_do_not_apply(server, name):
    chosen = {"alpha": 0.2, "score": "raps", "raps_lambda": 0.3, "raps_k": 2, "scope": "label"}
    chosen |= {"randomization": "none", "seed": 7, "confidence": 0.8, "temperature": 1.5}
    probabilities_model(server, name, **chosen)
    heir = ok(server.post(name, "calibrate", **outputs(200, 1)), 201)
    assert {key: heir[key] for key in chosen} == chosen
    assert heir["base_version"] == 2
    off = {"score": "lac", "confidence": 0, "temperature": 1}
    plain = ok(server.post(name, "calibrate", **outputs(200, 1), **off), 201)
    dropped = ("raps_lambda", "raps_k", "confidence", "temperature")
    assert [plain[key] for key in dropped] == [None] * 4


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"raps_k": 2}, "raps_k"),
        ({"scope": "group"}, "group_by"),
        ({"scope": "label", "group_by": "ant"}, "group_by"),
        ({"u": [0.5] * 20}, "fresh"),
        ({"alhpa": 0.1}, "alhpa"),
        ({"alpha": 1}, "alpha"),
        ({"seed": True}, "seed"),
        ({"mode": "append"}, "no stored rows"),
    ],
)
def test_options_that_make_no_sense_are_refused(server, name, options, named):
    register(server, name)
    response = server.post(name, "calibrate", **outputs(20, 0), **options)
    assert named in problem(response, 422, "invalid_input")


@pytest.mark.parametrize("randomization", ["hashed", "fresh"])
def test_appending_equals_calibrating_on_all_the_rows(server, name, randomization):
    register(server, name)
    first, second = outputs(60, 0), outputs(40, 1)
    if randomization == "fresh":
        first["u"], second["u"] = np.linspace(0, 1, 60).tolist(), np.linspace(1, 0, 40).tolist()
    ok(server.post(name, "calibrate", **first, randomization=randomization), 201)
    appended = ok(server.post(name, "calibrate", **second, mode="append"), 201)
    problem(server.post(name, "calibrate", **second, mode="append"), 422, "rows_already_stored")
    at_once = ok(server.post(name, "calibrate", **{k: first[k] + second[k] for k in first}), 201)
    assert (appended["n"], appended["threshold"]) == (100, at_once["threshold"])


def test_training_rows_are_refused_in_every_descendant(server, name):
    training = blobs(200, 0)
    server.refitted(server.post(name, "refit", **training, estimator="naive_bayes", folds=4))
    problem(server.post(name, "calibrate", **training), 422, "rows_seen_in_training")
    response = server.post(name, "calibrate", **blobs(50, 1), mode="append")
    problem(response, 422, "rows_seen_in_training")
    child = ok(server.post(name, "calibrate", **blobs(50, 1)), 201)
    assert (child["method"], child["n_models"], child["n"]) == ("split", 4, 50)
    problem(server.post(name, "calibrate", **training), 422, "rows_seen_in_training")


def test_an_append_to_a_split_refit_takes_only_its_held_out_half(server, name):
    options = {"estimator": "naive_bayes", "method": "split"}
    server.refitted(server.post(name, "refit", **blobs(200, 0), **options))
    assert ok(server.post(name, "calibrate", **blobs(30, 1), mode="append"), 201)["n"] == 130


def test_rows_that_repeat_by_nature_pass_with_a_warning(server, name):
    def discrete(seed):
        data = blobs(300, seed)
        return data | {"rows": (np.array(data["rows"])[:, :2] > 0.9).astype(int).tolist()}

    server.refitted(server.post(name, "refit", **discrete(0), estimator="naive_bayes", folds=3))
    version = ok(server.post(name, "calibrate", **discrete(1)), 201)
    assert warning_codes(version) == ["repeated_rows"]
    assert "fresh" in version["warnings"][0]["message"]
    ok(server.post(name, "calibrate", **discrete(2), mode="append"), 201)
    response = server.post(name, "calibrate", **discrete(2), mode="append")
    problem(response, 422, "rows_already_stored")


def test_a_newer_upload_makes_the_base_ambiguous_until_it_is_calibrated(server, name):
    probabilities_model(server, name)
    register(server, name)
    detail = problem(server.post(name, "calibrate", **outputs(50, 1)), 409, "ambiguous_version")
    assert "?version=3" in detail
    problem(server.post(name, "refit", **outputs(50, 1)), 409, "ambiguous_version")
    ok(server.post(name, "calibrate", version=3, **outputs(50, 1), activate=False), 201)
    assert aliases(server, name) == {"live": 2}
    assert ok(server.post(name, "calibrate", **outputs(50, 1)), 201)["base_version"] == 2


def test_a_file_calibrates_as_json_does(server, name):
    as_json = probabilities_model(server, name, alpha=0.2)
    data = outputs(200, 0)
    table = as_csv(CLASSES[::-1], [row[::-1] for row in data["rows"]], data["labels"])
    response = server.post_file(name, "calibrate", table, label_column="label")
    assert ok(response, 201)["threshold"] == as_json["threshold"]
    assert response.headers["location"] == f"/models/{name}/versions/3"


def overconfident(n, seed, classes):
    data = outputs(n, seed, classes)
    return data | {"rows": (3 * np.log(np.array(data["rows"]) + 1e-12)).tolist()}


@pytest.mark.parametrize(
    "tuned", [{"temperature": "auto"}, {"score": "raps", "raps_lambda": "auto"}]
)
def test_tuned_calibrations_cover_and_leave_their_tuning_rows_out(server, name, tuned):
    classes = list(range(8))
    register(server, name, classes, "logits")
    new, covered, versions, sizes = overconfident(2000, 99, classes), [], [], []
    ok(server.post(name, "calibrate", **overconfident(2000, 98, classes)), 201)
    plain = ok(server.post(name, "evaluate", **new))["mean_size"]
    for seed in range(15):
        data = overconfident(500, seed, classes)
        versions.append(ok(server.post(name, "calibrate", **data, **({} if seed else tuned)), 201))
        sets = ok(server.post(name, "predict_set", rows=new["rows"], allow_empty=True))["sets"]
        covered.append(coverage(sets, new["labels"]))
        sizes.append(np.mean([len(each) for each in sets]))
    assert {version["n"] for version in versions} == {400}
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)
    assert np.mean(sizes) == pytest.approx(plain, rel=0.15)
    if "temperature" in tuned:
        temperatures = [version["temperature"] for version in versions]
        assert len(set(temperatures)) == 15
        assert np.mean(temperatures) == pytest.approx(3, abs=0.3)
    else:
        assert len({(version["raps_lambda"], version["raps_k"]) for version in versions}) > 1


def test_confidence_raises_the_threshold_and_the_floor(server, name):
    usual = probabilities_model(server, name, 300)
    assert usual["coverage_floor"]["probability"] == 0.95
    assert 0.86 < usual["coverage_floor"]["level"] < 0.9
    sure = ok(server.post(name, "calibrate", **outputs(300, 0), confidence=0.95), 201)
    assert sure["threshold"] > usual["threshold"]
    assert 0.9 <= sure["coverage_floor"]["level"] < 0.905
    detail = problem(server.post(name, "calibrate", **outputs(20, 0)), 422, "too_few_rows")
    assert "at least 29 rows" in detail
