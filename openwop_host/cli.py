"""The `openwop-inbox` command, which is also `manage.py`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError


def data_dir() -> Path:
    shared = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.environ.get("INBOX_DATA_DIR") or shared / "openwop-inbox").expanduser().resolve()


def is_demo() -> bool:
    return sys.argv[1:2] == ["serve"] and "--demo" in sys.argv


@contextmanager
def plain_failures() -> Iterator[None]:
    """Ends the process with one line for what an operator, and not a programmer, must put right."""
    try:
        yield
    except ImproperlyConfigured as error:
        raise SystemExit(str(error)) from error
    except OperationalError as error:
        name = "DATABASE_URL" if os.environ.get("DATABASE_URL") else "INBOX_DATA_DIR"
        cause = str(error).partition("\n")[0]
        raise SystemExit(f"Cannot use the database. Check {name}, and that the database is up: {cause}") from error


def main() -> None:
    if is_demo():
        # Settled before the settings load, so that sample data can never reach a real installation.
        os.environ["INBOX_DATA_DIR"] = str(data_dir() / "demo")
        for name in ("DATABASE_URL", "CELERY_BROKER_URL", "EMAIL_URL", "INBOX_BASE_URL", "SECRET_KEY"):
            os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = "openwop_host.settings"
    with plain_failures():
        execute_from_command_line(sys.argv)
