"""Everything that `inbox/item/pane.html` shows."""

from typing import Any

from django.urls import reverse

from inbox.item import batch, composer, content, heading, next_steps, revisions, standing, timeline
from inbox.item.reading import Reading
from inbox.item.submission import Submission
from inbox.lists import page, snoozing, visits
from inbox.lists.query import Query
from openwop_host.engine.values import moment
from openwop_host.runs import listing

MOST_NEWS = 3  # of the things that others have said, above the content


def context_of(
    reading: Reading, query: Query, *, edit: str | None = None, sent: Submission | None = None, is_read: bool = True
) -> dict[str, Any]:
    """`sent` is a form that decided nothing: the page keeps what was typed."""
    caller, story, gate = reading.caller, reading.story, reading.gate
    history = revisions.of(reading)
    entries = timeline.entries(reading, history)
    latest = max([entry.at for entry in entries] + [each.opened_at for each in reading.gates])
    shown = visits.content_of(gate) if gate and not reading.is_behind else ""
    visit = visits.note(caller, story.request.pk, latest, shown, save=is_read)
    for entry in entries:
        entry.is_new = 0 < visit.earlier_at < entry.at and entry.by not in ("", caller.member.subject_id)
    thread = [entry for entry in entries if entry.kind in ("question", "answer") and entry.text]
    context = composer.of(reading, bool(thread), edit, sent)
    said = [entry for entry in entries if entry.is_new and entry.text][-MOST_NEWS:]
    if thread and thread[-1].kind == "question" and any(button.action == "reply" for button in context["buttons"]):
        said = said or thread[-1:]
    context |= {
        "caller": caller,
        "story": story,
        "purged_at": story.request.purged_at and moment(story.request.purged_at),
        "gate": gate,
        "unit": listing.unit_of(gate) if gate else story.request.pk,
        "is_open": reading.is_open,
        "is_behind": reading.is_behind,
        "heading": heading.of(reading),
        "steps": heading.steps(reading),
        "following": heading.following(reading),
        "skipped": heading.skipped(reading),
        "steps_left": len(reading.all_steps) - len(reading.steps),
        "timeline": entries,
        "said": said,
        "news": revisions.news(reading, history, visit.earlier_content),
        "request_url": reverse("requests:show", args=[story.request.pk]),
        "suffix": query.string(),
        "step_query": query.string() + ("&" if query.given else "?") + "step=",
        "back": query.list_url(),
    }
    if not gate:
        return context | {"batch": batch.of(caller, story.request)}
    until = snoozing.returns(caller, [gate]).get(gate.sort_key) if context["may_decide"] else None
    return (
        context
        | content.of(gate)
        | standing.of(reading, gate)
        | next_steps.of(gate)
        | {
            "seen": page.item_fingerprint(caller, gate),
            "item_url": reverse("inbox:item", args=[gate.id]) + query.string(),
            "snoozed_until": snoozing.in_words(until) if until else "",
            "spans": snoozing.SPANS,
        }
    )
