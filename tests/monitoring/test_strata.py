"""The monitor holds the scope difficulty, and pooled labels, to the promise that each made."""

import numpy as np

from tests.samples import CLASSES, outputs, probabilities_model
from tests.servers import ok


def monitored(server, name, rows, labels, prefix):
    ids = [f"{prefix}{at}" for at in range(len(rows))]
    ok(server.post(name, "predict_set", rows=rows, ids=ids))
    ok(server.post(name, "feedback", ids=ids, labels=labels))
    return ok(server.http.get(f"/models/{name}/monitor"))


def test_the_alarm_names_the_difficulty_that_fails(server, name):
    version = probabilities_model(server, name, 4000, scope="difficulty", score="lac")
    report = monitored(server, name, **outputs(1000, 1), prefix="sound")
    assert report["status"] == "ok"
    assert sum(each["n"] for each in report["by_difficulty"]) == 1000

    rows, labels = outputs(2000, 2).values()
    easiest = np.flatnonzero(np.max(rows, axis=1) >= version["difficulty_edges"][-1])
    for at in easiest[::3]:
        labels[at] = CLASSES[np.argmin(rows[at])]
    report = monitored(server, name, rows, labels, "broken")
    assert report["alarm"]["strata"] == [report["by_difficulty"][-1]["difficulty"]]
    verdict = ok(server.post(name, "evaluate", rows=rows, labels=labels))["verdict"]
    assert verdict["strata"] == report["alarm"]["strata"]


def test_a_pooled_label_raises_no_alarm_of_its_own(server, name):
    classes = [*CLASSES, "doe", "elk"]

    def common(n, seed):
        rows, labels = outputs(n, seed).values()
        return {"rows": [[*row, 0, 0] for row in rows], "labels": labels}

    rows, labels = common(3000, 0).values()
    rows += [[0, 0, 0, 0.5 + at / 100, 0.5 - at / 100] for at in range(12)]
    labels += ["doe", "elk"] * 6
    ok(server.post(name, "versions", kind="probabilities", classes=classes), 201)
    pooled = {"scope": "label", "rare_labels": "pool", "score": "lac"}
    ok(server.post(name, "calibrate", rows=rows, labels=labels, **pooled), 201)

    rows, labels = common(3000, 1).values()
    labels[::50] = ["doe", "elk"] * 30
    report = monitored(server, name, rows, labels, "row")
    assert [each["coverage"] for each in report["by_label"][-2:]] == [0, 0]
    assert (report["status"], report["alarm"]["strata"]) == ("ok", [])
