"""Prometheus metrics. This is loaded only if INBOX_METRICS_TOKEN is set."""

from collections.abc import Callable, Iterator
from functools import cache

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.server.streams import open_streams

_REQUESTS = Histogram(
    "inbox_request_duration_seconds",
    "Time until a reply begins, which includes the wait of a long poll.",
    ["method", "route", "status"],
    buckets=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30],
)
_series = cache(_REQUESTS.labels)  # `labels` takes a lock and copies its arguments


def count(method: str, route: str, status: int, seconds: float) -> None:
    _series(method, route, status).observe(seconds)


class _Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("inbox_open_streams", "Event streams open on this process.", len(open_streams))
        now = outbox.now_ms()
        try:  # both read the index on due_at, and pass over the timers of waiting gates
            due = Job.objects.filter(due_at__lte=now).aggregate(count=Count("*"), oldest=Min("due_at"))
            failed = Job.objects.filter(due_at=None).count()
        except (DatabaseError, InterfaceError):
            due = {}
        yield GaugeMetricFamily("inbox_database_up", "Whether the database answered this scrape.", bool(due))
        if due:
            late = (now - (due["oldest"] or now)) / 1000
            yield GaugeMetricFamily("inbox_jobs_due", "Jobs that are due and not in hand.", due["count"])
            yield GaugeMetricFamily("inbox_oldest_due_job_seconds", "How long the oldest has been due.", late)
            yield GaugeMetricFamily("inbox_jobs_failed", "Jobs that were given up.", failed)


def endpoint(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Middleware, because a scraper calls each process by its own address, which a page would refuse."""
    path, wanted = f"{settings.INBOX_PATH_PREFIX}/metrics", f"Bearer {settings.INBOX_METRICS_TOKEN}"

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info != path:
            return get_response(request)
        if not constant_time_compare(request.headers.get("Authorization", ""), wanted):
            message = "Send INBOX_METRICS_TOKEN as a bearer token.\n"
            return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
        content = generate_latest(REGISTRY) + generate_latest(_Gauges())
        return HttpResponse(content, CONTENT_TYPE_LATEST, headers={"Cache-Control": "no-store"})

    return middleware
