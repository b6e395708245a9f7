"""What is asked for: a description, data and files. A page holds as much as a browser takes with ease, and links to
the rest."""

from functools import partial
from typing import Any

from django.urls import reverse

from inbox import readable
from inbox.item import files, markup, policy
from openwop_host.approvals.tokens import PROGRAM_KINDS
from openwop_host.engine.values import ABSENT
from openwop_host.runs.rows import GateRow

ENTRIES, CHARACTERS, ROOM = 100, 5_000, 200_000


def of(gate: GateRow) -> dict[str, Any]:
    settings, data, excerpt = gate.settings, gate.content, writer(gate)
    text = settings.description or ""
    description, end = markup.page(text if text.strip() else "")
    shown_files = files.shown(settings.attachments)
    found = {
        "description": description,
        "description_end": end,
        "description_left": f"{len(text) - end:,}" if 0 < end < len(text) else "",
        "data": None if data is ABSENT else excerpt.html(data),
        "awaited": readable.Writer(ENTRIES, CHARACTERS, ROOM).html(gate.payload["data"])
        if gate.kind in PROGRAM_KINDS
        else None,
        "questions": [readable.unmasked(question["question"]) for question in settings.questions],
        "files": shown_files,
        "has_preview": any(file["kind"] in ("pdf", "picture") for file in shown_files),
    }
    return found | {"is_whole": excerpt.is_whole}


def writer(gate: GateRow, scale: int = 1) -> readable.Writer:
    limits = scale * ENTRIES, scale**2 * CHARACTERS, scale * ROOM
    settings = gate.settings
    in_words = partial(policy.in_words, gate) if settings.step_name else None
    return readable.Writer(*limits, partial(address_of_rest, gate), settings.labels, settings.notes, in_words)


def address_of_rest(gate: GateRow, at: readable.Positions, start: int) -> str:
    query = {"version": gate.version, "at": ".".join(map(str, at)), "from": start}
    return reverse("inbox:data_part", args=[gate.id], query=query)
