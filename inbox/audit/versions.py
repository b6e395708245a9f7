"""Each form that a request's content has had, once, however many steps and rounds showed it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from inbox import readable
from inbox.item import diff, policy, revisions, timeline
from inbox.item.reading import Reading
from inbox.item.revisions import Revision
from inbox.lists.facts import as_amount
from inbox.lists.rows import money
from openwop_host.engine.values import ABSENT, encode
from openwop_host.runs import titles
from openwop_host.runs.story import Step

ROOM = 2_000_000  # characters of markup for the data of all versions together


@dataclass(eq=False)
class Version:
    number: int
    first: Revision
    base: "Version | None"  # the one that it was made from
    changes: list[diff.Change]
    shown: list[Revision] = field(default_factory=list)


def of(reading: Reading) -> list[Version]:
    found, by_content = list[Version](), dict[bytes, Version]()
    last_at_step, last_alike = dict[int, tuple[Revision, Version]](), dict[tuple[str, ...], tuple[Revision, Version]]()
    for revision in sorted([*revisions.of(reading), *_of_questions(reading)], key=lambda each: each.gate.opened_at):
        key, at_step = _key(revision), last_at_step.get(id(revision.step))
        version = by_content.get(key)
        if version and at_step:  # going back to an earlier form is a change too, and so is a new title
            before, was = at_step
            if version.number < was.number or (version is was and _title(before) != _title(revision)):
                version = None
        if not version:
            base = at_step or last_alike.get(revision.step.content_key)
            changes = revisions.changes(base[0], revision) if base else []
            version = by_content[key] = Version(len(found) + 1, revision, base and base[1], changes)
            found.append(version)
        version.shown.append(revision)
        last_at_step[id(revision.step)] = last_alike[revision.step.content_key] = revision, version
    return found


def _title(revision: Revision) -> str:
    """A policy's is made from its data, and says nothing more."""
    gate, version = revision.gate, revision.version
    title = gate.title
    if title_format := gate.settings.title_format:  # the gate's own is that of its last version
        title = titles.filled(title_format, version.content) if version.editor else gate.settings.title or title
    return "" if gate.settings.step_name else readable.unmasked(title)


def _of_questions(reading: Reading) -> Iterator[Revision]:
    """A clarification or a hold is no step, but can show something too."""
    for gate in reading.story.questions:
        settings = gate.settings
        if gate.content is not ABSENT or settings.description or settings.attachments or settings.questions:
            step = Step(gate.title, gate.run_id, gate.node_id, "", [gate], (gate.id,))
            yield from (Revision(step, gate, version) for version in diff.versions(gate))


def _key(revision: Revision) -> bytes:
    settings, content = revision.gate.settings, revision.version.content
    amount = None if settings.amount_field else settings.first_amount
    data = [] if content is ABSENT else [content]
    return encode([settings.description, amount, settings.attachments, settings.questions, data])


def as_shown(reading: Reading, versions: list[Version]) -> list[dict[str, Any]]:
    """The latest have first call on the page's room."""
    room, found = ROOM, []
    for version in reversed(versions):
        gate, own = version.first.gate, version.first.version
        settings = gate.settings
        writer = readable.Writer(room=room, labels=settings.labels, notes={} if own.editor else settings.notes)
        writer.in_words = partial(policy.in_words, gate) if settings.step_name else None
        data, room = None if own.content is ABSENT else writer.html(own.content), writer.room
        stated = None if settings.amount_field else settings.first_amount  # else it is in the data
        places = dict.fromkeys(timeline.name_of(reading, each.gate)[0] for each in version.shown)
        found.append(
            {
                "number": version.number,
                "base": version.base and version.base.number,
                "changes": version.changes,
                "editor": readable.unmasked(own.editor),
                "steps": list(places),
                "opens": [each.gate.id for each in version.shown if not each.version.editor],
                "gate": gate,
                "description": readable.unmasked(settings.description or ""),
                "title": _title(version.first),
                "amount": money(as_amount(stated)) if stated and not own.editor else "",
                "questions": [readable.unmasked(each["question"]) for each in settings.questions],
                "data": data,
                "is_whole": writer.is_whole,
                "files": settings.attachments,
            }
        )
    return found[::-1]
