"""Prometheus metrics: requests summed over a server's processes, and jobs from the database."""

import os
from collections.abc import Iterator
from functools import lru_cache

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy.orm import Session

from app.faults import is_outage
from app.settings import Settings
from app.storage.database import Database
from app.storage.tables import Job, Worker

_OWN = CollectorRegistry()
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_STATUSES = ("queued", "running", "succeeded", "failed", "cancelled")
_JOB_BUCKETS = (0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0, 7200.0)

_BAGS_SCORED = Counter("bagshift_bags_scored", "Bags that were given a prediction.", registry=_OWN)
_PREDICTIONS = Counter(
    "bagshift_predictions", "The same, by the version that answered.", ["model"], registry=_OWN
)
RECORDS_DROPPED = Counter(
    "bagshift_records_dropped", "Predictions that could not be recorded.", registry=_OWN
)
_LATENCY = Histogram(
    "bagshift_request_duration_seconds",
    "The time from a request's first byte to its reply's last.",
    ["method", "route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300),
    registry=_OWN,
)


def observe(method: str, route: str | None, status: int, seconds: float) -> None:
    _series(method if method in _METHODS else "other", route or "other", status).observe(seconds)


def count_predictions(ref: str, n_bags: int) -> None:
    _BAGS_SCORED.inc(n_bags)
    _count_of(ref).inc(n_bags)


def render(settings: Settings, database: Database) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    registry.register(_DatabaseCollector(settings, database))
    return generate_latest(registry)


@lru_cache(maxsize=1024)
def _series(method: str, route: str, status: int) -> Histogram:
    return _LATENCY.labels(method, route, status)


@lru_cache(maxsize=1024)
def _count_of(ref: str) -> Counter:
    return _PREDICTIONS.labels(ref)


class _DatabaseCollector(Collector):
    def __init__(self, settings: Settings, database: Database) -> None:
        self._timeout, self._database = settings.worker_timeout_seconds, database

    def collect(self) -> Iterator[Metric]:
        found: list[Metric] = []
        try:
            with self._database.read() as session:
                found = [*_job_counts(session), _job_durations(session), self._workers(session)]
        except sa.exc.SQLAlchemyError as error:
            if not is_outage(error):
                raise
        yield GaugeMetricFamily("bagshift_database_up", "Whether it answers.", float(bool(found)))
        yield from found

    def _workers(self, session: Session) -> Metric:
        fresh = Worker.seen_at >= self._database.now - self._timeout
        count = session.scalar(sa.select(sa.func.count()).where(fresh))
        return GaugeMetricFamily("bagshift_live_workers", "Workers with a fresh heartbeat.", count)


def _job_counts(session: Session) -> Iterator[Metric]:
    rows = session.execute(sa.select(Job.status, sa.func.count()).group_by(Job.status))
    counts = dict(rows.all())
    yield GaugeMetricFamily("bagshift_queue_depth", "Jobs that wait.", counts.get("queued", 0))
    family = GaugeMetricFamily("bagshift_jobs", "Jobs, by status.", labels=["status"])
    for status in _STATUSES:
        family.add_metric([status], counts.get(status, 0))
    yield family


def _job_durations(session: Session) -> Metric:
    seconds = Job.finished_at - Job.started_at
    within = [sa.func.count().filter(seconds <= bound) for bound in _JOB_BUCKETS]
    query = sa.select(Job.status, sa.func.sum(seconds), *within, sa.func.count())
    family = HistogramMetricFamily(
        "bagshift_job_duration_seconds", "The last attempt of each ended job.", labels=["status"]
    )
    bounds = [*map(str, _JOB_BUCKETS), "+Inf"]
    ended = query.where(seconds.is_not(None)).group_by(Job.status)
    for status, total, *counts in session.execute(ended):
        family.add_metric([status], list(zip(bounds, counts, strict=True)), total)
    return family
