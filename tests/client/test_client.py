import gc
from datetime import UTC, datetime

import joblib
import numpy as np
import pytest
import sklearn.base
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from coverset import errors
from coverset.client import JobCancelled
from tests.client import pumps
from tests.samples import CLASSES, blobs, coverage, outputs, probabilities_model


def test_from_an_estimator_to_rolled_back_sets(client, name):
    rows, labels = pumps.frame(100, 1)
    first = client.push(name, pumps.pipeline(), rows.to_numpy(), labels, alpha=0.2)
    assert (first.version, first.n, first.guarantee.target) == (1, 100, 0.8)
    assert client.calibrate(name, rows.assign(fault=labels), "fault").threshold == first.threshold

    rows, labels = pumps.frame(200, 2)
    with pytest.raises(errors.InvalidInput, match="its own method"):
        client.calibrate(name, rows, labels, dry_run=True)
    trial = client.dry_run(name, rows, labels)
    assert (trial.live.version, trial.candidate.n) == (2, trial.n_held_out)
    report = client.evaluate(name, rows, labels, by=["site"], version=1)
    assert report.coverage == coverage(client.predict_set(name, rows).sets, labels)
    assert {part.value for part in report.by_column["site"]} == {"NA", "007", "north"}
    assert sum(client.profile(name, 1).score_counts) == 100

    client.promote(name, first.version)
    client.promote(name, 2, "canary")
    assert client.predict_set(name, rows, version="canary").version == 2
    with pytest.raises(errors.InUse):
        client.delete_version(name, 2)
    client.delete_alias(name, "canary")
    client.delete_version(name, 2)
    (model,) = [each for each in client.models() if each.name == name]
    assert (model.aliases, model.versions) == ({"live": 1}, [first])


def test_a_failed_push_names_the_row_and_leaves_nothing(client, name):
    rows, labels = pumps.frame(30, 1)
    with pytest.raises(errors.UnknownLabel, match=r"^rows\[7\]: the label 'elk'"):
        client.push(
            name, pumps.pipeline(), rows.to_dict("records"), labels.mask(labels.index == 7, "elk")
        )
    with pytest.raises(errors.NotFound):
        client.model(name)
    with pytest.raises(errors.InvalidInput, match=r"rows\[1\] does not have the columns"):
        client.push(name, pumps.pipeline(), [[1, 2], [1]], ["ant", "bee"])


def test_texts_are_rows_of_one_column(client, name):
    texts, labels = (
        [f"{word} {n}" for n in range(10) for word in ("good", "bad")],
        [True, False] * 10,
    )
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts[:4], labels[:4])
    assert client.push(name, model, texts[4:], labels[4:]).classes == [False, True]
    assert client.predict_set(name, np.array(["good"])).sets[0][0] is True


def test_a_pickle_of_another_version_is_not_passed_off_as_this_ones(
    client, name, tmp_path, monkeypatch
):
    monkeypatch.setattr(sklearn.base, "__version__", "1.6.1")
    joblib.dump(pumps.pipeline(), tmp_path / "old.joblib")
    monkeypatch.undo()
    with pytest.raises(errors.IncompatibleModel, match=r"scikit-learn 1\.6\.1"):
        client.push(name, tmp_path / "old.joblib")


def test_refit_waits_and_reports_progress(client, name):
    rows, labels = pumps.frame(90, 0)
    table, seen = rows.assign(pump=np.arange(90) // 3, fault=labels), []
    version = client.refit(
        name,
        table,
        table["fault"],
        groups="pump",
        estimator={"name": "logistic_regression", "params": {"C": np.float64(2)}},
        folds=3,
        progress=lambda *at: seen.append(at),
    )
    assert (version.columns, version.n_models, seen[-1]) == (list(rows), 3, (3, 3))
    assert version.guarantee.proven is None


def test_a_failed_job_raises_its_error(client, name):
    client.push(name, KNeighborsClassifier(50).fit(*blobs(60, 0).values()))
    with pytest.raises(errors.CoversetError, match=r"failed\. .*n_neighbors") as caught:
        client.refit(name, *blobs(20, 1).values(), folds=2)
    assert caught.value.code == client.jobs(name, status="failed")[0].error_code


@pytest.mark.slow
def test_a_wait_ends_on_time_or_with_a_cancellation(client, name):
    job = client.start_refit(name, *blobs(400, 0).values(), method="jackknife_plus")
    with pytest.raises(TimeoutError, match="carries on"):
        client.wait(job.id, timeout=0)
    client.cancel(job.id)
    with pytest.raises(JobCancelled):
        client.wait(job.id)


def test_late_labels_are_monitored_and_calibrated_on(server, client, name):
    probabilities_model(server, name)
    rows, labels = outputs(80, 1).values()
    sets = client.predict_set(name, rows, ids=np.arange(80)).sets
    assert client.monitor(name).status == "no_labels"
    answer = client.feedback(name, np.arange(81), [*labels, "ant"])
    assert (answer.matched, answer.unknown_ids) == (80, ["80"])
    assert client.monitor(name, version=2).coverage == coverage(sets, labels)
    window = {"since": datetime(2020, 1, 1, tzinfo=UTC)}
    assert client.calibrate(name, from_feedback=window).n == 80
    assert client.calibrate(name, from_feedback={"latest": 30}).n == 30


def test_a_remote_model_needs_an_allowed_host(server, client, name):
    remote = {"url": f"{server.url}/models/iris/invocations", "protocol": "mlflow"}
    with pytest.raises(errors.CoversetError, match="COVERSET_REMOTE_HOSTS"):
        client.register(name, CLASSES, "remote", remote=remote, n_columns=4)


def test_a_large_answer_leaves_the_garbage_collector_on(server, client, name, monkeypatch):
    probabilities_model(server, name)
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("The collector was switched off."))
    prediction = client.predict_set(name, outputs(20_000, 1)["rows"])
    assert prediction.mask().sum(axis=1).tolist() == list(map(len, prediction.sets))
    assert len(repr(prediction)) < 400
