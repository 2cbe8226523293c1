"""Settings that cannot work end the start with one line that says why."""

import subprocess
import sys

import pytest

from tests.scale.programs import require_module
from tests.servers import environment, free_port


def refusal(folder, before="", **settings):
    script = f"import sys; {before}from coverset.cli.main import app; app()"
    command = [sys.executable, "-c", script, "serve", f"--models={folder}", f"--port={free_port()}"]
    env = environment(**settings)
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_postgres_needs_a_shared_blob_store(tmp_path):
    url = f"postgresql://127.0.0.1:{free_port()}/x"
    assert "COVERSET_BLOB_URL" in refusal(tmp_path, database_url=url)


def test_missing_dask_names_its_extra(tmp_path):
    hide, address = "sys.modules['distributed'] = None; ", f"tcp://127.0.0.1:{free_port()}"
    assert "coverset[dask]" in refusal(tmp_path, hide, dask_address=address)


@pytest.mark.slow
def test_a_dask_address_needs_a_port(tmp_path):
    require_module("distributed")
    assert "tcp://HOST:8786" in refusal(tmp_path, dask_address="127.0.0.1")


@pytest.mark.slow
def test_an_absent_database_is_named_without_its_password(tmp_path):
    require_module("psycopg")
    url = f"postgres://user:hunter2@127.0.0.1:{free_port()}/x"
    line = refusal(tmp_path, database_url=url, blob_url=tmp_path.as_uri())
    assert "Connection refused" in line
    assert "hunter2" not in line
