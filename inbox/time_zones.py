"""Shows each person times in their own zone."""

from collections.abc import Callable
from functools import cache
from urllib.parse import unquote
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from identity.models import Account

COOKIE = "time-zone"  # set by the pages' script
known_zones = cache(available_timezones)


def time_zone(get_response: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        person = request.user
        if not isinstance(person, Account):
            return get_response(request)
        # The browser's zone is kept the first time that we hear it, since mail needs one too.
        if not person.time_zone and (detected := unquote(request.COOKIES.get(COOKIE, ""))) in known_zones():
            person.time_zone = detected
            person.save(update_fields=["time_zone"])
        with timezone.override(person.time_zone or "UTC"):
            return get_response(request)

    return middleware
