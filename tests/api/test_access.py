import re

import httpx
import pytest

from tests.samples import CLASSES, outputs
from tests.servers import Server, ok, problem

FLOWER = {"rows": [[6.1, 2.8, 4.9, 1.6]]}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:8000"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_no_other_site_can_drive_a_server_on_loopback(server, headers):
    problem(server.http.get("/models", headers=headers), 403, "forbidden")
    response = server.http.post("/models/iris/predict_set", json=FLOWER, headers=headers)
    problem(response, 403, "forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "[::1]:8000", "127.0.0.1"])
def test_its_own_pages_can_and_a_key_is_ignored_while_none_exists(server, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Authorization": "Bearer anything"}
    ok(server.http.post("/models/iris/predict_set", json=FLOWER, headers=headers))


def test_keys_decide_who_may_read_and_who_may_change(tmp_path):
    keys = {"admin_keys": "first, second", "predict_keys": "reader", "run_jobs": False}
    with Server(tmp_path / "models", key="second", **keys) as server:
        ok(server.post("m", "versions", kind="probabilities", classes=CLASSES), 201)
        ok(server.post("m", "calibrate", **outputs(30, 0)), 201)
        paths = ok(server.http.get("/openapi.json"))["paths"]
        statuses = {}
        for template, operations in paths.items():
            path = re.sub(r"\{name\}", "m", template).replace("{alias}", "live")
            path = re.sub(r"\{\w+\}", "2", path)
            for method, operation in operations.items():
                statuses[operation["operationId"], method] = [
                    httpx.request(method, server.url + path, headers=headers).status_code
                    for headers in (
                        {},
                        {"Authorization": "Bearer wrong"},
                        {"Authorization": "Bearer reader"},
                    )
                ]
        open_to_all = {name for (name, _), seen in statuses.items() if seen[:2] != [401, 401]}
        assert open_to_all == {"livez", "readyz", "v2_live", "v2_ready"}
        may_post = {
            name for (name, method), seen in statuses.items() if method != "get" and seen[2] != 403
        }
        assert may_post == {
            "predict_set",
            "predict_set_file",
            "evaluate",
            "evaluate_file",
            "invocations",
            "v2_infer",
            "v2_version_infer",
        }
        assert all(
            seen[2] not in (401, 403) for (_, method), seen in statuses.items() if method == "get"
        )

        refusal = httpx.get(f"{server.url}/models")
        problem(refusal, 401, "unauthorized")
        assert refusal.headers["www-authenticate"] == "Bearer"
        for page in ("/docs", "/openapi.json", "/static/docs/swagger-ui.css"):
            assert httpx.get(server.url + page).status_code == 200


def test_off_loopback_it_makes_one_key_and_stores_only_its_hash(tmp_path):
    # A name of this machine that is not spelt as loopback, so that nothing is really exposed.
    with Server(tmp_path / "models", host="127.1", run_jobs=False) as server:
        (key,) = re.findall(r"Admin key.*: (\S+)", server.log())
        server.stop()
        server.start()
        assert server.log().count(key) == 1
        problem(server.http.get("/models"), 401, "unauthorized")
        headers = {"Authorization": f"Bearer {key}", "Host": "sets.example"}
        assert ok(server.http.get("/models", headers=headers)) == {"models": []}
    stored = [path for path in server.folder.rglob("*") if path.is_file()]
    assert stored
    assert not any(key.encode() in path.read_bytes() for path in stored)
