"""The policy through the commands and a manifest."""

import json
from contextlib import closing

import joblib
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from coverset.cli.main import app
from coverset.registry.policy import Policy
from coverset.service.context import Service
from coverset.service.manifests import import_manifests
from coverset.settings import Settings
from tests.monitoring.traffic import Day
from tests.samples import as_csv, blobs, probabilities_model


def test_the_commands_set_a_policy_and_list_every_page_of_audits(server, name):
    def run(line, status=0):
        result = CliRunner().invoke(app, f"{line} {name} --url {server.url}")
        assert result.exit_code == status, result.output
        return result.stdout

    probabilities_model(server, name, 1000, max_error=0.15)
    assert "0.900" in run("policy --audit-rate 0.9")
    day = Day(server, name, 1300)
    audited = day.ids[day.audit].tolist()
    assert run("audit").split() == audited
    assert json.loads(run("audit --limit 3 --json"))["ids"] == audited[:3]
    day.spoil(day.decided)
    day.label(day.audit)
    assert "decided_error" in run("monitor", 3)
    assert run("audit") == ""
    run("policy --delete --audit-rate 0.1", 2)
    assert json.loads(run("policy --json"))["audit_rate"] == 0.9
    assert json.loads(run("policy --delete --json"))["audit_rate"] is None


@pytest.mark.slow
def test_a_manifest_sets_its_policy_once_for_each_change_and_makes_no_version(tmp_path):
    joblib.dump(LogisticRegression().fit(*blobs(100, 0).values()), tmp_path / "m.joblib")
    (tmp_path / "rows.csv").write_bytes(as_csv(["a", "b", "c"], **blobs(60, 1)))
    head = 'model = "m.joblib"\nfile = "rows.csv"\nlabel_column = "label"\n'

    with closing(Service(Settings(models_dir=tmp_path))) as service:

        def start(rate):
            policy = f"[policy]\naudit_rate = {rate}\n" if rate else ""
            (tmp_path / "m.toml").write_text(head + policy)
            faults = import_manifests(service, lambda: False)
            return faults or service.registry.policy("m").audit_rate

        assert start(0.05) == 0.05
        service.registry.set_policy("m", Policy(audit_rate=0.5))
        assert [start(0.05), start(0.1), start(None)] == [0.5, 0.1, None]
        service.registry.set_policy("m", Policy(audit_rate=0.5))
        assert start(None) == 0.5
        assert "policy.audit_rate" in start(7)["m.toml"]
        assert len(service.registry.model("m").versions) == 1
