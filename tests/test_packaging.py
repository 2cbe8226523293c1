"""The two wheels, each installed on its own, do the main job far from the checkout.

WHEEL_PYTHON names a later interpreter for the server, and CLIENT_PYTHON the client's oldest.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

import httpx
import pytest
from packaging.requirements import Requirement

from coverset import Client
from coverset.errors import IncompatibleModel
from tests.conftest import ROOT
from tests.needs import require
from tests.servers import Server, environment

CLIENT = ROOT / "app/client"
# Run with the client alone, in an environment that may hold nothing else.
SCRIPT = """
import asyncio, csv, pickle, sys
from coverset_client import AsyncClient, Client

url, name = sys.argv[1:]
with open("test.csv") as file:
    records = list(csv.DictReader(file))
for row in records:
    row |= {key: float(row[key] or "nan") for key in ("temperature", "vibration", "pressure")}
client = pickle.loads(pickle.dumps(Client(url)))
few = pickle.loads(pickle.dumps(client.predict_set(name, records)))
assert client.predict_set(name, records * 100).sets == few.sets * 100
assert client.predict_set(name, []).classes == few.classes
assert client.evaluate(name, records, "fault").coverage > 0.85

async def main():
    async with AsyncClient(url) as other:
        assert await other.predict_set(name, records) == few

asyncio.run(main())
"""
# The same with pandas, and a model that the server's scikit-learn cannot read.
OLD_SCRIPT = """
import sys, joblib, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from coverset_client import Client

url, name = sys.argv[1:]
rows = pd.read_csv("test.csv")
few, many = (Client(url).predict_set(name, each) for each in (rows, pd.concat([rows] * 100)))
assert many.sets == few.sets * 100
assert many.to_pandas().loc[7, "set"].tolist() == [few.sets[7]] * 100
steps = make_column_transformer((OneHotEncoder(), ["site"])), LogisticRegression()
joblib.dump(make_pipeline(*steps).fit(rows.drop(columns="fault"), rows["fault"]), "old.joblib")
"""


def run(*command, cwd, status=0):
    env = environment()
    env.pop("PYTHONPATH", None)
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", *arguments, cwd=cwd)


def install(folder, *arguments, python=sys.executable):
    """The scripts' folder of a new environment."""
    uv("venv", "--python", python, "venv", cwd=folder)
    uv("pip", "install", "--python", "venv", *arguments, cwd=folder)
    return folder / "venv/bin"


def installed(scripts):
    listing = uv("pip", "list", "--format=json", "--python", scripts / "python", cwd=scripts)
    return {each["name"].lower(): each["version"] for each in json.loads(listing)}


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def at_their_bounds(folder):
    """Each dependency at its lower bound, so that a bound that cannot be installed fails."""
    return [each.partition(",")[0].replace(">=", "==") for each in project(folder)["dependencies"]]


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for source in (ROOT, CLIENT):
        uv("build", "--wheel", "--out-dir", folder, source, cwd=folder)
    return {path.name.partition("-")[0]: path for path in folder.glob("*.whl")}


@pytest.fixture
def oldest_python():
    return require(os.environ.get("CLIENT_PYTHON"), "Python 3.10 in CLIENT_PYTHON")


def test_the_server_brings_the_client_without_depending_on_it():
    server, client = project(ROOT), project(CLIENT)
    assert (server["version"], server["scripts"]) == (client["version"], client["scripts"])
    needed = {Requirement(each).name for each in server["dependencies"]}
    assert needed >= {Requirement(each).name for each in client["dependencies"]}
    assert client["name"] not in needed
    assert [Requirement(each).name for each in server["optional-dependencies"]["xgboost"]] == [
        "xgboost"
    ]


@pytest.mark.slow
def test_each_wheel_holds_its_packages_and_nothing_else(wheels):
    client, server = (
        {
            str(path.relative_to(package.parent))
            for path in package.rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }
        for package in (CLIENT / "coverset_client", ROOT / "app/coverset")
    )
    for name, own in {"coverset": server | client, "coverset_client": client}.items():
        with zipfile.ZipFile(wheels[name]) as archive:
            assert {name for name in archive.namelist() if ".dist-info/" not in name} == own


@pytest.mark.slow
def test_the_server_works_at_its_pins_with_the_client_over_it(wheels, tmp_path):
    python = os.environ.get("WHEEL_PYTHON", sys.executable)
    scripts = install(tmp_path, "-c", ROOT / "requirements.txt", wheels["coverset"], python=python)
    uv("pip", "install", "--python", "venv", "--no-deps", wheels["coverset_client"], cwd=tmp_path)
    check_installed(scripts, tmp_path)


@pytest.mark.slow
def test_the_server_works_at_its_lowest_versions(wheels, tmp_path):
    check_installed(install(tmp_path, wheels["coverset"], *at_their_bounds(ROOT)), tmp_path)


@pytest.mark.slow
def test_the_client_is_small_and_stands_alone(wheels, oldest_python, server, name, tmp_path):
    wheel = wheels["coverset_client"]
    # With bytecode, as pip leaves it.
    scripts = install(tmp_path, "--compile-bytecode", wheel, python=oldest_python)
    files = (tmp_path / "venv/lib").rglob("*")
    assert sum(path.stat().st_size for path in files if path.is_file()) <= 25e6
    assert not {"numpy", "pandas", "scikit-learn", "pyarrow", "coverset"} & {*installed(scripts)}
    commands = run(scripts / "coverset", "--help", cwd=tmp_path).partition("Commands:")[2]
    offered = {line.split()[0] for line in commands.strip().splitlines()}
    assert "predict" in offered
    assert not offered & {"serve", "worker", "migrate"}
    do_the_main_job(scripts, tmp_path, server.url, name)


@pytest.mark.slow
def test_the_client_works_at_its_lowest_versions_beside_an_old_scikit_learn(
    wheels, oldest_python, server, name, tmp_path
):
    beside = ["scikit-learn==1.5.*", "pandas==2.2.*", *at_their_bounds(CLIENT)]
    scripts = install(tmp_path, wheels["coverset_client"], *beside, python=oldest_python)
    assert "pyarrow" not in installed(scripts)
    do_the_main_job(scripts, tmp_path, server.url, name)
    run(scripts / "python", "-c", OLD_SCRIPT, server.url, name, cwd=tmp_path)

    push = ["push", name, "old.joblib", "--url", server.url]
    there = run(scripts / "coverset", *push, cwd=tmp_path, status=1)
    assert re.search("pip install skops`.*coverset wrap.*ONNX", there)
    with pytest.raises(IncompatibleModel, match=r"scikit-learn 1\.5.*coverset wrap.*ONNX"):
        Client(server.url).push(name, tmp_path / "old.joblib")
    uv("pip", "install", "--python", "venv", "skops", cwd=tmp_path)
    there = run(scripts / "coverset", *push, cwd=tmp_path, status=1)
    assert re.search(r"scikit-learn 1\.5.*coverset wrap.*ONNX", there)


@pytest.mark.slow
def test_the_client_installs_from_a_git_url_beside_mlflow(server, name, tmp_path):
    git, clone = require(shutil.which("git"), "git"), tmp_path / "clone"
    shutil.copytree(CLIENT, clone / "app/client", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", clone)
    author = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    for line in ("init", "add .", f"{author} commit -m client"):
        run(git, *line.split(), cwd=clone)
    url = f"coverset-client[wrap] @ git+{clone.as_uri()}#subdirectory=app/client"
    scripts = install(tmp_path, url, "mlflow>=3.19")
    run(scripts / "python", "-c", "import mlflow, coverset_client.client", cwd=tmp_path)
    do_the_main_job(scripts, tmp_path, server.url, name)


def do_the_main_job(scripts, folder, url, name):
    def coverset(command, line):
        arguments = [command, name, *line.split(), "--json", "--url", url]
        return json.loads(run(scripts / "coverset", *arguments, cwd=folder))

    run(scripts / "coverset", "examples", ".", cwd=folder)
    fitted = coverset("fit", "train.csv -l fault --folds 3 --estimator random_forest")
    assert fitted["engine"] == "compiled"
    assert coverset("calibrate", "fresh.csv -l fault")["n"] == 300
    assert len(coverset("predict", "new.csv")["sets"]) == 5
    coverset("evaluate", "test.csv -l fault --min-coverage 0.85")
    assert "cv_plus" in run(scripts / "coverset", "models", name, "--url", url, cwd=folder)
    run(scripts / "python", "-c", SCRIPT, url, name, cwd=folder)


def check_installed(scripts, folder):
    # The shell drops this interpreter and its `-m coverset` for the installed command.
    prefix = ["sh", "-c", 'cd "$1" && shift 4 && exec "$0" "$@"', scripts / "coverset", folder]
    with Server(folder / "models", prefix=prefix, env={"PYTHONPATH": ""}) as server:
        do_the_main_job(scripts, folder, server.url, "pumps")
        for page in ("/", "/docs"):
            html = server.http.get(page).raise_for_status().text
            assets = re.findall(r'(?:src|href)="([^"#:]+\.(?:js|css))', html)
            assert assets
            for asset in assets:
                server.http.get(httpx.URL(page).join(asset)).raise_for_status()
