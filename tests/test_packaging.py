"""A wheel, installed on its own, does the main job far from the checkout.

WHEEL_PYTHON names another interpreter to install it for.
"""

import json
import os
import re
import subprocess
import sys
import zipfile

import httpx
import pytest

from tests.conftest import ROOT
from tests.servers import Server, environment

pytestmark = pytest.mark.slow


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(os.environ.get("WHEEL_PYTHON", sys.executable), "-m", "venv", "venv", cwd=folder)
    run(folder / "venv/bin/pip", "wheel", "--no-deps", ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_and_nothing_else(wheel):
    own = {
        str(path.relative_to(package.parent))
        for package in (ROOT / "app/coverset", ROOT / "app/client/coverset_client")
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == own


def test_it_fits_serves_and_shows_its_pages(wheel, tmp_path):
    scripts = wheel.parent / "venv/bin"
    pins = ROOT / "requirements.txt"
    run(scripts / "pip", "install", "-c", pins, wheel, cwd=tmp_path)
    check_installed(scripts, tmp_path)


def check_installed(scripts, folder):
    # The shell drops this interpreter and its `-m coverset` for the installed command.
    prefix = ["sh", "-c", 'cd "$1" && shift 4 && exec "$0" "$@"', scripts / "coverset", folder]
    with Server(folder / "models", prefix=prefix) as server:

        def coverset(line):
            arguments = [*line.split(), "--json", "--url", server.url]
            return json.loads(run(scripts / "coverset", *arguments, cwd=folder))

        run(scripts / "coverset", "examples", ".", cwd=folder)
        assert coverset("fit pumps train.csv -l fault --folds 3")["engine"] == "compiled"
        assert coverset("calibrate pumps fresh.csv -l fault")["n"] == 300
        assert len(coverset("predict pumps new.csv")["sets"]) == 5
        coverset("evaluate pumps test.csv -l fault --min-coverage 0.85")

        for page in ("/", "/docs"):
            html = server.http.get(page).raise_for_status().text
            assets = re.findall(r'(?:src|href)="([^"#:]+\.(?:js|css))', html)
            assert assets
            for asset in assets:
                server.http.get(httpx.URL(page).join(asset)).raise_for_status()
