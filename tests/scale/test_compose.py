import json
import subprocess

import pytest

from coverset.settings import Settings
from tests.scale.programs import ROOT, program

pytestmark = pytest.mark.slow

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "S3_SECRET_KEY": "s3-secret"}


def services(*options, **env):
    command = [program("docker-compose"), "--env-file=/dev/null", *options, "config"]
    result = subprocess.run(
        [*command, "--format=json"], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def published(found):
    return [(name, port["host_ip"]) for name in found for port in found[name].get("ports", [])]


def test_the_default_is_one_container_that_needs_no_secret():
    found = services()
    assert list(found) == ["coverset"]
    assert published(found) == [("coverset", "127.0.0.1")]
    [volume] = found["coverset"]["volumes"]
    assert (volume["type"], volume["target"]) == ("volume", "/data")


def test_the_scale_profile_publishes_only_the_proxy_and_hides_dask():
    found = services("--profile=scale", **SECRETS)
    assert published(found) == [("proxy", "127.0.0.1")]
    near_dask = {name for name in found if "fitting" in found[name].get("networks", {})}
    assert near_dask == {"worker", "dask-scheduler", "dask-worker"}
    variables = {variable for each in found.values() for variable in each.get("environment", {})}
    ours = {variable for variable in variables if variable.startswith("COVERSET_")}
    assert ours <= {f"COVERSET_{field.upper()}" for field in Settings.model_fields}


@pytest.mark.parametrize("missing", [None, *SECRETS])
def test_no_store_starts_without_both_secrets(missing):
    found = services("--profile=scale", **{key: SECRETS[key] for key in SECRETS if key != missing})
    for store in ("postgres", "seaweedfs"):
        condition = found[store]["depends_on"]["check-secrets"]["condition"]
        assert condition == "service_completed_successfully"
    check = found["check-secrets"]
    command = [word.replace("$$", "$") for word in check["entrypoint"]]
    result = subprocess.run(command, env=check["environment"], capture_output=True, text=True)
    assert (result.returncode == 0) == (missing is None)
    assert missing is None or missing in result.stderr
