"""Several processes on one registry, restarts, and changes that fail half-way."""

from contextlib import closing

import joblib
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression

from coverset.monitoring.alarms import AlarmCheck
from coverset.monitoring.report import Monitor
from coverset.registry import history
from coverset.service.announcer import Announcer
from coverset.service.context import Service
from coverset.service.manifests import import_manifests
from coverset.settings import Settings
from coverset.storage.tables import alarms, outbox
from tests.history.receiver import Receiver
from tests.monitoring.traffic import label, serve, spoiled
from tests.registry.versions import UNCALIBRATED, at_once
from tests.samples import as_csv, blobs, probabilities_model
from tests.servers import Server, wait_for


def events(registry, name="m"):
    return history.read(registry.database, name, None, 100, None).events


def add_versions(registry, n):
    with registry.database.write() as connection:
        for _ in range(n):
            registry.add_version(connection, "m", UNCALIBRATED, False)


def test_a_change_that_is_undone_leaves_no_event(registry):
    add_versions(registry, 1)

    def fail_late():
        with registry.database.write() as connection:
            registry.add_version(connection, "m", UNCALIBRATED, False)
            raise KeyError

    with pytest.raises(KeyError):
        fail_late()
    assert [event.version for event in events(registry)] == [1]


def test_replicas_share_the_posts_and_a_refused_event_holds_up_no_other(open_registry, settings):
    registry = open_registry()
    add_versions(registry, 1)
    Announcer(registry.database, settings).log_new()
    add_versions(registry, 12)
    with Receiver() as receiver:
        receiver.answer = lambda event: 500 if event["version"] == 2 else 204
        hooked = Settings(**receiver.settings)
        replicas = [Announcer(open_registry().database, hooked) for _ in range(3)]
        at_once(3, lambda at: replicas[at].log_new())
        at_once(3, lambda at: replicas[at].post_due(lambda: False))
    # The first is from before there was a webhook.
    assert sorted(event["version"] for event in receiver.taken) == list(range(3, 14))
    with registry.database.read() as connection:
        assert len(connection.execute(outbox.select()).all()) == 1


@pytest.mark.slow
def test_an_alarm_outlasts_a_kill_and_is_recorded_once(tmp_path):
    folder = tmp_path / "models"
    with Receiver() as receiver, Server(folder, run_jobs=False, **receiver.settings) as server:
        receiver.answer = lambda _: 503
        probabilities_model(server, "m", 2000)
        ids, labels, sets = serve(server, "m", 1000)
        wait_for(lambda: "webhook_failed" in server.log(), "a refusal")
        label(server, "m", ids, spoiled(labels, sets, [True] * 1000, 0.6))
        server.kill()
        receiver.answer = lambda _: 204
        server.start()
        wait_for(lambda: len({event["id"] for event in receiver.taken}) == 4, "every event")
    assert [e["type"] for e in receiver.taken].count("alarm_raised") == 1

    # Forget the alarm, so that four processes find it at once.
    with closing(Service(Settings(models_dir=folder))) as service:
        registry = service.registry
        with registry.database.write() as connection:
            connection.execute(alarms.delete())
        checks = [AlarmCheck(registry, Monitor(registry, service.cache)) for _ in range(4)]
        for _ in range(2):
            at_once(4, lambda at: checks[at].run())
        found = events(registry)
    assert (found[0].type, found[0].actor, len(found)) == ("alarm_raised", "policy", 5)


@pytest.mark.slow
def test_a_manifest_is_an_actor_and_a_new_note_makes_no_version(tmp_path):
    joblib.dump(LogisticRegression().fit(*blobs(100, 0).values()), tmp_path / "m.joblib")
    (tmp_path / "rows.csv").write_bytes(as_csv(["a", "b", "c"], **blobs(60, 1)))
    head = 'model = "m.joblib"\nfile = "rows.csv"\nlabel_column = "label"\n'
    with closing(Service(Settings(models_dir=tmp_path))) as service:
        for note in ('note = "first"', 'note = "second"', ""):
            (tmp_path / "m.toml").write_text(f"{head}{note}\n[policy]\naudit_rate = 0.1")
            assert not import_manifests(service, lambda: False)
        found = events(service.registry)
    assert [each.type for each in found] == ["policy_changed", "alias_moved", "version_created"]
    assert {(each.actor, each.note) for each in found} == {("manifest", "first")}


@pytest.mark.parametrize(
    ("url", "secret", "fault"),
    [
        ("http://127.0.0.1/", None, "webhook_secret"),
        ("http://127.0.0.1/", "whsec_", "webhook_secret"),
        ("http://127.0.0.1/", "abcde", "webhook_secret"),
        ("127.0.0.1/hook", "abcd", "webhook_url"),
    ],
)
def test_a_webhook_needs_an_address_and_a_secret(monkeypatch, url, secret, fault):
    monkeypatch.setenv("COVERSET_WEBHOOK_URL", url)
    monkeypatch.setenv("COVERSET_WEBHOOK_SECRET", secret or "")
    with pytest.raises(ValidationError) as refusal:
        Settings()
    assert refusal.value.errors()[0]["loc"] == (fault,)
