import subprocess
import sys
import time

import pytest

from coverset import Client, errors
from coverset.client import Unreachable
from coverset_client.transport import _pause, error_for
from tests.samples import CLASSES, blobs, outputs, probabilities_model
from tests.servers import free_port

LOST = "lose the answer"


def test_a_retry_makes_no_second_version_or_job(relay, relayed, name, tmp_path):
    relay.faults = [LOST, 503, 502]
    assert relayed.register(name, CLASSES).version == 1
    relay.faults = [LOST]
    assert relayed.calibrate(name, *outputs(50, 0).values()).version == 2
    file = tmp_path / "rows.csv"
    file.write_text("ant,bee,cow,label\n" + "0.5,0.3,0.2,ant\n" * 20)
    relay.faults = [LOST]
    assert relayed.calibrate(name, file, "label").version == 3
    assert len(relayed.model(name).versions) == 3

    relay.faults = [LOST]
    job = relayed.start_refit(f"{name}-2", *blobs(40, 0).values(), estimator="knn", folds=2)
    assert [each.id for each in relayed.jobs(f"{name}-2")] == [job.id]


def test_a_retried_prediction_is_served_once(server, relay, relayed, name):
    probabilities_model(server, name)
    relay.faults = [LOST]
    relayed.predict_set(name, [[0.5, 0.3, 0.2]], ids=[7])
    relay.faults = [LOST]
    assert relayed.feedback(name, [7], ["ant"]).matched == 1
    report = relayed.monitor(name)
    assert (report.served, report.labelled) == (1, 1)


def test_a_deletion_whose_answer_is_lost_succeeds(relay, relayed, name):
    relayed.register(name, CLASSES)
    relay.faults = [LOST]
    relayed.delete_model(name)
    relay.seen.clear()
    with pytest.raises(errors.NotFound):
        relayed.delete_model(name)
    assert len(relay.seen) == 1


def test_retries_end(relay, relayed):
    relay.faults = [503] * 9
    with pytest.raises(errors.Unavailable, match="answered 503"):
        relayed.models()
    assert len(relay.seen) == 4


def test_a_pause_grows_and_heeds_the_server():
    assert 0.25 <= _pause(0, "") < 1 <= _pause(2, "Fri, 01 Jan") < 5 <= _pause(0, "5")
    assert _pause(0, "86400") <= 45


def test_a_slow_answer_is_not_asked_for_again(relay):
    relay.faults, relay.after_each = [LOST], lambda: time.sleep(1)
    with Client(relay.url, timeout=0.5) as client, pytest.raises(Unreachable, match="`timeout`"):
        client.jobs()
    assert len(relay.seen) == 1


def test_another_kind_of_server_is_named(relay, relayed):
    relay.faults = [200, 404]
    for message in ("is not coverset's", "answered 404"):
        with pytest.raises(errors.CoversetError, match=message):
            relayed.models()


def test_no_server_is_an_error_without_secrets():
    with Client(f"http://me:hush@127.0.0.1:{free_port()}", "hush", retries=0) as client:
        with pytest.raises(Unreachable, match="coverset serve") as caught:
            client.models()
        assert "hush" not in f"{caught.value} {client!r}"


def test_the_environment_gives_the_url_and_the_key(relay, monkeypatch):
    monkeypatch.setenv("COVERSET_URL", f"{relay.url}/")
    monkeypatch.setenv("COVERSET_KEY", "from-a-file\n")
    Client().jobs()
    Client(key="given").jobs()
    sent = [(path, headers["Authorization"]) for _, path, headers in relay.seen]
    assert sent == [("/jobs", "Bearer from-a-file"), ("/jobs", "Bearer given")]


@pytest.mark.parametrize("bad", ["a/versions/1", "..", "", "a?version=1", None])
def test_a_name_cannot_lead_to_another_route(relay, relayed, bad):
    with pytest.raises(errors.InvalidInput, match="is not a name"):
        relayed.delete_model(bad)
    assert not relay.seen


@pytest.mark.parametrize(("url", "key"), [("localhost:1", ""), ("http://127.0.0.1:1", "a\nb")])
def test_a_bad_url_or_key_is_refused(url, key):
    with pytest.raises(errors.InvalidInput):
        Client(url, key)


def test_each_code_of_the_server_has_its_class():
    from coverset.api.errors import _STATUSES

    assert {type(error_for(kind.code, "why")) for kind in _STATUSES} == set(_STATUSES)
    assert type(error_for("newer_code", "why")) is errors.CoversetError


def test_lists_need_no_server_code_and_no_numpy(server):
    script = (
        "import sys, coverset; assert 'httpx' not in sys.modules\n"
        f"coverset.Client({server.url!r}).predict_set('iris', [[5.1, 3.4, 1.5, 0.2]])\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "sklearn", "pydantic", "fastapi"}.intersection(loaded)
    own = {module.split(".")[1] for module in loaded if module.startswith("coverset.")}
    assert not own
