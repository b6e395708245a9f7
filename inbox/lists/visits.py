"""What each person has read, so that a list can mark what they have not and a page can open on it."""

from collections.abc import Collection
from contextlib import suppress

from django.db import DatabaseError, transaction

from identity.callers import Caller
from inbox.lists.models import Visit
from openwop_host.runs.rows import GateRow


def content_of(gate: GateRow) -> str:
    return f"{gate.id}:{gate.version}"


def last(caller: Caller, request_ids: Collection[str]) -> dict[str, tuple[int, str]]:
    """The `at` and `content` of each that they have opened."""
    found = Visit.objects.filter(person_id=caller.id, request_id__in=request_ids)
    return {key: (at, content) for key, at, content in found.values_list("request_id", "at", "content")}


def note(caller: Caller, request_id: str, at: int, content: str, *, save: bool) -> Visit:
    """What they saw before is kept until there is news again, so that reloading a page does not lose its marks."""
    visit = Visit.objects.filter(person_id=caller.id, request_id=request_id).first()
    if visit and visit.at >= at and content in ("", visit.content):
        return visit
    visit = visit or Visit(person_id=caller.id, request_id=request_id, at=0)
    if at > visit.at:
        visit.earlier_at, visit.at = visit.at, at
    if content not in ("", visit.content):
        visit.earlier_content, visit.content = visit.content, content
    if save:
        with suppress(DatabaseError), transaction.atomic():  # neither a full disk nor a second tab must stop a read
            visit.save()
    return visit
