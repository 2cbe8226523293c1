"""Rows that are served, labelled, and acted on by a policy."""

import numpy as np

from tests.monitoring.traffic import label, serve
from tests.samples import CLASSES, outputs
from tests.servers import ok, wait_for


def set_policy(server, name, **parts):
    return ok(server.http.put(f"/models/{name}/policy", json=parts))


def status(server, name):
    return ok(server.http.get(f"/models/{name}/policy"))


def settled(server, name):
    return wait_for(lambda: not (now := status(server, name))["pending"] and now, "the policy", 60)


def model(server, name):
    return ok(server.http.get(f"/models/{name}"))


def live(server, name):
    found = model(server, name)
    return next(each for each in found["versions"] if each["version"] == found["aliases"]["live"])


def point(server, name, alias, version):
    ok(server.http.put(f"/models/{name}/aliases/{alias}", json={"version": version}))


def drifted(data, seed, share=0.6):
    """That share of the labels no longer follows the rows."""
    random = np.random.default_rng([seed, 2])
    labels = [str(random.choice(CLASSES)) if random.random() < share else y for y in data["labels"]]
    return {**data, "labels": labels}


def turn(server, name, n, seed, data=None):
    """Serve and label n rows, and give the policy's last outcome."""
    ids, labels, _ = serve(server, name, n, seed, data or outputs(n, seed))
    label(server, name, ids, labels)
    return settled(server, name)["last_outcome"]
