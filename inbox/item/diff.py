"""The versions of a gate's data, and what changed between two of them."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from inbox import readable
from inbox.readable import Path
from openwop_host.engine.values import ABSENT, loads, same
from openwop_host.runs.models import Vote
from openwop_host.runs.rows import GateRow

MAX_CHANGES = 500  # past this, both versions are shown whole


class Version(NamedTuple):
    number: int
    content: Any
    editor: str  # empty for the data as it was sent


class Change(NamedTuple):
    place: str
    before: SafeString | None  # None if it was added
    after: SafeString | None  # None if it was removed


def versions(gate: GateRow) -> list[Version]:
    """Oldest first. A later round's numbers go on from those of the round before."""
    contents, edits = [gate.settings.artifact_data], []
    votes = Vote.objects.filter(gate_id=gate.id, version__lte=gate.version).exclude(edited="").order_by("id")
    for vote in votes if gate.edited else ():
        if not same(content := loads(vote.edited), contents[-1]):
            contents.append(content)
            edits.append(Version(vote.version, content, loads(vote.record)["voter"]["name"]))
    return [Version(gate.version - len(edits), contents[0], ""), *edits]


def changes(before: Any, after: Any) -> list[Change]:
    found = list(islice(_differences(before, after, ()), MAX_CHANGES + 1))
    return [
        Change(readable.place(path), _shown(old), _shown(new))
        for path, old, new in (found if len(found) <= MAX_CHANGES else [((), before, after)])
    ]


def _shown(value: Any) -> SafeString | None:
    return None if value is ABSENT else readable.render(value)


def _differences(before: Any, after: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        # Without their common end, a row that was added or removed does not make every later row differ.
        old, new = list(before), list(after)
        while old and new and same(old[-1], new[-1]):
            del old[-1], new[-1]
        for index, (was, now) in enumerate(zip_longest(old, new, fillvalue=ABSENT)):
            yield from _differences(was, now, (*path, index))
    elif not same(before, after):
        yield path, before, after
