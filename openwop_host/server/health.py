"""Whether a change that is accepted now would still be there after a restart."""

from typing import Any

from django.conf import settings
from django.db import OperationalError, connections

from openwop_host.runs.models import Workflow


def check() -> None:
    Workflow.objects.exists()
    database: Any = connections["default"]
    database.check_writable()
    if settings.INBOX_KEY_FILE and not settings.INBOX_KEY_FILE.exists():
        raise OperationalError(f"{settings.INBOX_KEY_FILE} is gone, and the stored secrets open with nothing else.")
