"""Sends API requests straight to their views."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, get_resolver

# The first path segments that the protocol owns, and our own API's.
API_SEGMENTS = frozenset(
    """.well-known runs runs:bulk-cancel workflows interrupts webhooks audit host agents tools prompts content
    trigger-subscriptions proposals installed-packs conformance openapi.json v1 api healthz""".split()  # noqa: SIM905
)
PAGE_SEGMENTS = frozenset({"inbox", "admin", "accounts", "scim", "static", "docs", "metrics"})


def is_api_path(path: str) -> bool:
    return path[1:].partition("/")[0] in API_SEGMENTS


def api_shortcut(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Skips the middleware of pages: cookies must not authenticate an API call, nor HTML or a redirect answer one."""
    routes: list[Any] = get_resolver(settings.API_URLCONF).url_patterns

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not is_api_path(request.path_info):
            return get_response(request)
        path = request.path_info[1:]
        for route in routes:  # the last takes anything, so the resolver itself would add only its time
            try:
                if match := route.resolve(path):
                    break
            except Resolver404:  # how an `include` says no
                continue
        request.resolver_match = match
        return match.func(request, **match.kwargs)

    return middleware
