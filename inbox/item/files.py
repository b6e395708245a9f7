"""Attachments as a page shows them: pictures, a PDF's pages as pictures, and text."""

import codecs
import subprocess
import sys
import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from django.db.models import BinaryField
from django.db.models.functions import Substr
from django.utils.safestring import SafeString

from inbox.item import code
from openwop_host.approvals.attachments import PDF, UNKNOWN
from openwop_host.approvals.models import AttachmentContent
from openwop_host.engine.values import Json

FIRST_BYTES, PAGE_BYTES = 20_000, 200_000
MOST_SHOWN = 10  # of one request's text files; each of the rest is a link away
_drawing = threading.BoundedSemaphore(2)


class Text(NamedTuple):
    html: SafeString
    end: int  # in bytes


class Unreadable(Exception):
    """A PDF that is broken, locked or too costly to draw, or that has no such page."""


def shown(files: list[Json]) -> list[Json]:
    found = []
    for position, file in enumerate(files):
        kind = {PDF: "pdf", UNKNOWN: "other"}.get(file["mediaType"], "picture")
        excerpt = text(file, 0, FIRST_BYTES if position < MOST_SHOWN else 500) if kind == "other" else None
        found.append(file | {"kind": "text" if excerpt else kind, "text": excerpt})
    return found


def text(file: Json, start: int, size: int) -> Text | None:
    """Whole lines from `start`, or None if it is not text in UTF-8."""
    data = _bytes(file["id"], start, size)
    if start + len(data) < file["size"] and b"\n" in data:
        data = data[: data.rindex(b"\n") + 1]
    try:
        read, used = codecs.utf_8_decode(data, "strict", start + len(data) >= file["size"])
    except UnicodeDecodeError:
        return None
    beginning = _bytes(file["id"], 0, FIRST_BYTES).decode(errors="replace") if start else read
    language = code.language_of(file["name"], beginning)
    return None if "\0" in read else Text(code.coloured(read.removeprefix("\ufeff"), language), start + used)


def _bytes(attachment_id: str, start: int, size: int) -> bytes:
    part = Substr("data", start + 1, size, output_field=BinaryField())
    return bytes(AttachmentContent.objects.values_list(part, flat=True).get(pk=attachment_id))


@lru_cache(maxsize=2)  # the count of pages is asked for just before or after the first one
def pdf_page(attachment_id: str, number: int) -> tuple[int, bytes]:
    """How many pages there are, and this one as a PNG."""
    command = [sys.executable, "-I", str(Path(__file__).with_name("pdf_child.py")), str(number)]
    if not _drawing.acquire(timeout=10):
        raise Unreadable
    try:
        data = bytes(AttachmentContent.objects.get(pk=attachment_id).data)
        # With no environment, since that holds the server's secrets.
        drawn = subprocess.run(command, input=data, capture_output=True, timeout=15, env={}, check=True)
    except subprocess.SubprocessError:
        raise Unreadable from None
    finally:
        _drawing.release()
    count, _, picture = drawn.stdout.partition(b"\n")
    return int(count), picture
