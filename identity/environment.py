"""Reads settings from the environment. A bad one ends the process with one line, which never repeats the value."""

import os
import re
from typing import NoReturn
from urllib.parse import urlsplit


def refuse(name: str, fix: str) -> NoReturn:
    # Django and Celery would each answer ImproperlyConfigured with a traceback.
    raise SystemExit(f"{name} {fix}.")


def text(name: str, default: str = "", pattern: str = ".*", hint: str = "one line of text") -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(pattern, value):
        refuse(name, f"takes {hint}")
    return value or default


def choice(name: str, default: str, *others: str) -> str:
    known = (default, *others)
    return text(name, default, f"(?i){'|'.join(known)}", " or ".join(known)).lower()


def flag(name: str, default: bool) -> bool:
    value = text(name, str(default), "(?i)true|yes|on|1|false|no|off|0", "true or false")
    return value.lower() in ("true", "yes", "on", "1")


def number(name: str, default: int, lowest: int = 1, highest: int = 10**9) -> int:
    hint = f"a whole number from {lowest} to {highest}"
    value = int(text(name, str(default), "[0-9]{1,10}", hint))
    if not lowest <= value <= highest:
        refuse(name, f"takes {hint}")
    return value


def listed(name: str, pattern: str, hint: str, default: tuple[str, ...] = ()) -> list[str]:
    """Here an empty variable is an empty list, and not the default."""
    values = [value.strip() for value in os.environ.get(name, ",".join(default)).split(",") if value.strip()]
    if not all(re.fullmatch(pattern, value) for value in values):
        refuse(name, f"takes {hint}, separated by commas")
    return values


def url(name: str, schemes: tuple[str, ...], example: str) -> str:
    hint = f"a URL such as {example}, with any user and password percent-encoded"
    value = text(name, "", rf"({'|'.join(map(re.escape, schemes))})://\S*", hint)
    try:
        _ = urlsplit(value).port
    except ValueError:
        refuse(name, f"takes {hint}")
    return value


HOST = r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?"


def base_url() -> str:
    example = "https://approvals.example.com or https://example.com/approvals"
    text("INBOX_BASE_URL", "", rf"https?://{HOST}(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*/*", f"a URL such as {example}")
    return url("INBOX_BASE_URL", ("http", "https"), example).rstrip("/") or "http://127.0.0.1:8000"
