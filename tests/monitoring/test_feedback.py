from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from coverset.storage.tables import late_labels, served
from tests.monitoring.traffic import label, monitor, serve
from tests.samples import as_csv, coverage, outputs, probabilities_model, warning_codes
from tests.servers import Server, ok, problem, wait_for

SURE_ANT, SURE_BEE, SURE_COW = [1, 0, 0], [0, 1, 0], [0, 0, 1]


def predict(server, name, rows, ids, **options):
    return ok(server.post(name, "predict_set", rows=rows, ids=ids, **options))


def counts(server, name, **query):
    report = monitor(server, name, **query)
    return report["served"], report["labelled"], report["coverage"]


def test_repeats_count_once_and_corrections_replace(service, name):
    probabilities_model(service, name)
    for _ in range(2):
        assert predict(service, name, [SURE_ANT, SURE_BEE], ["a", "b"])["warnings"] == []
        answer = label(service, name, ["a", "z", "b", "a"], ["ant", "ant", "cow", "ant"])
        assert (answer["matched"], answer["unknown_ids"]) == (2, ["z"])
        assert counts(service, name) == (2, 2, 0.5)
    label(service, name, ["b"], ["bee"])
    assert counts(service, name) == (2, 2, 1)


def test_rows_without_ids_are_not_kept(service, name):
    probabilities_model(service, name)
    ok(service.post(name, "predict_set", rows=[SURE_ANT]))
    assert counts(service, name) == (0, 0, None)


def test_each_version_that_answered_gets_the_credit(service, name):
    probabilities_model(service, name)
    predict(service, name, [SURE_ANT, [0.9, 0.09, 0.01]], ["old", "both"])
    ok(service.post(name, "calibrate", **outputs(2000, 5), alpha=0.001), 201)
    predict(service, name, [[0.9, 0.09, 0.01]], ["both"])
    assert label(service, name, ["old", "both"], ["ant", "cow"])["matched"] == 2
    assert counts(service, name, version=2) == (2, 2, 0.5)
    assert counts(service, name) == (1, 1, 1)


def test_an_id_of_two_rows_takes_no_label(service, name):
    probabilities_model(service, name)
    predict(service, name, [SURE_ANT, SURE_ANT], ["early", "late"])
    label(service, name, ["early"], ["ant"])
    ids, rows = ["early", "late", "twice", "twice"], [SURE_BEE, SURE_BEE, SURE_ANT, SURE_COW]
    for _ in range(2):
        answer = predict(service, name, rows, ids)
        assert answer["sets"] == [["bee"], ["bee"], ["ant"], ["cow"]]
        assert warning_codes(answer) == ["ids_reused"]
    answer = label(service, name, ids[:3], ["cow"] * 3)
    assert (answer["matched"], answer["unknown_ids"], answer["reused_ids"]) == (0, [], ids[:3])
    assert counts(service, name) == (6, 1, 1)


def test_an_id_stays_reused_when_its_first_row_is_gone(service, name):
    probabilities_model(service, name)
    predict(service, name, [SURE_ANT], ["a"])
    ok(service.post(name, "calibrate", **outputs(200, 5)), 201)
    predict(service, name, [SURE_BEE], ["a"])
    ok(service.http.delete(f"/models/{name}/versions/2"), 204)
    assert label(service, name, ["a"], ["ant"])["reused_ids"] == ["a"]


def test_ids_belong_to_one_model_and_go_with_it(service, name):
    for each in (name, f"{name}-other"):
        probabilities_model(service, each)
    predict(service, name, [SURE_ANT], ["a"])
    answer = label(service, f"{name}-other", ["a"], ["ant"])
    assert (answer["unknown_ids"], warning_codes(answer)) == (["a"], ["no_id_matched"])
    ok(service.http.delete(f"/models/{name}"), 204)
    probabilities_model(service, name)
    assert label(service, name, ["a"], ["ant"])["unknown_ids"] == ["a"]
    assert predict(service, name, [SURE_BEE], ["a"])["warnings"] == []


def test_any_text_is_an_id(service, name):
    probabilities_model(service, name)
    ids = ["a\0b", "a\0c", "a", "A", "a ", "a/b", "'; --", "%s", "🐜" * 255]
    predict(service, name, outputs(len(ids), 1)["rows"], ids)
    assert label(service, name, ids, ["ant"] * len(ids))["matched"] == len(ids)


def test_bad_feedback_stores_nothing(service, name):
    probabilities_model(service, name)
    predict(service, name, [SURE_ANT, SURE_BEE], ["a", "b"])

    def refusal(code, **body):
        return problem(service.post(name, "feedback", **body), 422, code)

    assert "labels[1]" in refusal("unknown_label", ids=["a", "b"], labels=["ant", "bea"])
    assert "'a'" in refusal("invalid_input", ids=["b", "a", "a"], labels=["bee", "ant", "cow"])
    assert "1 entries" in refusal("invalid_input", ids=["a", "b"], labels=["ant"])
    assert "ids" in refusal("invalid_input", ids=[], labels=[])
    assert counts(service, name) == (2, 0, None)
    problem(service.post("absent", "feedback", ids=["a"], labels=["ant"]), 404, "not_found")


def test_a_new_class_counts_as_missed(service, name):
    probabilities_model(service, name)
    predict(service, name, [SURE_ANT], ["a"])
    assert warning_codes(label(service, name, ["a"], ["elk"], new_labels=True)) == ["new_labels"]
    [elk] = monitor(service, name)["by_label"]
    assert (elk["label"], elk["n"], elk["coverage"]) == ("elk", 1, 0)


@pytest.mark.parametrize("classes", [[10, 20, 30], [False, True], ["007", "NA", "7"]])
def test_files_carry_ids_and_labels_of_any_type(service, name, classes):
    probabilities_model(service, name, classes=classes)
    data, ids = outputs(60, 1, classes), [f"{row:03}" for row in range(60)]
    rows = [[*row, each] for row, each in zip(data["rows"], ids, strict=True)]
    sent = as_csv(
        [*(str(each).lower() if each in (False, True) else each for each in classes), "key"], rows
    )
    sets = ok(service.post_file(name, "predict_set", sent, id_column="key"))["sets"]
    late = as_csv(["note", "id"], [["x", each] for each in ids], [*data["labels"][:-1], ""])
    answer = ok(service.post_file(name, "feedback", late, label_column="label"))
    assert (answer["matched"], warning_codes(answer)) == (59, ["rows_without_label"])
    assert counts(service, name) == (60, 59, coverage(sets[:-1], data["labels"][:-1]))
    assert repr([each["label"] for each in monitor(service, name)["by_label"]]) == repr(classes)


def test_a_long_id_in_a_file_is_refused(server, name):
    probabilities_model(server, name)
    sent = as_csv(["ant", "bee", "cow", "id"], [[*SURE_ANT, "x" * 256]])
    response = server.post_file(name, "predict_set", sent, id_column="id")
    assert "255" in problem(response, 422, "invalid_input")


@pytest.mark.parametrize("n", [4500, pytest.param(100_000, marks=pytest.mark.slow)])
def test_uploads_span_many_transactions(service, name, n):
    probabilities_model(service, name)
    ids, labels, sets = serve(service, name, n)
    assert label(service, name, ids, labels)["matched"] == n
    assert counts(service, name) == (n, n, pytest.approx(coverage(sets, labels)))


def test_concurrent_retries_count_once(service, name):
    probabilities_model(service, name)
    data = outputs(60, 1)

    def call(turn):
        row = turn // 3
        [answer] = predict(service, name, [data["rows"][row]], [str(row)])["sets"]
        assert label(service, name, [str(row)], [data["labels"][row]])["matched"] == 1
        return answer

    with ThreadPoolExecutor(12) as threads:
        sets = list(threads.map(call, range(180)))[::3]
    assert counts(service, name) == (60, 60, pytest.approx(coverage(sets, data["labels"])))


def stored(database, name):
    """How many served rows this model has, and how many labels in all have no row."""
    own = sa.select(sa.func.count()).where(keys_from(f"{name}/"))
    paired = (served.c.ledger == late_labels.c.ledger) & (
        served.c.position == late_labels.c.position
    )
    stray = sa.select(sa.func.count()).select_from(late_labels).where(~sa.exists().where(paired))
    with database.read() as connection:
        return connection.scalar(own), connection.scalar(stray)


def keys_from(prefix):
    return served.c.key.between(prefix.encode(), prefix.encode() + b"\xff")


def test_a_deleted_model_leaves_no_rows(service, database, name):
    probabilities_model(service, name)
    label(service, name, *serve(service, name, 2500)[:2])
    assert stored(database, name) == (2500, 0)
    ok(service.http.delete(f"/models/{name}"), 204)
    wait_for(lambda: stored(database, name) == (0, 0), "the rows to go")


def test_rows_go_after_90_days(service, database, name):
    probabilities_model(service, name)
    ids, labels, _ = serve(service, name, 2500)
    predict(service, name, [SURE_ANT], ["young"])
    label(service, name, [*ids, "young"], [*labels, "cow"])
    assert counts(service, name)[:2] == (2501, 2501)
    with database.write(exclusive=False) as connection:
        for prefix, days in ((f"{name}/young", 89), (f"{name}/1-", 91)):
            ageing = served.update().values(served_at=served.c.served_at - days * 86400)
            connection.execute(ageing.where(keys_from(prefix)))
    wait_for(lambda: counts(service, name) == (1, 1, 0), "the old rows to go")
    assert stored(database, name) == (1, 0)
    assert monitor(service, name)["mean_size"] == 1
    assert label(service, name, ids[:1], labels[:1])["unknown_ids"] == ids[:1]


@pytest.mark.slow
def test_rows_survive_a_kill(tmp_path, name):
    with Server(tmp_path / "models", run_jobs=False) as own:
        probabilities_model(own, name)
        ids, labels, _ = serve(own, name, 2500)
        predict(own, name, [SURE_ANT], ["last"])
        own.kill()
        own.start()
        assert label(own, name, [*ids, "last"], [*labels, "ant"])["matched"] == 2501
