import re
import shutil

from tests.conftest import ROOT
from tests.servers import Server, ok


def test_it_loads_nothing_from_another_host(server):
    page = server.http.get("/docs").text
    addresses = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(addresses) == 3
    assert "://" not in page
    assert all(server.http.get(address).status_code == 200 for address in addresses)


def test_every_json_example_runs_on_the_demo_model(tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(ROOT / "models" / "iris.toml", tmp_path / "models")
    with Server(tmp_path / "models") as server:
        document, ran = ok(server.http.get("/openapi.json")), []
        # Twice, since a reader tries them in any order.
        for template, operations in 2 * list(document["paths"].items()):
            for method, operation in operations.items():
                body = operation.get("requestBody", {}).get("content", {}).get("application/json")
                if body is None:
                    continue
                schema = document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
                path = template.format_map(
                    {
                        each["name"]: each["schema"]["examples"][0]
                        for each in operation["parameters"]
                        if each["in"] == "path"
                    }
                )
                response = server.http.request(method, path, json=schema["examples"][0])
                assert response.is_success, (path, response.text)
                ran.append(operation["operationId"])
    assert {"predict_set", "calibrate", "refit", "evaluate", "feedback", "set_alias"} <= set(ran)
