"""Random histories of one model, against a plain account of what `live` and `/monitor` must say."""

import random
from dataclasses import dataclass, field

import pytest
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from coverset import Client
from coverset.errors import InUse
from tests.samples import blobs

STEPS = 60


@dataclass
class Kept:
    # None until it is calibrated.
    promise: dict | None = None
    size: float = 0
    picked: bool = False
    from_feedback: bool = False
    appendable: bool = False
    n: int = 0
    sets: dict = field(default_factory=dict)
    labelled: set = field(default_factory=set)


class History:
    def __init__(self, client, name, seed):
        self.client, self.name, self.random = client, name, random.Random(seed)
        self.versions, self.live, self.newest = {}, None, 0
        self.rows, self.labels = {}, {}
        self.outcomes = set()

    def draw(self, n):
        return blobs(n, self.random.getrandbits(32))

    def calibrated(self):
        return [number for number, kept in self.versions.items() if kept.promise]

    def choices(self):
        changes = [{}] * 5 + [{"alpha": 0.1}, {"alpha": 0.2}, {"scope": "label"}]
        activate = self.random.choice([None, None, None, True, False])
        return self.random.choice([*changes, {"scope": "marginal"}]) | {"activate": activate}

    def undercovers(self, data):
        promise = self.versions[self.live].promise
        sets = self.client.predict_set(self.name, data["rows"]).sets
        hits = [(label, label in each) for label, each in zip(data["labels"], sets, strict=True)]
        partitions = [[[hit for _, hit in hits]]]
        if promise["scope"] == "label":
            partitions.append([[hit for y, hit in hits if y == own] for own in set(data["labels"])])
        return any(
            binomtest(sum(part), len(part), 1 - promise["alpha"], "less").pvalue
            < 0.025 / len(parts)
            for parts in partitions
            for part in parts
        )

    def make(self, send, base, data, picked=False, **known):
        """Make a calibrated version by `send(**choices)`, and check whether it went live."""
        choices, inherited = self.choices(), {"alpha": 0.1, "scope": "marginal"}
        for number in (*self.calibrated()[-1:], self.live, base):
            inherited = (number and self.versions[number].promise) or inherited
        promise = inherited | {key: choices[key] for key in choices.keys() - {"activate"}}
        live = self.versions.get(self.live)
        failing = live and not picked and self.undercovers(data)

        made = send(**choices)
        self.newest += 1
        assert (made.version, made.alpha, made.scope) == (self.newest, *promise.values())
        bloated = live and promise == live.promise and made.mean_size > 1.5 * live.size
        held = choices["activate"] is None and bool(live and (picked or (bloated and not failing)))
        assert made.activated == (choices["activate"] is not False and not held)
        assert ("live_not_moved" in [warning.code for warning in made.warnings]) == held
        self.outcomes.add("held" if held else made.activated)
        self.versions[made.version] = Kept(promise, made.mean_size, picked, n=made.n, **known)
        self.live = made.version if made.activated else self.live
        return made

    def upload(self):
        model = self.random.choice([GaussianNB, GaussianNB, DummyClassifier])()
        model.fit(*self.draw(100).values())
        if self.random.random() < 0.3:
            self.newest += 1
            assert self.client.push(self.name, model).version == self.newest
            self.versions[self.newest] = Kept()
            return
        data = self.draw(150)

        def send(**choices):
            return self.client.push(self.name, model, *data.values(), **choices)

        self.make(send, None, data, appendable=True)

    def calibrate(self):
        base, data = (
            self.random.choice(list(self.versions)),
            self.draw(self.random.choice([12, 150])),
        )
        kept = self.versions[base]
        append = kept.appendable and self.random.random() < 0.4
        fields = {"version": base, "mode": "append" if append else "replace"}

        def send(**choices):
            return self.client.calibrate(self.name, *data.values(), **fields, **choices)

        made = self.make(send, base, data, append and kept.picked, appendable=True)
        assert made.n == len(data["rows"]) + append * kept.n

    def refit(self):
        base, data = self.random.choice(list(self.versions)), self.draw(90)

        def send(**choices):
            return self.client.refit(self.name, *data.values(), version=base, folds=2, **choices)

        self.make(send, base, data)

    def calibrate_from_feedback(self):
        served = {each for kept in self.versions.values() for each in kept.sets}
        labelled = {each for kept in self.versions.values() for each in kept.labelled}
        if len(labelled) < 12:
            return
        base, ids = self.random.choice(list(self.versions)), sorted(labelled)
        data = {
            "rows": [self.rows[each] for each in ids],
            "labels": [self.labels[each] for each in ids],
        }
        # Rows that `live` was made from show nothing about it, which this account does not follow.
        if self.live and self.versions[self.live].from_feedback:
            return

        def send(**choices):
            return self.client.calibrate(self.name, version=base, from_feedback={}, **choices)

        made = self.make(send, base, data, picked=served != labelled, from_feedback=True)
        assert made.n == len(labelled)

    def move_live(self):
        if self.calibrated():
            self.live = self.random.choice(self.calibrated())
            self.client.promote(self.name, self.live)

    def delete(self):
        number = self.random.choice(list(self.versions))
        if number == self.live:
            with pytest.raises(InUse):
                self.client.delete_version(self.name, number)
        elif len(self.versions) > 1:
            self.client.delete_version(self.name, number)
            del self.versions[number]

    def predict(self):
        if not self.calibrated():
            return
        data = self.draw(10)
        new = [f"row-{len(self.rows) + at}" for at in range(10)]
        self.rows |= zip(new, data["rows"], strict=True)
        self.labels |= zip(new, data["labels"], strict=True)
        ids = sorted({*new, *self.random.sample(list(self.rows), 5)})
        selector = self.random.choice(
            [None if self.live else self.calibrated()[0], *self.calibrated()]
        )
        rows = [self.rows[each] for each in ids]
        answer = self.client.predict_set(self.name, rows, ids=ids, version=selector)
        assert answer.version == (selector or self.live)
        self.versions[answer.version].sets |= zip(ids, answer.sets, strict=True)

    def label(self):
        ids = self.random.sample(list(self.rows), len(self.rows) // self.random.choice([1, 1, 2]))
        if not ids:
            return
        answer = self.client.feedback(self.name, ids, [self.labels[each] for each in ids])
        matched = set()
        for kept in self.versions.values():
            kept.labelled |= (own := kept.sets.keys() & ids)
            matched |= own
        assert (answer.matched, set(answer.unknown_ids)) == (len(matched), set(ids) - matched)

    def check(self):
        model = self.client.model(self.name)
        assert model.aliases.get("live") == self.live
        assert [version.version for version in model.versions] == list(self.versions)
        for number in self.calibrated():
            kept, report = self.versions[number], self.client.monitor(self.name, version=number)
            assert (report.served, report.labelled) == (len(kept.sets), len(kept.labelled))
            assert (report.status == "no_labels") == (not kept.labelled)
            assert report.status != "undercovering"
            if kept.labelled:
                hits = sum(self.labels[each] in kept.sets[each] for each in kept.labelled)
                assert report.coverage == pytest.approx(hits / len(kept.labelled))
                assert report.target == pytest.approx(1 - kept.promise["alpha"])


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(s, marks=pytest.mark.slow) for s in (2, 3, 4))]
)
def test_any_history_agrees_with_the_account(server, name, seed):
    with Client(server.url) as client:
        history = History(client, name, seed)
        history.upload()
        steps = [history.upload, history.refit, history.move_live, history.calibrate_from_feedback]
        steps += 2 * [history.calibrate, history.delete, history.predict, history.label]
        for _ in range(STEPS):
            history.random.choice(steps)()
            history.check()
    assert history.outcomes >= {True, False}
