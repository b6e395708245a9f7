"""When a step is due."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from threading import Lock
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from openwop_host.engine.errors import Fault
from openwop_host.engine.policy.model import Calendar, Within
from openwop_host.engine.schemas import suggest
from openwop_host.engine.values import moment

_DAY = timedelta(days=1)
_ONE_AT_A_TIME = Lock()  # a calendar of holidays fills in each year as it is first asked about


def faults(calendar: Calendar) -> Iterator[Fault]:
    try:
        ZoneInfo(calendar.time_zone)
    except (KeyError, ValueError, OSError):
        advice = suggest(calendar.time_zone, available_timezones())
        yield Fault("calendar.timeZone", f"must be a time zone such as Europe/Berlin{advice}")
    if calendar.country and _holidays(calendar.country, "") is None:
        yield Fault("calendar.country", "must be the code of a country whose holidays are known, such as DE or US")
    elif calendar.region and not calendar.country:
        yield Fault("calendar.region", "needs a country")
    elif calendar.region and _holidays(calendar.country, calendar.region) is None:
        regions = ", ".join(_holidays(calendar.country, "").subdivisions) or "none"
        yield Fault("calendar.region", f"is not a region of {calendar.country}, which has {regions}")


@lru_cache(maxsize=32)
def _holidays(country: str, region: str) -> Any:
    """None for a place that the library does not know."""
    import holidays  # large, and most installations never need it

    try:
        return holidays.country_holidays(country, subdiv=region or None) if country.isupper() else None
    except NotImplementedError:
        return None


def is_working_day(calendar: Calendar, day: date) -> bool:
    if day.isoformat() in calendar.days_off:
        return False
    if not calendar.country:
        return day.weekday() < 5
    with _ONE_AT_A_TIME:
        return _holidays(calendar.country, calendar.region).is_working_day(day)


def due_at(calendar: Calendar, within: Within, opened_at: int) -> int:
    """Days keep the time on the clock. Working days count from the start of the next one if this is none."""
    if within.unit == "hour":
        return opened_at + within.number * 3_600_000
    opened = moment(opened_at).astimezone(ZoneInfo(calendar.time_zone))
    day, clock, left = opened.date(), opened.time(), within.number
    if within.unit == "working day" and not is_working_day(calendar, day):
        clock = time(23, 59, 59)
    while left:
        day += _DAY
        left -= within.unit == "day" or is_working_day(calendar, day)
    return round(datetime.combine(day, clock, opened.tzinfo).timestamp() * 1000)
