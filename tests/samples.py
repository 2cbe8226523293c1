"""Made-up data whose true class probabilities are known."""

import csv
import io

import numpy as np

from tests.servers import ok

CLASSES = ["ant", "bee", "cow"]


def blobs(n, seed, classes=CLASSES):
    """`rows` of overlapping clusters, one column per class, and their `labels`."""
    random = np.random.default_rng(seed)
    labels = random.integers(len(classes), size=n)
    rows = 1.8 * np.eye(len(classes))[labels] + random.normal(size=(n, len(classes)))
    return {"rows": rows.round(4).tolist(), "labels": [classes[at] for at in labels]}


def outputs(n, seed, classes=CLASSES):
    """`rows` of probabilities, and `labels` drawn from them."""
    random = np.random.default_rng(seed)
    rows = random.dirichlet(np.full(len(classes), 0.5), size=n)
    labels = (random.random((n, 1)) > rows.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return {"rows": rows.tolist(), "labels": [classes[at] for at in labels]}


def as_csv(header, rows, labels=None):
    text = io.StringIO()
    if labels is not None:
        header = [*header, "label"]
        rows = [[*row, label] for row, label in zip(rows, labels, strict=True)]
    csv.writer(text).writerows([header, *rows])
    return text.getvalue().encode()


def coverage(sets, labels):
    return np.mean([label in each for each, label in zip(sets, labels, strict=True)])


def warning_codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def probabilities_model(server, name, n=200, classes=CLASSES, **options):
    """Register a `probabilities` model as version 1, and calibrate it as version 2."""
    ok(server.post(name, "versions", kind="probabilities", classes=classes), 201)
    return ok(server.post(name, "calibrate", **outputs(n, 0, classes), **options), 201)
