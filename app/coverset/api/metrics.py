"""Prometheus metrics, summed over the processes that share PROMETHEUS_MULTIPROC_DIR."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from coverset.errors import Unavailable
from coverset.jobs.queue import Status
from coverset.registry import catalog
from coverset.registry.loaded import LoadedVersion
from coverset.service.context import Service
from coverset.service.predict import Prediction

_BUCKETS = (0.0002, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_BY_VERSION = ("model", "version")

_REQUESTS = Counter("coverset_requests", "HTTP requests answered.", ("route", "status"))
_SECONDS = Histogram("coverset_request_seconds", "Time to answer.", ("route",), buckets=_BUCKETS)
_ROWS = Counter("coverset_predicted_rows", "Rows answered with a set.", _BY_VERSION)
_LABELS = Counter("coverset_set_labels", "Labels in those sets.", _BY_VERSION)
_WARNINGS = Counter("coverset_warnings", "Answers that had a warning.", (*_BY_VERSION, "code"))


@cache
def _request_series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, status), _SECONDS.labels(route)


def count_request(route: str, status: int, seconds: float) -> None:
    requests, latency = _request_series(route, status)
    requests.inc()
    latency.observe(seconds)


class PredictionCounters:
    def __init__(self, loaded: LoadedVersion) -> None:
        self._version = loaded.version.model, loaded.version.number
        self._rows, self._labels = _ROWS.labels(*self._version), _LABELS.labels(*self._version)

    def count(self, prediction: Prediction) -> None:
        self._rows.inc(len(prediction.u))
        self._labels.inc(len(prediction.sets.members))
        for notice in prediction.notices:
            _WARNINGS.labels(*self._version, notice.code).inc()


class _RegistryGauges(Collector):
    """Read from the database at each scrape, so every process reports the same."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        up = 0
        with suppress(Unavailable):
            yield from self._read()
            up = 1
        yield GaugeMetricFamily("coverset_registry_up", "Whether the database answers.", up)

    def _read(self) -> list[Metric]:
        jobs = GaugeMetricFamily("coverset_jobs", "Jobs by status.", labels=["status"])
        counts = self._service.queue.counts()
        for status in get_args(Status):
            jobs.add_metric([status], counts.get(status, 0))
        live = GaugeMetricFamily("coverset_live_version", "Where live points.", labels=["model"])
        with self._service.registry.database.read() as connection:
            for version in catalog.live_versions(connection):
                live.add_metric([version.model], version.number)
        return [jobs, live]


def exposition(service: Service) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_RegistryGauges(service))
    return generate_latest(registry)
