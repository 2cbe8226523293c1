"""Instruments: load from wrk, a stopwatch, and a process's memory."""

import io
import os
import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

import httpx
import orjson

from benchmarks.speed.data import Rows

_Result = TypeVar("_Result")

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CALLER_CORE = CORES[0], CORES[-1]
ON_SERVER_CORE = ("taskset", "-c", str(SERVER_CORE))


class Invalid(Exception):
    """A server answered wrongly, so its speed means nothing."""


class Load(NamedTuple):
    per_second: float
    p50_seconds: float
    p99_seconds: float


def encode(body: dict[str, Any]) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def one_row_bodies(rows: Rows, **options: Any) -> list[bytes]:
    [(key, each_row)] = rows.as_json().items()
    return [encode({key: [row], **options}) for row in each_row]


def wrk(url: str, bodies: list[bytes], seconds: int, connections: int = 8, key: str = "") -> Load:
    script = Path(__file__).with_name("load.lua")
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\n".join(bodies))
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=60", f"-s{script}"]
        command += [f"-HAuthorization: Bearer {key}"] if key else []
        command += [url, "--", file.name, uuid.uuid4().hex]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answered, duration, p50, p99, failed = map(float, output.splitlines()[-1].split())
    if failed:
        raise Invalid(f"{failed:.0f} requests to {url} were not answered with 200.")
    return Load(1e6 * answered / duration, p50 / 1e6, p99 / 1e6)


def median_load(loads: list[Load]) -> Load:
    return Load(*map(median, zip(*loads, strict=True)))


def timed(call: Callable[..., _Result], *args: Any, **kwargs: Any) -> tuple[float, _Result]:
    started = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - started, result


def post(http: httpx.Client, url: str, body: bytes) -> tuple[float, Any]:
    """The seconds until the last byte of the answer, and the answer."""
    # httpx copies what is left of a bytes object after each send, which is slow for a large one.
    content = body if len(body) < 2**22 else io.BytesIO(body)
    seconds, response = timed(http.post, url, content=content)
    return seconds, orjson.loads(response.raise_for_status().content)


def checked_coverage(sets: list[list[int]], rows: Rows, n_calibration: int) -> float:
    """The share of sets that hold their label, unless it is four standard errors short of 0.9."""
    hits = [label in each for each, label in zip(sets, rows.labels.tolist(), strict=True)]
    coverage = sum(hits) / len(hits)
    if coverage < 0.9 - 4 * (0.9 * 0.1 * (1 / len(hits) + 1 / n_calibration)) ** 0.5:
        raise Invalid(f"The sets cover {coverage:.3f} of {len(hits)} rows, not 0.9.")
    return coverage


@contextmanager
def on_caller_core() -> Iterator[None]:
    """Keep this thread, and the programs that it starts, off the server's core."""
    os.sched_setaffinity(0, {CALLER_CORE})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


class Memory:
    """A process's resident bytes now, and the most that it holds from now on."""

    def __init__(self, pid: int) -> None:
        self._folder = Path("/proc", str(pid))
        (self._folder / "clear_refs").write_text("5")
        self.before = self._read("VmRSS")

    @property
    def peak(self) -> int:
        return self._read("VmHWM")

    def _read(self, field: str) -> int:
        status = (self._folder / "status").read_text()
        return 1024 * int(re.findall(rf"{field}:\s+(\d+)", status)[0])
