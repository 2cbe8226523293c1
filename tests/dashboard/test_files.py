"""How the dashboard's files are served."""

import pytest

from tests.servers import ok, problem

CHARTS = "/static/dashboard/plotly.min.js"


def test_the_page_has_a_strict_policy(server):
    response = server.http.get("/")
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    rules = dict(
        rule.split(" ", 1) for rule in response.headers["content-security-policy"].split("; ")
    )
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert set(rules.values()) == {"'self'", "'none'"}


def test_the_chart_library_is_compressed_and_cached(server):
    packed = server.http.get(CHARTS)
    plain = server.http.get(CHARTS, headers={"Accept-Encoding": "identity"})
    assert packed.content == plain.content
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    known = {"If-None-Match": packed.headers["etag"]}
    assert server.http.get(CHARTS, headers=known).status_code == 304
    assert server.http.get("/static/dashboard/main.js", headers=known).status_code == 200


@pytest.mark.parametrize(
    "file", ["absent.js", "..%2Fsettings.py", "%2E%2E", "pages", "widgetbundle.js"]
)
def test_nothing_else_is_served(server, file):
    problem(server.http.get(f"/static/dashboard/{file}"), 404, "not_found")


def test_only_the_dashboard_is_compressed(server):
    answer = server.post("iris", "predict_set", rows=[[6.1, 2.8, 4.9, 1.6]] * 200)
    assert len(ok(answer)["sets"]) == 200
    assert "content-encoding" not in answer.headers
    script = server.http.get("/static/dashboard/forms/options.js")
    assert script.headers["content-encoding"] == "gzip"
    assert script.headers["content-type"] == "text/javascript; charset=utf-8"
    assert script.headers["cache-control"] == "no-cache"


def test_the_files_are_no_part_of_the_api(server):
    paths = ok(server.http.get("/openapi.json"))["paths"]
    assert [path for path in paths if path == "/" or path.startswith("/static")] == []
