"""The client's types and flags follow from the server's schema."""

import ast
import copy
import sys
from types import ModuleType
from typing import get_args, get_type_hints

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from coverset.api.app import build_api
from coverset_client.cli.session import calls_server
from coverset_client.results import Prediction
from tools.generate import ROOT, files

ANSWER = {
    "model": "pumps",
    "version": 1,
    "alpha": 0.1,
    "guarantee": {"method": "split", "scope": "marginal", "target": 0.9, "proven": 0.9},
    "sets": [[1, "1", True, 1.5]],
    "classes": [1, "1", True, 1.5],
    "warnings": [],
}


@pytest.fixture(scope="module")
def document():
    return build_api().openapi()


def test_no_generated_file_is_stale(document):
    stale = [path for path, text in files(document).items() if (ROOT / path).read_bytes() != text]
    assert not stale, "Run `make generated`."


def test_a_newer_servers_answer_decodes_and_labels_keep_their_types():
    newer = ANSWER | {"more": {}, "guarantee": ANSWER["guarantee"] | {"scope": "new", "more": 1}}
    prediction = msgspec.json.decode(msgspec.json.encode(newer), type=Prediction)
    assert (prediction.guarantee.scope, prediction.ids) == ("new", None)
    assert list(map(type, prediction.sets[0])) == [int, str, bool, float]


def test_additions_to_the_schema_reach_the_client(document, monkeypatch):
    document = copy.deepcopy(document)
    schemas = document["components"]["schemas"]
    schemas["Tail"] = {"type": "string", "enum": ["left", "right"]}
    schemas["Cost"] = {"type": "object", "properties": {"parts": {"type": "array"}}}
    schemas["PredictionSets"]["properties"]["cost"] = {"$ref": "#/components/schemas/Cost"}
    schemas["CalibrateForm"]["properties"] |= {
        "tail": {"anyOf": [{"$ref": "#/components/schemas/Tail"}, {"type": "null"}]},
        "half_life": {"type": "number", "default": 2, "description": 'In "days",\nor C:\\.'},
        "is_strict": {"type": "boolean", "default": False},
    }
    modules = {}
    for path, source in files(document).items():
        if path.suffix == ".py":
            module = modules[path.stem] = ModuleType(f"generated_{path.stem}")
            monkeypatch.setitem(sys.modules, module.__name__, module)
            exec(compile(ast.parse(source, feature_version=(3, 10)), path, "exec"), vars(module))

    answer = msgspec.convert(ANSWER | {"cost": {"parts": [2]}}, modules["answers"].PredictionSets)
    assert answer.cost.parts == [2]
    tail, _ = get_args(get_type_hints(modules["options"].CalibrateOptions)["tail"])
    assert get_args(tail) == ("left", "right")

    app, given = typer.Typer(), {}

    @app.command()
    @calls_server(modules["flags"].CALIBRATE)
    def command(session, **options):
        given.update({name: value for name, value in options.items() if value is not None})

    assert CliRunner().invoke(app, "--tail left --is-strict").exit_code == 0
    assert given == {"tail": "left", "is_strict": True}
    assert CliRunner().invoke(app, "--tail middle").exit_code == 2
