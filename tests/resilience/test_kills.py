"""SIGKILL at random moments. KILL_ROUNDS sets how many times, and KILL_SEED the draws."""

import contextlib
import hashlib
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from coverset.export import to_skops as dump_model
from tests.resilience.tools import QUICK_FIT, answer, blob_files, forest, upload, versions
from tests.samples import as_csv, blobs, outputs, probabilities_model
from tests.servers import Server, ok

ROUNDS = int(os.environ.get("KILL_ROUNDS", 3))
SEED = int(os.environ.get("KILL_SEED", 0))
# Models are deleted and made anew this often, so that a long run does not slow down.
ROUNDS_PER_MODEL = 5


class Writer:
    """Sends numbered changes to one model, and after a kill sends the unanswered one again."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.sent = 0
        self.answers, self.jobs = {}, {}

    def post(self, route, **body):
        return self.server.http.post(f"/models/{self.name}/{route}", json=body, headers=self.key)

    @property
    def key(self):
        return {"Idempotency-Key": str(self.sent)}

    def step(self):
        number = self.change()
        given = answer(self.server, self.name, number)
        assert self.answers.setdefault(number, given) == given
        self.sent += 1

    def run(self):
        with contextlib.suppress(httpx.TransportError):
            for _ in range(10_000):
                self.step()
                time.sleep(0.01)

    def check(self):
        """Every version serves, and each acknowledged one as it did before."""
        listed = versions(self.server, self.name)
        numbers = [each["version"] for each in listed if each["n"]]
        now = {number: answer(self.server, self.name, number) for number in numbers}
        assert self.answers.items() <= now.items()
        self.step()


class Uploads(Writer):
    model = dump_model(forest())

    def change(self):
        rows = as_csv(["x0", "x1", "x2"], **blobs(30, self.sent))
        version = ok(upload(self.server, self.name, self.model, rows, self.key), 201)
        assert version["version"] == self.sent + 1
        return version["version"]


class Appends(Writer):
    def change(self):
        version = ok(self.post("calibrate", mode="append", **outputs(10, self.sent + 1)), 201)
        assert (version["version"], version["n"]) == (self.sent + 3, 210 + 10 * self.sent)
        return version["version"]


class Refits(Writer):
    def change(self):
        submitted = self.post("refit", **blobs(40, self.sent), **QUICK_FIT)
        job = ok(submitted, 202)["id"]
        assert self.jobs.setdefault(self.sent, job) == job
        assert self.server.refitted(submitted)["version"] == self.sent + 1
        return self.sent + 1


class AliasMoves(Writer):
    """Moves four aliases in turn, so that the three not in flight show a lost move."""

    def target(self, move):
        return f"alias{move % 4}", 2 + move % 3

    def change(self):
        alias, number = self.target(self.sent)
        ok(self.server.http.put(f"/models/{self.name}/aliases/{alias}", json={"version": number}))
        return number

    def check(self):
        aliases = ok(self.server.http.get(f"/models/{self.name}"))["aliases"]
        for alias, number in map(self.target, range(max(self.sent - 3, 0), self.sent)):
            assert aliases[alias] == number
            assert answer(self.server, self.name, alias) == self.answers[number]
        super().check()


def new_writers(server):
    probabilities_model(server, "appends")
    probabilities_model(server, "aliases")
    for seed in (1, 2):
        ok(server.post("aliases", "calibrate", **outputs(50, seed)), 201)
    kinds = {"uploads": Uploads, "appends": Appends, "refits": Refits, "aliases": AliasMoves}
    writers = [kind(server, name) for name, kind in kinds.items()]
    for writer in writers:
        writer.step()
    return writers


@pytest.mark.slow
def test_nothing_acknowledged_is_lost_and_nothing_is_half_made(tmp_path):
    draws, writers = random.Random(SEED), []
    with Server(tmp_path / "models", lease_seconds=2) as server, ThreadPoolExecutor(4) as threads:
        for at in range(ROUNDS):
            if at % ROUNDS_PER_MODEL == 0:
                for writer in writers:
                    ok(server.http.delete(f"/models/{writer.name}"), 204)
                writers = new_writers(server)
            running = [threads.submit(writer.run) for writer in writers]
            time.sleep(draws.uniform(0.05, 1.5))
            server.kill()
            for each in running:
                each.result()
            server.start()
            list(threads.map(lambda writer: writer.check(), writers))
        for file in blob_files(server):
            if file.suffix != ".partial":
                assert hashlib.sha256(file.read_bytes()).hexdigest() == file.name
