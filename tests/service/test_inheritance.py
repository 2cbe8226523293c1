"""What a second call keeps of the first one's choices."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from coverset import Client
from coverset.errors import InvalidInput
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem

QUICK = {"estimator": "naive_bayes", "folds": 3}
PROMISE = {"alpha": 0.02, "scope": "label", "score": "raps", "raps_k": 2, "seed": 4}


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


def chosen(version, names=PROMISE):
    return {name: getattr(version, name) for name in names}


def test_a_new_model_keeps_the_promise_of_the_live_one(client, name):
    model = GaussianNB().fit(*blobs(100, 0).values())
    client.push(name, model, *blobs(400, 1).values(), **PROMISE)
    assert chosen(client.push(name, model, *blobs(400, 2).values())) == PROMISE
    client.push(name, model)
    assert client.dry_run(name, *blobs(400, 3).values(), version=3).alpha == 0.02
    assert chosen(client.calibrate(name, *blobs(400, 3).values(), version=3)) == PROMISE
    assert chosen(client.refit(name, *blobs(400, 4).values(), version=3, folds=3)) == PROMISE
    client.push(name, model)
    heir = client.refit(name, *blobs(400, 5).values(), version=6)
    assert (chosen(heir), heir.n_models) == (PROMISE, 3)


def test_a_new_registration_keeps_the_column_to_group_by(server, name):
    def with_sites(seed):
        data = outputs(200, seed)
        rows = [[*row, "ns"[at % 2]] for at, row in enumerate(data["rows"])]
        return data | {"rows": rows, "columns": [*CLASSES, "site"]}

    probabilities_model(server, name)
    ok(server.post(name, "calibrate", **with_sites(1), group_by="site"), 201)
    ok(server.post(name, "versions", kind="logits", classes=CLASSES), 201)
    assert ok(server.post(name, "calibrate", version=4, **with_sites(2)), 201)["group_by"] == "site"


def test_confidence_outlasts_a_refit(client, name):
    model = GaussianNB().fit(*blobs(100, 0).values())
    client.push(name, model, *blobs(300, 1).values(), confidence=0.9, temperature=2)
    kept = client.refit(name, *blobs(300, 2).values())
    assert (kept.method, kept.confidence, kept.temperature) == ("split", 0.9, 2)
    aside = client.refit(name, *blobs(300, 3).values(), method="cv_plus", folds=3)
    assert (aside.confidence, aside.warnings[-1].code) == (None, "options_set_aside")
    back = client.calibrate(name, *blobs(300, 4).values())
    assert (back.confidence, back.temperature) == (0.9, 2)


def visits(seed, patients=40):
    data = blobs(5 * patients, seed)
    frame = pd.DataFrame(data["rows"], columns=list("abc"))
    return frame.assign(patient=[f"p{at // 5}" for at in frame.index], label=data["labels"])


@pytest.mark.parametrize("way", ["file", "position", "frame"])
def test_the_group_column_is_inherited_and_never_a_feature(client, name, tmp_path, way):
    frame = data = visits(0)
    if way != "frame":
        frame.to_csv(data := tmp_path / "visits.csv", index=False)
    client.refit(name, data, "label", groups=4 if way == "position" else "patient", **QUICK)
    for options in ({}, {"estimator": "logistic_regression", "exclude": []}):
        heir = client.refit(name, data, "label", **options)
        assert (heir.columns, heir.guarantee.proven) == (list("abc"), None)

    bare = frame.drop(columns="patient")
    with pytest.raises(InvalidInput, match=r"'patient'.*`ungrouped`"):
        client.refit(name, bare, "label")
    client.calibrate(name, visits(1).drop(columns="patient"), "label", activate=True)
    with pytest.raises(InvalidInput, match="had groups"):
        client.refit(name, bare, "label")
    free = client.refit(name, data, "label", ungrouped=True, activate=True, **QUICK)
    assert (free.columns, bool(free.guarantee.proven)) == (list("abc"), True)
    assert client.refit(name, bare, "label").guarantee.proven


def test_groups_that_came_as_a_list_must_come_again(server, name):
    data, groups = blobs(90, 0), [at // 3 for at in range(90)]
    server.refitted(server.post(name, "refit", **data, groups=groups, **QUICK))
    assert "had groups" in problem(server.post(name, "refit", **data), 422, "invalid_input")
    both = server.post(name, "refit", **data, groups=groups, ungrouped=True)
    assert "ungrouped" in problem(both, 422, "invalid_input")
    absent = server.post(name, "refit", **data, group_column="ward")
    assert "'ward'" in problem(absent, 422, "invalid_input")


def tickets(n, seed):
    random = np.random.default_rng(seed)
    teams = random.integers(6, size=n)
    words = [[f"w{word}" for word in random.integers(300, size=7)] for _ in teams]
    return pd.DataFrame(
        {
            "message": [
                " ".join([*rest, f"topic{y}"]) for rest, y in zip(words, teams, strict=True)
            ],
            "postcode": random.choice([1010, 2020, 3030], n),
            "outcome": teams,
            "team": teams,
        }
    )


def test_a_named_estimator_keeps_each_columns_kind(client, name):
    columns = make_column_transformer(
        (TfidfVectorizer(), "message"), (OneHotEncoder(), ["postcode"])
    )
    train = tickets(300, 0)
    model = make_pipeline(columns, LogisticRegression(C=50)).fit(train.iloc[:, :3], train["team"])
    uploaded = client.push(name, model, tickets(200, 1), "team")
    for estimator in ("logistic_regression", "random_forest", None):
        heir = client.refit(
            name, tickets(300, 2), "team", estimator=estimator, folds=3, activate=True
        )
        assert [(c.kind, c.categories) for c in heir.column_details] == [
            (c.kind, c.categories) for c in uploaded.column_details
        ]
        assert client.evaluate(name, tickets(300, 3), "team").singleton_rate > 0.1
    assert [c.kind for c in heir.column_details] == ["text", "number", "ignored"]


def test_a_model_of_bare_text_keeps_reading_it(server, client, name):
    train = tickets(300, 0)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        train["message"], train["team"]
    )
    client.push(name, model)
    table = as_csv(["message"], train[["message"]].to_numpy().tolist(), train["team"])
    fields = {
        "label_column": "label",
        "estimator": "logistic_regression",
        "folds": 3,
        "score": "lac",
    }
    version = server.refitted(server.post_file(name, "refit", table, **fields))
    assert (version["column_details"][0]["kind"], warning_codes(version)) == ("text", [])
    assert version["mean_size"] < 1.05
