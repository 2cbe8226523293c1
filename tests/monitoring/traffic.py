"""Predictions with ids, and the labels that follow them."""

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.samples import CLASSES, outputs
from tests.servers import ok


def serve(server, name, n, seed=1, data=None, **options):
    """The ids, labels and sets of n new rows."""
    data, ids = data or outputs(n, seed), [f"{seed}-{row}" for row in range(n)]
    options |= {"columns": data["columns"]} if "columns" in data else {}
    answer = ok(server.post(name, "predict_set", rows=data["rows"], ids=ids, **options))
    return ids, data["labels"], answer["sets"]


def label(server, name, ids, labels, **options):
    return ok(server.post(name, "feedback", ids=ids, labels=labels, **options))


def monitor(server, name, **query):
    return ok(server.http.get(f"/models/{name}/monitor", params=query))


def gauges(server, name):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return {
        (
            sample.name.removeprefix("coverset_"),
            sample.labels.get("label", sample.labels.get("group")),
        ): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("model") == name
    }


def wards(n, seed, names=("east", "north", "south", "west", None)):
    """`outputs`, with a column to group by."""
    data, picks = outputs(n, seed), np.random.default_rng([seed, 1]).integers(len(names), size=n)
    rows = [[*row, names[at]] for row, at in zip(data["rows"], picks, strict=True)]
    return {**data, "rows": rows, "columns": [*CLASSES, "ward"]}


def grouped_model(server, name, **names):
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    ok(server.post(name, "calibrate", **wards(3000, 0, **names), group_by="ward"), 201)


def spoiled(labels, sets, among, level=0.73):
    """Labels of which the sets of the rows `among` cover about `level`, where they can miss."""
    labels, among = list(labels), np.flatnonzero(among)
    spare = [at for at in among if labels[at] in sets[at] and len(sets[at]) < len(CLASSES)]
    excess = sum(labels[at] in sets[at] for at in among) - round(level * len(among))
    for at in np.random.default_rng(0).choice(spare, excess, replace=False):
        labels[at] = next(each for each in CLASSES if each not in sets[at])
    return labels


def one_label_short(server, name, n=1000):
    """Rows on which a `label` version covers 0.73 of the cows, and over 0.9 of all."""
    data = outputs(12 * n, 7)
    sets = ok(server.post(name, "predict_set", rows=data["rows"]))["sets"]
    is_cow = np.array(data["labels"]) == "cow"
    hit = np.array([y in each for y, each in zip(data["labels"], sets, strict=True)])
    parts = (
        (is_cow & hit, 0.365),
        (is_cow & ~hit, 0.135),
        (~is_cow & hit, 3.3),
        (~is_cow & ~hit, 0.2),
    )
    rows = np.concatenate([np.flatnonzero(part)[: round(share * n)] for part, share in parts])
    rows = np.random.default_rng(0).permutation(rows)
    return {field: [values[at] for at in rows] for field, values in data.items()}


def audit_rate(server, name, rate):
    ok(server.http.put(f"/models/{name}/policy", json={"audit_rate": rate}))


class Day:
    """Serves n rows, and holds their answers and true labels as arrays."""

    def __init__(self, server, name, n, seed=1, data=None, **options):
        self._server, self._name = server, name
        data = dict(data or outputs(n, seed))
        self.ids = np.array([f"{seed}-{row}" for row in range(n)])
        self.labels = np.array(data.pop("labels"))
        answer = ok(server.post(name, "predict_set", **data, ids=self.ids.tolist(), **options))
        self.audit = np.array(answer["audit"]) if "audit" in answer else None
        self.decisions = np.array([each or "" for each in answer.get("decisions", [None] * n)])
        self.decided = self.decisions != ""
        self.wrong = self.decided & (self.decisions != self.labels)
        self.sizes = np.array(list(map(len, answer["sets"])))
        self.covered = np.array(list(map(list.__contains__, answer["sets"], self.labels)))

    def spoil(self, rows):
        """Make these rows' decisions wrong."""
        self.labels[rows] = np.where(self.decisions[rows] == CLASSES[0], CLASSES[1], CLASSES[0])

    def label(self, rows):
        """Send these rows' labels, and give the report that follows."""
        label(self._server, self._name, self.ids[rows].tolist(), self.labels[rows].tolist())
        return monitor(self._server, self._name)
