"""Prometheus metrics. Those about jobs come from the database, so they cover every worker."""

import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store.backend import Store
from store.broker import LANES

_BUCKETS = (0.005, 0.02, 0.05, 0.2, 1, 5, 30)
_METHODS = ("GET", "POST", "DELETE")


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.replies = Histogram(
            "timecourse_http_request_seconds",
            "Time until a reply starts, with any wait that was asked for.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        groups = self._store.jobs.census()
        counts: Counter[tuple[str, str]] = Counter()
        for group in groups:
            counts[group.analysis, group.status] += group.jobs
        jobs = GaugeMetricFamily("timecourse_jobs", "Stored jobs.", labels=["analysis", "status"])
        for labels, count in counts.items():
            jobs.add_metric(labels, count)
        depth = GaugeMetricFamily("timecourse_queued_jobs", "Jobs that wait for a worker.", labels=["lane"])
        age = GaugeMetricFamily("timecourse_queue_age_seconds", "The oldest queued job's wait.", labels=["lane"])
        for lane in LANES:
            queued = [group for group in groups if (group.lane, group.status) == (lane, "queued")]
            depth.add_metric([lane], sum(group.jobs for group in queued))
            age.add_metric([lane], max((time.time() - group.oldest for group in queued), default=0))
        yield from (jobs, depth, age)


class Timing:
    """Middleware that times each reply, by the route's pattern so that ids make no new series."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._replies = metrics.replies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._replies.labels(method, route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, timed_send)
