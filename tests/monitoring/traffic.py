"""Predictions with ids, and the labels that follow them."""

from tests.samples import outputs
from tests.servers import ok


def serve(server, name, n, seed=1, data=None, **options):
    """The ids, labels and sets of n new rows."""
    data, ids = data or outputs(n, seed), [f"{seed}-{row}" for row in range(n)]
    answer = ok(server.post(name, "predict_set", rows=data["rows"], ids=ids, **options))
    return ids, data["labels"], answer["sets"]


def label(server, name, ids, labels, **options):
    return ok(server.post(name, "feedback", ids=ids, labels=labels, **options))


def monitor(server, name, **query):
    return ok(server.http.get(f"/models/{name}/monitor", params=query))
