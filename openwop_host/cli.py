"""The `openwop-inbox` command, which is also `manage.py`."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.core.management.utils import get_random_secret_key
from django.db import OperationalError

from openwop_host.stack import with_room

PROGRAM = "openwop-inbox"
SETTINGS = "openwop_host.settings"
# At Python's 700, the collector looks again and again through what is being imported, or a large request being parsed.
COLLECT_AFTER_OBJECTS = 20_000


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


def _show_help(name: str | None) -> None:
    # Commands are found and described by loading the settings, which would make a data folder and a secret.
    # So they get a folder that exists, a secret that signs nothing, and none of the operator's settings to refuse.
    os.environ.clear()
    os.environ.update(DJANGO_SETTINGS_MODULE=SETTINGS, INBOX_DATA_DIR=os.sep, SECRET_KEY=get_random_secret_key())
    django.setup()
    commands = get_commands()
    if name in commands:
        load_command_class(commands[name], name).print_help(PROGRAM, name)
        return
    if name:
        raise SystemExit(f"There is no command {name}. {PROGRAM} --help lists them.")
    listed = "".join(
        f"  {name:<20} {load_command_class(app, name).help.partition('. ')[0].rstrip('.')}\n"
        for name, app in sorted(commands.items())
        if app.partition(".")[0] in ("identity", "inbox", "openwop_host")
    )
    more = f"{PROGRAM} COMMAND --help says more. Django's own commands, such as check, work too."
    sys.stdout.write(f"Usage: {PROGRAM} COMMAND [OPTIONS]\n\n{listed}\n{more}\n")  # at once, as `head` does not stay


def main() -> None:
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    arguments = sys.argv[1:] or ["help"]
    if arguments[0] == "version" or "--version" in arguments:
        print(PROGRAM, version(PROGRAM))
        return
    if arguments[0] == "help" or {"-h", "--help"} & set(arguments):
        _show_help(next((word for word in arguments if word != "help" and not word.startswith("-")), None))
        return
    if is_demo():
        # Settled before the settings load, so that sample data can never reach a real installation.
        os.environ["INBOX_DATA_DIR"] = str(data_dir() / "demo")
        for name in (
            "DATABASE_URL",
            "DIRECT_DATABASE_URL",
            "CELERY_BROKER_URL",
            "EMAIL_URL",
            "INBOX_BASE_URL",
            "SECRET_KEY",
        ):
            os.environ.pop(name, None)
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
    with plain_failures():
        with_room(execute_from_command_line)
