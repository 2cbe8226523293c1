"""A policy from a manifest, and one that several job workers serve at once."""

import pytest

from tests.monitoring.traffic import label, serve
from tests.policy.streams import model, set_policy, settled, status
from tests.samples import probabilities_model
from tests.scale.programs import JobWorker
from tests.servers import Server

MANIFEST = """dataset = "iris"
estimator = "naive_bayes"
folds = 2

[policy.recalibrate]
every = 70
"""


@pytest.mark.slow
def test_each_step_runs_once_among_three_workers(tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "iris.toml").write_text(MANIFEST)
    with (
        Server(folder) as server,
        JobWorker({}, models_dir=folder),
        JobWorker({}, models_dir=folder),
    ):
        assert status(server, "iris")["recalibrate"]["every"] == 70
        probabilities_model(server, "m", 500)
        set_policy(server, "m", recalibrate={"every": 100, "random_sample": True})
        ids, labels, _ = serve(server, "m", 600)
        for start in range(0, 600, 100):
            label(server, "m", ids[start : start + 100], labels[start : start + 100])
            settled(server, "m")
        sizes = [each["n"] for each in model(server, "m")["versions"][2:]]
    assert sizes == [100, 200, 300, 400, 500, 600]
