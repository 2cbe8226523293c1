"""Outputs as other tools give them, through a real server."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest

from coverset.blackbox.outputs.scores import read_scores
from coverset.conformal.tuning import fit_temperature
from coverset.errors import InvalidInput
from coverset.tables.read.multi_label import refuse_tag_lists
from tests.servers import ok, problem

CLASSES = list("abcdef")
PROBABILITIES = {"include": ["probabilities"]}


def draw(n, seed, n_classes=6, spread=0.5):
    random = np.random.default_rng(seed)
    beliefs = random.dirichlet([spread] * n_classes, size=n)
    return beliefs, (beliefs.cumsum(axis=1) < random.random((n, 1))).sum(axis=1)


def labelled(n, seed, k, scale=float):
    beliefs, truths = draw(n, seed)
    outputs = [
        [{"label": CLASSES[at], "score": scale(row[at])} for at in np.argsort(-row)[:k]]
        for row in beliefs
    ]
    return {"outputs": outputs, "labels": [CLASSES[at] for at in truths]}


def shared_out(output):
    listed = {each["label"]: each["score"] for each in output}
    return [listed.get(c, (1 - math.fsum(listed.values())) / (6 - len(listed))) for c in CLASSES]


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def json_lines(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join(json.dumps(dict(zip(columns, row, strict=True))) for row in rows)


def declare(server, name, kind, classes=CLASSES):
    ok(server.post(name, "versions", kind=kind, classes=classes), 201)


@pytest.fixture(scope="module")
def models(server):
    """A calibrated model of each kind with six classes, and one with two."""
    beliefs, truths = draw(200, 9, 2)
    for kind, scale in (("probabilities", float), ("logits", math.log)):
        declare(server, f"six-{kind}", kind)
        ok(server.post(f"six-{kind}", "calibrate", **labelled(300, 0, 6, scale)), 201)
        declare(server, f"two-{kind}", kind, ["ham", "spam"])
        numbers = beliefs[:, 1] if scale is float else np.log(beliefs[:, 1] / beliefs[:, 0])
        labels = [["ham", "spam"][at] for at in truths]
        rows = numbers[:, None].tolist()
        assert (
            ok(server.post(f"two-{kind}", "calibrate", rows=rows, labels=labels), 201)["n"] == 200
        )
    return server


def test_a_top_k_is_the_same_as_rows_with_the_rest_shared_out(server, name):
    given, new = labelled(300, 1, 4), labelled(200, 2, 4)["outputs"]
    declare(server, name, "probabilities")
    first = ok(server.post(name, "calibrate", **given), 201)
    rows = list(map(shared_out, given["outputs"]))
    second = ok(server.post(name, "calibrate", rows=rows, labels=given["labels"]), 201)
    assert (first["threshold"], codes(first)) == (second["threshold"], [])
    expected = ok(server.post(name, "predict_set", rows=list(map(shared_out, new))))["sets"]
    objects = [{each["label"]: each["score"] for each in reversed(row)} for row in new]
    for outputs in (new, objects):
        assert ok(server.post(name, "predict_set", outputs=outputs))["sets"] == expected
        file = json_lines(outputs=outputs)
        assert ok(server.post_file(name, "predict_set", file))["sets"] == expected
    trial = ok(server.post(name, "calibrate", **labelled(200, 3, 4), dry_run=True))
    assert trial["live"]["version"] == second["version"]


@pytest.mark.parametrize(
    ("kind", "scale"),
    [("probabilities", float), ("logits", math.log), ("logits", lambda p: math.log(p) + 7)],
)
@pytest.mark.parametrize(("k", "too_few"), [(2, True), (4, False)])
def test_any_top_k_covers_and_a_short_one_is_reported(server, name, kind, scale, k, too_few):
    declare(server, name, kind)
    version = ok(server.post(name, "calibrate", **labelled(1500, 4, k, scale)), 201)
    test = labelled(1500, 5, k, scale)
    report = ok(server.post(name, "evaluate", **test))
    assert report["coverage"] == pytest.approx(0.9, abs=0.035)
    assert codes(version) == codes(report) == ["too_few_outputs"] * too_few
    for alpha, expected in ((0.005, ["too_few_outputs"]), (0.8, [])):
        answer = ok(server.post(name, "predict_set", outputs=test["outputs"][:20], alpha=alpha))
        assert codes(answer) == expected


def test_groups_ids_and_unlabelled_lines_go_beside_outputs(server, name):
    given, sites = labelled(300, 6, 5), ["north", "south", "south"] * 100
    records, scope = [{"site": site} for site in sites], {"scope": "group", "group_by": "site"}
    declare(server, name, "probabilities")
    assert "beside `outputs`" in problem(
        server.post(name, "calibrate", **given, **scope), 422, "invalid_input"
    )
    ok(server.post(name, "calibrate", **given, records=records, **scope), 201)
    file = json_lines(
        outputs=[{"a": 1}, *given["outputs"]], site=["east", *sites], y=[None, *given["labels"]]
    )
    assert ok(server.post_file(name, "calibrate", file, label_column="y", **scope), 201)["n"] == 300
    new = labelled(300, 7, 5)
    rows = [[*shared_out(row), site] for row, site in zip(new["outputs"], sites, strict=True)]
    expected = ok(server.post(name, "predict_set", rows=rows))["sets"]
    ids = list(map(str, range(300)))
    for version, beside in ((2, {"records": records}), (3, {"rows": [[each] for each in sites]})):
        answer = server.post(
            name, "predict_set", version, outputs=new["outputs"], ids=ids, **beside
        )
        assert ok(answer)["sets"] == expected
    report = ok(server.post(name, "evaluate", **new, records=records))
    assert {each["group"]: each["n"] for each in report["by_group"]} == {"north": 100, "south": 200}
    short = server.post(name, "predict_set", outputs=new["outputs"], records=records[:2])
    assert "300 entries for the 2 rows" in problem(short, 422, "invalid_input")


def test_tokens_add_up_and_those_of_no_class_take_their_mass_away(models):
    masses = {"The": 0.4, "b": 0.2, " B": 0.1, "a": 0.22}
    tokens = [{"token": t, "logprob": math.log(p), "bytes": []} for t, p in masses.items()]
    answer = ok(models.post("six-logits", "predict_set", outputs=[tokens], **PROBABILITIES))
    assert answer["probabilities"][0] == pytest.approx(np.array([22, 30, 2, 2, 2, 2]) / 60)
    assert "best_token_no_class" in codes(answer)


def test_an_unlisted_logit_is_always_behind_the_listed_ones():
    random = np.random.default_rng(0)
    logits = random.normal(random.normal(0, 5, (300, 1)), 3, (300, 3)).tolist()
    outputs = [dict(zip("def", row, strict=True)) for row in logits]
    outputs.append({"d": 0.0, "e": -30, "f": -40})
    scores = read_scores(outputs, CLASSES, str, logits=True)
    assert (scores.values[:, :3].max(axis=1) < scores.values[:, 3:].min(axis=1)).all()
    assert (scores.unlisted == [True] * 3 + [False] * 3).all()


@pytest.mark.parametrize(
    ("model", "body", "words"),
    [
        ("six-probabilities", {"outputs": [{"a": 1}, {"LABEL_0": 1}]}, "outputs[1]: 'LABEL_0'"),
        ("six-probabilities", {"outputs": [{"a": 0.5, "A": 0.2}]}, "twice"),
        ("six-probabilities", {"outputs": [{"a": -0.5}]}, "`logits`"),
        ("six-probabilities", {"outputs": [{"a": 0.9, "b": 0.8}]}, "Multi-label"),
        ("six-probabilities", {"outputs": [{"a": True}]}, "finite number"),
        ("six-probabilities", {"outputs": [[]]}, "no scores"),
        ("six-probabilities", {"outputs": [0.4]}, "no scores"),
        ("six-probabilities", {"outputs": [[{"label": "a"}]]}, "not a label with its score"),
        ("six-probabilities", {"outputs": {"a": 1}}, "an entry for each row"),
        ("six-probabilities", {"outputs": [{"a": 1}], "rows": [[1, 0, 0, 0, 0, 0]]}, "not both"),
        ("six-logits", {"outputs": [{"a": None}]}, '"-inf"'),
        ("six-logits", {"outputs": [{"a": 4.5}]}, "one raw logit"),
        ("six-logits", {"outputs": [dict.fromkeys(CLASSES, "-inf")]}, "every class"),
        ("six-logits", {"rows": [[-1e300] * 6]}, "every class"),
        ("six-logits", {"rows": [[1e300, 0, 0, 0, 0, 0]]}, "out of range"),
        ("two-probabilities", {"rows": [[0.2], [1.7]]}, "rows[1]"),
        ("two-probabilities", {"records": [{"p": 0.2, "q": 0.8}]}, "lacks the column"),
        ("iris", {"outputs": [{"setosa": 1}]}, "probabilities and logits"),
    ],
)
def test_a_refusal_names_the_cause(models, model, body, words):
    assert words in ok(models.post(model, "predict_set", **body), 422)["detail"]


def test_outputs_that_name_no_class_cannot_calibrate(models):
    body = {"outputs": [{"LABEL_0": -0.1, "LABEL_1": -3}] * 20, "labels": ["a"] * 20}
    assert "LABEL_0" in problem(
        models.post("six-logits", "calibrate", **body), 422, "unknown_label"
    )


@pytest.mark.parametrize(("kind", "number"), [("probabilities", 0.8), ("logits", math.log(4))])
def test_one_number_stands_for_two_classes(models, kind, number):
    def read(**body):
        return ok(models.post(f"two-{kind}", "predict_set", **body, **PROBABILITIES))

    def upload(text, **fields):
        return ok(models.post_file(f"two-{kind}", "predict_set", text, **fields, **PROBABILITIES))

    for answer in (
        read(rows=[[number]]),
        read(outputs=[number]),
        read(records=[{"score": number}]),
        read(outputs=[{"label": "spam", "score": 0.8 if number == 0.8 else math.log(0.8)}]),
        upload(f"{number}\n"),
        upload(f"id,spam\nm1,{number}\n", id_column="id"),
        upload(json_lines(outputs=[number])),
    ):
        assert answer["probabilities"] == [pytest.approx([0.2, 0.8])]
    assert upload(f"P(ham)\n{number}\n")["probabilities"] == [pytest.approx([0.8, 0.2])]


def test_one_number_beside_a_group_needs_a_name(server, name):
    beliefs, truths = draw(200, 8, 2)
    frame = pd.DataFrame({"ward": [0, 1] * 100, "p": beliefs[:, 1], "y": truths})
    declare(server, name, "probabilities", [0, 1])
    options = {"label_column": "y", "scope": "group", "group_by": "ward"}
    ok(server.post_file(name, "calibrate", frame.to_csv(index=False), **options), 201)
    answer = server.post(name, "predict_set", records=[{"p": 0.75, "ward": 1}], **PROBABILITIES)
    assert ok(answer)["probabilities"] == [[0.25, 0.75]]
    problem(server.post(name, "predict_set", rows=[[0.0, 1.0]]), 422, "invalid_input")


def test_a_hundred_probabilities_may_be_rounded_to_two_decimals(server, name):
    beliefs, truths = draw(300, 0, 100, 0.1)
    rounded = beliefs.round(2)
    assert np.abs(rounded.sum(axis=1) - 1).max() > 0.05
    declare(server, name, "probabilities", list(range(100)))
    ok(server.post(name, "calibrate", rows=rounded.tolist(), labels=truths.tolist()), 201)
    ok(server.post(name, "predict_set", rows=rounded.astype(np.float32).tolist()))
    for row in ([0.4] + [0] * 99, [0.7, 0.4] + [0] * 98, [0] * 100):
        problem(server.post(name, "predict_set", rows=[row]), 422, "invalid_input")


@pytest.mark.parametrize("mask", [-math.inf, -3.4028235e38, -1.7976931348623157e308])
def test_a_masked_logit_has_probability_zero(models, mask):
    frame = pd.DataFrame([[0, 0, mask, mask, 0, 0]], columns=CLASSES, dtype=float)
    record, parquet = frame.to_dict("records"), io.BytesIO()
    frame.to_parquet(parquet)
    bodies = [{"rows": frame.values.tolist()}, {"records": record}, {"outputs": record}]
    files = [frame.to_csv(index=False), parquet.getvalue(), json.dumps(record[0])]
    answers = [
        models.http.post("/models/six-logits/predict_set", content=json.dumps(body | PROBABILITIES))
        for body in bodies
    ] + [
        models.post_file("six-logits", "predict_set", file, **PROBABILITIES)
        for file in (*files, json_lines(outputs=record))
    ]
    for answer in answers:
        assert ok(answer)["probabilities"] == [[0.25, 0.25, 0, 0, 0.25, 0.25]]


def test_minus_infinity_is_still_text_in_a_string_and_no_feature_or_label(models):
    def post(route, text):
        return models.http.post(f"/models/{route}", content=text)

    body = '{"rows": [[0, 0, 0, 0, 0, -Infinity]], "ids": ["\\" -Infinity"]}'
    assert ok(post("six-logits/predict_set", body))["ids"] == ['" -Infinity']
    ok(post("iris/predict_set", '{"rows": [[1, 2, 3, -Infinity]]}'), 422)
    ok(post("six-logits/evaluate", '{"rows": [[0, 0, 0, 0, 0, 0]], "labels": [-Infinity]}'), 422)


def test_a_masked_true_label_does_not_decide_the_temperature():
    beliefs, truths = draw(500, 0, spread=1)
    logits = 3 * np.log(beliefs)
    logits[0, truths[0]] = -3.4e38
    assert fit_temperature(logits, truths, logits=True) == pytest.approx(3, rel=0.2)


def test_multi_label_is_named_as_such(models, name):
    random = np.random.default_rng(0)
    tags = [
        "|".join(np.array(list("abcdefghij"))[random.random(10) < 0.3]) or "a" for _ in range(600)
    ]
    table = pd.DataFrame({"x": random.random(600), "tags": tags})
    row = [[1, 0, 0, 0, 0, 0]]
    for answer in (
        models.post("six-probabilities", "predict_set", rows=[[0.9, 0.8, 0.1, 0, 0, 0]]),
        models.post_file("six-probabilities", "predict_set", "0.1,0.2,0.1,0,0,0\n"),
        models.post("six-probabilities", "evaluate", rows=row, labels=["a|b"]),
        models.post("six-probabilities", "calibrate", rows=row, labels=[["a", "b"]]),
        models.post(name, "refit", rows=table[["x"]].values.tolist(), labels=tags),
        models.post_file(name, "refit", table.to_csv(index=False), label_column="tags"),
    ):
        detail = ok(answer, 422)["detail"]
        assert "Multi-label classification is not served" in detail
        assert "logits" not in detail


def test_paths_are_not_taken_for_tags():
    refuse_tag_lists([f"aisle {a}|shelf {b}" for a in range(20) for b in range(20)])
    with pytest.raises(InvalidInput):
        refuse_tag_lists([f"tag {a}|tag {b}" for a in range(20) for b in range(a)])
