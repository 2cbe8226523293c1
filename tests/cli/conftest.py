import pytest
from typer.testing import CliRunner

from coverset.cli.main import app
from coverset_client.cli.examples import write_examples


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Run a command line in a folder with the example files, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COVERSET_URL", server.url)
    write_examples(tmp_path)

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(app, line, stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
