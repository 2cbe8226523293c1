"""Clients generated from openapi.json, each driving a live server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

from coverset.export import to_skops
from tests.conftest import ROOT
from tests.needs import require
from tests.samples import blobs
from tests.servers import PATIENCE_SECONDS, ok

pytestmark = pytest.mark.slow

TOOLS = ROOT / ".venv-sdks"
DOCUMENT = ROOT / "openapi.json"
DATA = blobs(60, 1)


@pytest.fixture
def run(tmp_path):
    """Run a program in a folder that holds a model and rows. It must print no warning."""
    require(TOOLS.exists(), "the generators of .ci/setup.d/sdks.sh")
    model = LogisticRegression().fit(*blobs(60, 0).values())
    (tmp_path / "model.skops").write_bytes(to_skops(model))
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    path = os.pathsep.join([f"{TOOLS}/bin", f"{TOOLS}/node_modules/.bin", os.environ["PATH"]])

    def run(*command):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE_SECONDS,
        )
        output = done.stdout + done.stderr
        assert done.returncode == 0, output
        assert "warn" not in output.lower(), output
        return done.stdout

    return run


def check(server, name, printed):
    sets = ok(server.post(name, "predict_set", 2, rows=DATA["rows"]))["sets"]
    assert json.loads(printed) == {
        "uploaded": 1,
        "calibrated": [2, 60],
        "sets": sets,
        "job": ["succeeded", 3],
        "error": [422, "invalid_input"],
    }


def test_python(server, name, run, tmp_path):
    options = ["--meta=none", "--output-path=sdk", "--fail-on-warning"]
    run("openapi-python-client", "generate", f"--path={DOCUMENT}", *options)
    shutil.copy(Path(__file__).with_name("drive.py"), tmp_path)
    check(server, name, run("python", "drive.py", server.url, name))


def test_typescript(server, name, run, tmp_path):
    (tmp_path / "node_modules").symlink_to(TOOLS / "node_modules")
    run("openapi-typescript", DOCUMENT, "--default-non-nullable=false", "-o", "sdk.d.ts")
    shutil.copy(Path(__file__).with_name("drive.mts"), tmp_path)
    run("tsc", "--strict", "--module", "nodenext", "--types", "node", "drive.mts")
    check(server, name, run("node", "drive.mjs", server.url, name))
