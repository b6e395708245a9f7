"""Notes failed sign-ins. Anyone can cause those, so neither log may grow with their number."""

import logging
import threading
import time
from typing import Any

from allauth.account.adapter import get_adapter
from django.core.cache import cache
from django.db import transaction
from django.http import HttpRequest

from identity import audit
from identity.models import Account

logger = logging.getLogger(__name__)

LINES_PER_MINUTE = 60
AUDIT_EVERY_SECONDS = 3600  # for each person


_counting = threading.Lock()
_minute = _failures = 0


def log(request: HttpRequest, cause: str) -> None:
    global _minute, _failures
    with _counting:
        now = int(time.monotonic() // 60)
        _minute, _failures = now, (_failures if now == _minute else 0) + 1
        count = _failures
    if count <= LINES_PER_MINUTE:
        logger.warning("Failed sign-in from %s: %s", get_adapter().get_client_ip(request), cause)
    elif count == LINES_PER_MINUTE + 1:
        logger.warning("Further failed sign-ins in this minute are not logged")


def wrong_password(credentials: dict[str, Any], request: HttpRequest | None = None, **kwargs: Any) -> None:
    # What was typed is never repeated, since people type their password there too.
    email = str(credentials.get("email") or "")
    if request:
        _note(request, Account.objects.with_email(email) if email else None, "password")


def wrong_code(request: HttpRequest, user: Account, **kwargs: Any) -> None:
    _note(request, user, "code")


def _note(request: HttpRequest, person: Account | None, wrong: str) -> None:
    log(request, f"wrong {wrong} for {person.ref if person else 'an unknown account'}")
    if person:
        address = get_adapter().get_client_ip(request)
        with transaction.atomic():
            if cache.add(f"failed-sign-in:{person.pk}:{wrong}", True, AUDIT_EVERY_SECONDS):
                audit.record(None, "person.sign_in_failed", person.ref, address=address, wrong=wrong)
