"""The history as callers, the log and the webhook's receiver see it."""

import hashlib
import json
import threading
from operator import itemgetter

import pytest
from typer.testing import CliRunner

from coverset.cli.main import app
from coverset_client import Client
from tests.history.receiver import ADMIN, OTHER_ADMIN, READER, SECRET
from tests.monitoring.traffic import label, serve, spoiled
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model
from tests.servers import ok, problem, wait_for

NOTE = 'Über "quotes"\n{"event": "forged"}\x1b[31m [bold]'


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def actor(key):
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def history(server, name, **query):
    return ok(server.http.get(f"/models/{name}/history", params=query))["events"]


def of(name, events):
    return sorted((e for e in events if e.get("model") == name), key=itemgetter("id"))


def assert_all_told_once(server, receiver, name):
    events = of(name, history(server, name))
    wait_for(lambda: len(of(name, receiver.taken)) >= len(events), "the webhook")
    assert of(name, receiver.taken) == events

    def logged():
        return of(name, (line for line in server.events() if line["event"] == "history"))

    wait_for(lambda: len(logged()) >= len(events), "the log")
    for line, event in zip(logged(), events, strict=True):
        assert line.items() >= event.items()


def test_each_change_has_its_event_with_its_actor_and_note(team, receiver, name):
    http, path = team.http, f"/models/{name}"
    ok(team.post(name, "versions", kind="probabilities", classes=CLASSES, note="new"), 201)
    retry = {"json": {**outputs(60, 0), "note": NOTE}, "headers": {"Idempotency-Key": "k"}}
    for _ in range(2):
        ok(http.post(f"{path}/calibrate", **retry), 201)
    ok(
        team.post_file(
            name,
            "calibrate",
            as_csv(CLASSES, **outputs(60, 1)),
            label_column="label",
            note="form",
            activate="true",
        ),
        201,
    )
    ok(team.post(name, "calibrate", **outputs(60, 2), dry_run=True, note="nothing"))
    ok(
        http.put(
            f"{path}/aliases/live", json={"version": 2, "note": "back"}, headers=bearer(OTHER_ADMIN)
        )
    )
    problem(http.put(f"{path}/aliases/live", json={"version": 1}), 409, "not_calibrated")
    ok(http.put(f"{path}/aliases/canary", json={"version": 3}))
    for _ in range(2):
        ok(http.put(f"{path}/policy", json={"audit_rate": 0.1}))
    for part in ("/policy", "/aliases/canary", "/versions/3", ""):
        ok(http.delete(path + part), 204)

    made, moved = {"type": "version_created"}, {"type": "alias_moved", "alias": "live"}
    expected = [
        {**made, "version": 1, "activated": False, "note": "new"},
        {**made, "version": 2, "activated": True, "base_version": 1, "note": NOTE},
        {**moved, "previous": None, "version": 2, "note": NOTE},
        {**made, "version": 3, "note": "form"},
        {**moved, "previous": 2, "version": 3, "note": "form"},
        {**moved, "previous": 3, "version": 2, "note": "back", "actor": actor(OTHER_ADMIN)},
        {**moved, "alias": "canary", "previous": None, "version": 3},
        {"type": "policy_changed", "policy": {"audit_rate": 0.1}},
        {"type": "policy_changed", "policy": {}},
        {"type": "alias_deleted", "alias": "canary", "previous": 3},
        {"type": "version_deleted", "version": 3},
        {"type": "model_deleted"},
    ]
    events = ok(http.get(f"{path}/history", headers=bearer(READER)))["events"]
    for event, wanted in zip(reversed(events), expected, strict=True):
        assert event.items() >= ({"actor": actor(ADMIN), "note": None} | wanted).items()
    assert_all_told_once(team, receiver, name)
    assert all(line["event"] != "forged" for line in team.events())

    with Client(team.url, READER) as client:
        pages = [client.history(name, limit=4)]
        while pages[-1].next:
            pages.append(client.history(name, limit=4, after=pages[-1].next))
    assert len(pages) == 3
    assert [event.id for page in pages for event in page.events] == [e["id"] for e in events]


def test_bad_input_is_refused(team, name):
    problem(team.http.get(f"/models/{name}/history"), 404, "not_found")
    for query in ("limit=0", "after=x", "after=99999999999", "type=%00"):
        problem(team.http.get(f"/models/{name}/history?{query}"), 422, "invalid_input")
    for note in ("x" * 2001, "a\0b", 7):
        answer = team.post(name, "versions", kind="probabilities", classes=CLASSES, note=note)
        assert "`note`" in problem(answer, 422, "invalid_input")


def test_labels_alone_raise_and_clear_the_alarm(team, receiver, name):
    probabilities_model(team, name, 2000)
    ids, labels, sets = serve(team, name, 1000)
    label(team, name, ids, spoiled(labels, sets, [True] * 1000, 0.6))
    [raised] = wait_for(lambda: history(team, name, type="alarm_raised"), "the alarm")
    wanted = {"version": 2, "live": True, "causes": ["coverage"], "coverage": 0.6}
    assert raised.items() >= (wanted | {"actor": "policy", "labelled": 1000}).items()
    label(team, name, ids, labels)
    wait_for(lambda: history(team, name, type="alarm_cleared"), "its end")
    assert [e["type"] for e in history(team, name)[:3]] == [
        "alarm_cleared",
        "alarm_raised",
        "alias_moved",
    ]
    assert_all_told_once(team, receiver, name)


@pytest.mark.slow
def test_a_job_acts_for_whoever_submitted_it(team, receiver, name):
    body = {**blobs(60, 0), "method": "split", "estimator": "naive_bayes", "note": NOTE}
    team.refitted(team.http.post(f"/models/{name}/refit", json=body, headers=bearer(OTHER_ADMIN)))
    body |= {"estimator": "random_forest", "note": "too many"}
    job = team.ended(team.post(name, "refit", **body))
    events = history(team, name)
    assert [(e["type"], e["actor"], e["note"]) for e in events] == [
        ("job_failed", actor(ADMIN), "too many"),
        ("alias_moved", actor(OTHER_ADMIN), NOTE),
        ("version_created", actor(OTHER_ADMIN), NOTE),
    ]
    assert (events[0]["job"], events[0]["error_code"]) == (job["id"], job["error_code"])
    assert job["error"] not in events[0].values()
    assert_all_told_once(team, receiver, name)


def test_no_request_waits_for_the_receiver_and_a_refusal_is_retried(
    team, receiver, name, monkeypatch
):
    released, statuses = threading.Event(), [307]
    monkeypatch.setattr(
        receiver, "answer", lambda _: released.wait(60) and (statuses or [204]).pop()
    )
    ok(team.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    wait_for(lambda: of(name, receiver.tried), "the first post")
    ok(team.post(name, "calibrate", **outputs(60, 0)), 201)
    assert not of(name, receiver.taken)
    released.set()
    assert_all_told_once(team, receiver, name)
    assert "status 307" in team.log()
    assert SECRET not in team.log()
    assert "secret-path" not in team.log()


def test_the_commands_give_notes_and_list_the_history(server, name, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, [*words, "--url", server.url])
        assert result.exit_code == 0, result.output
        return result

    with Client(server.url) as client:
        client.register(name, CLASSES, note="declared")
    (file := tmp_path / "rows.csv").write_bytes(as_csv(CLASSES, **outputs(60, 1)))
    run("calibrate", name, str(file), "--label-column=label", "--note", "2024")
    run("promote", name, "2", "--alias=canary", "--note", NOTE)
    events = json.loads(run("history", name, "--json").stdout)["events"]
    assert [e["note"] for e in events] == [NOTE, "2024", "2024", "declared"]
    assert {e["actor"] for e in events} == {"local"}
    shown = run("history", name, "--type=alias_moved", "--limit=1")
    assert "canary, was unset" in shown.stdout
    assert r'\n{"event": "forged"}\x1b[31m [bold]' in shown.stdout
    assert "live" in run("history", name, "--limit=1", "--after", shown.stderr.split()[-1]).stdout
