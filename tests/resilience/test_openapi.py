"""Requests generated from the OpenAPI document. FUZZ_EXAMPLES and FUZZ_SEED make other runs."""

import os
import subprocess
import sys

import pytest

from tests.samples import probabilities_model
from tests.servers import Server

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Requests name a model that exists, or nearly all would end at 404.
CONFIGURATION = """
[checks.not_a_server_error]
expected-statuses = ["2xx", "3xx", "4xx"]

[parameters]
"path.name" = "known"
"path.number" = 2
"""


@pytest.mark.slow
def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    # No remote host is listed, so the server calls none of the addresses that are made up.
    with Server(tmp_path / "models", run_jobs=False, max_queued_jobs=10**6) as server:
        probabilities_model(server, "known", classes=["setosa", "versicolor", "virginica", "other"])
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--checks", ",".join(CHECKS), "--phases", "examples,coverage,fuzzing"]
        command += ["--max-examples", os.environ.get("FUZZ_EXAMPLES", "10")]
        command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--generation-database", "none"]
        command += ["--suppress-health-check", "all", "--no-shrink", "--max-redirects", "0"]
        for deletes in ("--exclude-method=DELETE", "--include-method=DELETE"):
            run = subprocess.run([*command, deletes], cwd=tmp_path, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout + run.stderr
        assert "internal_error" not in server.log()
