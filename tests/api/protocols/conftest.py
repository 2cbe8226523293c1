import numpy as np
import pytest

from tests.samples import probabilities_model
from tests.servers import ok


@pytest.fixture(scope="session")
def numeric(server):
    """Its columns are ant, bee and cow. Version 1 is not calibrated, and 2 is live."""
    probabilities_model(server, "protocols-numeric")
    return "protocols-numeric"


@pytest.fixture(scope="session")
def mixed(server):
    """Its columns are a number and a category, and its labels are integers."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=150)
    records = [
        {"size": label + random.normal(), "colour": str(random.choice(["red", "grün"]))}
        for label in labels.tolist()
    ]
    estimator = {"name": "logistic_regression"}
    body = {"records": records, "labels": labels.tolist(), "estimator": estimator, "folds": 2}
    server.refitted(server.post("protocols-mixed", "refit", **body))
    ok(server.http.get("/v2/models/protocols-mixed/ready"))
    return "protocols-mixed"
