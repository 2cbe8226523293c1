"""Prometheus metrics, summed over the processes that share PROMETHEUS_MULTIPROC_DIR."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from heapq import nlargest
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from coverset.conformal.diagnostics.metrics import Coverage
from coverset.errors import Unavailable
from coverset.jobs.queue import Status
from coverset.monitoring.report import MonitorReport
from coverset.registry import queries
from coverset.service.context import Service
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Prediction
from coverset.tables.schema import Label, spell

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
        for warning in prediction.warnings:
            _WARNINGS.labels(*self._version, warning.code).inc()


_MONITOR_GAUGES = {
    "served_rows": "Rows that are kept for late labels.",
    "labelled_rows": "Those of them that have a label.",
    "coverage": "The share of labelled rows whose set held the label.",
    "coverage_lower": "The lower end of its 95% interval.",
    "coverage_upper": "The upper end of its 95% interval.",
    "coverage_target": "The mean of 1 - alpha over the labelled rows.",
    "audited_rows": "Kept rows that were picked for an audit.",
    "audited_unlabelled_rows": "Those of them that have no label.",
    "rests_on_audits": "Whether the figures rest on the audited rows alone.",
    "decided_rate": "The share of the rows under a max_error that were decided.",
    "recent_decided_rate": "The same, over the newest kept rows.",
    "decided_error": "The share of labelled decisions that were wrong.",
    "decided_error_lower": "The lower end of its 95% interval.",
    "decided_error_upper": "The upper end of its 95% interval.",
    "max_error": "The mean bound of those decisions.",
    "singleton_error": "The share of labelled sets of one label that missed.",
    "decisions_failing": "Whether the alarm is raised for the decided error.",
    "alarm_statistic": "The evidence of undercoverage, or of too many wrong decisions.",
    "alarm_threshold": "The evidence at which the alarm is raised.",
    "undercovering": "Whether the alarm is raised.",
    "unverified": "Whether the labelled rows cannot speak for the served ones.",
    "undercovering_strata": "For how many labels or groups the alarm is raised.",
    "recent_mean_set_size": "Over the newest kept rows.",
    "calibration_mean_set_size": "At calibration, for the alphas of those rows.",
    "recent_unseen_category_share": "The share of those rows with a category new to the model.",
    "rows_moved": "Whether the newest rows differ from those that the version is for.",
    "confidence_moved": "Whether their top probabilities do.",
    "class_mix_moved": "Whether their predicted classes do.",
    "moved_columns": "How many of their columns do.",
    "calibration_age_seconds": "Since the version was made.",
}
_LABEL_GAUGES = {
    "label_rows": "Labelled rows by true label.",
    "label_coverage": "Coverage by true label.",
}
_GROUP_GAUGES = {
    "group_rows": "Labelled rows by group.",
    "group_coverage": "Coverage by group.",
}
# Of a version with more labels or groups, those that undercover and the commonest get series.
_MOST_SERIES = 100


def _figures(report: MonitorReport) -> dict[str, float | None]:
    lower, upper = report.coverage_interval or (None, None)
    error_lower, error_upper = report.decided_error_interval or (None, None)
    return {
        "served_rows": report.served,
        "labelled_rows": report.labelled,
        "coverage": report.coverage,
        "coverage_lower": lower,
        "coverage_upper": upper,
        "coverage_target": report.target,
        "audited_rows": report.audited,
        "audited_unlabelled_rows": report.audited_unlabelled,
        "rests_on_audits": report.basis == "audited",
        "decided_rate": report.decided_rate,
        "recent_decided_rate": report.recent.decided_rate,
        "decided_error": report.decided_error,
        "decided_error_lower": error_lower,
        "decided_error_upper": error_upper,
        "max_error": report.max_error,
        "singleton_error": report.singleton_error,
        "decisions_failing": "decided_error" in report.alarm.causes,
        "alarm_statistic": report.alarm.statistic,
        "alarm_threshold": report.alarm.threshold,
        "undercovering": report.status == "undercovering",
        "unverified": report.status == "unverified",
        "undercovering_strata": len(report.alarm.strata),
        "recent_mean_set_size": report.recent.mean_size,
        "calibration_mean_set_size": report.recent.calibration_mean_size,
        "recent_unseen_category_share": report.recent.unseen_category_share,
        "rows_moved": bool(report.drift.warnings()),
        "confidence_moved": report.drift.confidence,
        "class_mix_moved": report.drift.class_mix,
        "moved_columns": len(report.drift.columns),
        "calibration_age_seconds": report.calibration_age_seconds,
    }


def _series_name(stratum: Label | None) -> str:
    return "" if stratum is None else spell(stratum)


def _monitor_gauges(reports: list[MonitorReport]) -> list[Metric]:
    gauges = {
        name: GaugeMetricFamily(f"coverset_{name}", meaning, labels=(*_BY_VERSION, *more))
        for meanings, more in (
            (_MONITOR_GAUGES, ()),
            (_LABEL_GAUGES, ("label",)),
            (_GROUP_GAUGES, ("group",)),
            ({"column_moved": "1 for each column that moved."}, ("column",)),
        )
        for name, meaning in meanings.items()
    }
    for report in reports:
        version = report.model, str(report.version)
        for name, value in _figures(report).items():
            if value is not None:
                gauges[name].add_metric(version, value)
        for column in report.drift.columns[:_MOST_SERIES]:
            gauges["column_moved"].add_metric((*version, column), 1)
        failing = set(map(_series_name, report.alarm.strata))
        breakdowns: dict[str, dict[str, Coverage]] = {
            "label": {_series_name(each.label): each for each in report.by_label},
            "group": {_series_name(each.group): each for each in report.by_group},
        }
        for kind, parts in breakdowns.items():
            ranked = [(name in failing, part.n, name) for name, part in parts.items()]
            for _, n, name in nlargest(_MOST_SERIES, ranked):
                gauges[f"{kind}_rows"].add_metric((*version, name), n)
                gauges[f"{kind}_coverage"].add_metric((*version, name), parts[name].coverage)
    return list(gauges.values())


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
            versions = queries.live_versions(connection)
        reports = []
        for version in versions:
            live.add_metric([version.model], version.number)
            # One version's damaged blob must not hide the others.
            with suppress(Unavailable):
                reports.append(self._service.monitor.watch(version))
        return [jobs, live, *_monitor_gauges(reports)]


def exposition(service: Service) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_RegistryGauges(service))
    return generate_latest(registry)
