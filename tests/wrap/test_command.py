"""`coverset wrap` in the environments that .ci/setup.d installs, and a real service."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest

from coverset_client.cli.examples import write_examples
from tests.conftest import ROOT
from tests.needs import require
from tests.scale.programs import program
from tests.servers import PATIENCE_SECONDS, Server, environment, free_port, ok, problem, wait_for

pytestmark = pytest.mark.slow

ADMIN_KEY, WRAP_KEY = "admin-" + "a" * 32, "wrap-" + "b" * 32
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
ENTRY = "import typer; from coverset_client.wrap.command import wrap; typer.run(wrap)"
CALIBRATING = ("fresh.csv", "-l", "fault")
FUNCTION = """
import numpy as np

def scores(rows):
    masked = np.where(rows.site == "north", -np.inf, 0)
    return np.c_[rows.vibration, 3 + masked, 0 * rows.vibration, 0 * rows.vibration + 1]
"""


def python_of(library):
    python = ROOT / f".venv-{library}/bin/python"
    return require(python.exists() and python, f"the environment {library}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("wrap") / "models",
        key=ADMIN_KEY,
        admin_keys=ADMIN_KEY,
        remote_hosts="127.0.0.1",
        remote_credential_wrap=f"Bearer {WRAP_KEY}",
    ) as started:
        yield started


class Team:
    """A folder of models and rows, and the environment that made the models."""

    def __init__(self, server, folder, library):
        self.server, self.folder, self.python = server, folder, python_of(library)
        write_examples(folder)
        maker = Path(__file__).with_name("make_models.py")
        subprocess.run(
            [self.python, maker, library], cwd=folder, env=os.environ | QUIET, check=True
        )
        self.expected = json.loads((folder / "expected.json").read_text())
        [libraries] = python_of("wrap").parents[1].glob("lib/*/site-packages")
        self._env = environment(url=server.url, key=ADMIN_KEY) | QUIET
        self._env["PYTHONPATH"] = f"{ROOT / 'app/client'}{os.pathsep}{libraries}"

    @contextlib.contextmanager
    def wrap(self, *arguments, port=None, python=None, status=None, **env):
        """Gives what it printed until it was serving, or until it exited with `status`."""
        command = [python or self.python, "-c", ENTRY, *arguments, f"--port={port or free_port()}"]
        log = self.folder / "log"
        with log.open("w") as out:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self._env | env, stdout=out, stderr=out
            )
        try:
            wait_for(lambda: process.poll() is not None or "Serving" in log.read_text(), "wrap")
            assert process.poll() == status, log.read_text()
            yield log.read_text()
        finally:
            process.terminate()
            process.wait(PATIENCE_SECONDS)

    def refusal(self, *arguments, **options):
        with self.wrap(*arguments, status=1, **options) as printed:
            assert "Traceback" not in printed
            return printed

    def predict(self, name):
        rows = (self.folder / "new.csv").read_bytes()
        return self.server.post_file(name, "predict_set", rows, include="probabilities")

    def check(self, name, model):
        np.testing.assert_allclose(ok(self.predict(name))["probabilities"], self.expected[model])
        rows = (self.folder / "test.csv").read_bytes()
        report = ok(self.server.post_file(name, "evaluate", rows, label_column="fault"))
        assert report["coverage"] > 0.85

    def versions(self, name):
        return ok(self.server.http.get(f"/models/{name}"))["versions"]


@pytest.fixture(scope="module")
def team(server, tmp_path_factory):
    return Team(server, tmp_path_factory.mktemp("old"), "sklearn15")


def test_an_older_scikit_learn_gives_sets_in_one_command_and_after_restarts(team, name):
    port, rest = free_port(), (*CALIBRATING, "--register", name, "--alpha", "0.05")
    with team.wrap("model.joblib", *rest, port=port):
        team.check(name, "model")
        url = f"http://127.0.0.1:{port}/invocations"
        for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}):
            assert httpx.post(url, headers=headers, trust_env=False).status_code == 403
        assert "`inputs`" in ok(httpx.post(url, content="[", trust_env=False), 400)["message"]
    version = team.versions(name)[-1]
    assert (version["version"], version["alpha"]) == (2, 0.05)
    assert version["column_details"][3]["categories"] == ["harbour", "north", "south"]
    # As after a reboot, the service must get ready before the wrapper starts.
    team.server.stop()
    team.server.start()
    problem(team.predict(name), 502, "remote_failed")

    with team.wrap("model.joblib", *rest, port=port) as printed:
        assert "already serves" in printed
        team.check(name, "model")
    assert len(team.versions(name)) == 2
    with team.wrap("next.joblib", "--register", name, port=port) as printed:
        assert "has changed" in printed
        problem(team.predict(name), 502, "remote_failed")
    with team.wrap("next.joblib", *rest, port=port):
        team.check(name, "next")


def test_a_lambda_needs_only_its_text_column_named(team, name):
    command = ("lambda.pkl", *CALIBRATING, "--register", name)
    assert "--column 'site:text'" in team.refusal(*command)
    with team.wrap(*command, "--column", "site:text"):
        team.check(name, "lambda")
    assert len(team.versions(name)) == 2


def test_a_function_with_a_key_is_calibrated_by_a_second_command(team, name):
    (team.folder / "rules.py").write_text(FUNCTION)
    flags = ["--logits", "--column=vibration", "--column=site:text"]
    flags += [f"--class={each}" for each in ("bearing", "none", "seal", "impeller")]
    port, key = free_port(), {"COVERSET_WRAP_KEY": WRAP_KEY}
    with team.wrap("rules:scores", *flags, "--register", name, port=port, **key) as printed:
        assert f"coverset calibrate {name}" in printed
        rows = (team.folder / "fresh.csv").read_bytes()
        ok(team.server.post_file(name, "calibrate", rows, label_column="fault"), 201)
        body = {"rows": [[1, "north"]], "include": ["probabilities"]}
        [found] = ok(team.server.post(name, "predict_set", **body))["probabilities"]
        assert found == pytest.approx(np.array([np.e, 0, 1, np.e]) / (2 * np.e + 1))
        url, wrong = f"http://127.0.0.1:{port}/invocations", {"Authorization": "Bearer no"}
        assert httpx.post(url, headers=wrong, trust_env=False).status_code == 401
        ok(httpx.get(f"http://127.0.0.1:{port}/ping", trust_env=False))
    other = ("--register", name, "--credential=OTHER")
    assert "COVERSET_REMOTE_CREDENTIAL_OTHER" in team.refusal("rules:scores", *flags, *other, **key)


def test_an_mlflow_folder_whose_pyfunc_gives_labels(server, tmp_path, name):
    team = Team(server, tmp_path, "mlflow")
    with team.wrap("model", *CALIBRATING, "--register", name):
        team.check(name, "model")


def test_refusals_say_what_to_set(team, name):
    port = free_port()
    elsewhere = ("--register", name, f"--advertise=http://localhost:{port}")
    printed = team.refusal("model.joblib", *elsewhere, port=port)
    assert f"COVERSET_REMOTE_HOSTS=localhost:{port}" in printed
    # The missing file keeps it from listening, even if the key were not demanded.
    assert "COVERSET_WRAP_KEY" in team.refusal("absent.joblib", "--host=0.0.0.0")
    assert "scikit-learn==1.5" in team.refusal("model.joblib", python=sys.executable)


def test_the_compose_example_joins_the_two_and_publishes_only_the_service():
    command = [program("docker-compose"), "--env-file=/dev/null", "-f", "deploy/compose.wrap.yml"]
    env = {"ADMIN_KEY": ADMIN_KEY, "WRAP_KEY": WRAP_KEY, "MODEL_FOLDER": "/srv/pumps"}
    config = subprocess.check_output([*command, "config", "--format=json"], cwd=ROOT, env=env)
    found = json.loads(config)["services"]
    model, service = found["model"], found["coverset"]["environment"]
    assert "ports" not in model
    assert f"--advertise=http://{service['COVERSET_REMOTE_HOSTS']}" in model["command"]
    key = model["environment"]["COVERSET_WRAP_KEY"]
    assert service["COVERSET_REMOTE_CREDENTIAL_WRAP"] == f"Bearer {key}"
    assert Path(model["build"]["context"], model["build"]["dockerfile"]).is_file()
