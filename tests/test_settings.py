import re
import subprocess
import sys

from coverset.settings import Settings
from tests.conftest import ROOT
from tests.servers import environment


def test_the_docs_give_every_setting_with_its_default():
    page = (ROOT / "docs/reference/configuration.md").read_text()
    documented = dict(re.findall(r"^\| `COVERSET_(\w+)` \| ?(.*?) \|", page, re.MULTILINE))
    fields = {name.upper(): field for name, field in Settings.model_fields.items()}
    assert set(documented) == set(fields) - {"RUNTIME_DIR"}
    for name, text in documented.items():
        if type(default := fields[name].default) is int:
            assert text in (f"{default:,}", f"{default / 2**30:g} GiB"), name


def test_a_bad_setting_stops_the_server_with_its_name(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "coverset", "serve", f"--models={tmp_path}"],
        env=environment(max_rows="many"),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 1
    assert result.stderr.startswith("COVERSET_MAX_ROWS: ")
