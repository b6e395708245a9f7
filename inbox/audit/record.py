"""A request's record, to read and to print: its steps, what happened, what was shown, and the entries that prove it."""

from collections.abc import Callable, Iterator
from typing import Any

from django.urls import reverse
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from inbox import readable, wording
from inbox.audit import sentences, versions
from inbox.audit.evidence import Evidence
from inbox.audit.inclusion import Signed
from inbox.item import heading, policy, timeline
from openwop_host.engine import tally
from openwop_host.engine.values import Json, moment
from openwop_host.runs import catalogue
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step

# The timeline has sentences of its own for these.
_TOLD = ("vote.", "question.", "answer.", "approval.", "gate.escalated", "gate.approved_by_rule")


def _download(gate: GateRow, file: Json) -> str:
    return reverse("requests:file", args=[gate.id, file["id"]])


def context_of(evidence: Evidence, address_of: Callable[[GateRow, Json], str] = _download) -> dict[str, Any]:
    """Everything that `audit/record_body.html` shows."""
    request, history = evidence.story.request, [] if evidence.deleted_at else versions.of(evidence)
    numbers = {each.key: version.number for version in history for each in version.shown}
    shown = versions.as_shown(evidence, history)
    for version in shown:
        version["files"] = [file | {"address": address_of(version["gate"], file)} for file in version["files"]]
    workflow = catalogue.compiled(evidence.story.run.definition_id)
    return {
        "story": evidence.story,
        "heading": heading.of(evidence),
        "requester": evidence.people[request.asker_id],
        "owner": evidence.people[request.owner_id],
        "kind": readable.unmasked(workflow.document.get("name", workflow.id)),
        "workflow_version": workflow.document["version"],
        "decided_at": moment(request.decided_at) if request.decided_at else None,
        "verified": evidence.is_verified,
        "deleted_at": evidence.deleted_at,
        "has_votes": any(evidence.votes.values()),
        "steps": [_step(evidence, step) for step in evidence.steps],
        "timeline": _timeline(evidence, numbers if history[1:] else {}),
        "step_query": "#shown-",
        "versions": shown,
        "entries": [(each, _sentence(evidence, each)) for each in evidence.signed],
    }


def _step(evidence: Evidence, step: Step) -> dict[str, Any]:
    gate, (state, tone) = step.gate, wording.STEP_STATES.get(step.state) or wording.OUTCOMES[step.state]
    votes = [vote for vote in evidence.votes[gate.id] if tally.stands(vote, gate.version)] if gate else []
    return {
        "step": step,
        "name": heading.step_name(evidence, step),
        "state": state,
        "tone": tone,
        "voters": [(heading.voter_name(vote), timeline.voted(vote)) for vote in votes],
        "rounds": [_round(evidence, each) for each in step.rounds],
    }


def _round(evidence: Evidence, gate: GateRow) -> dict[str, Any]:
    people, count = evidence.eligible(gate)
    outcome, first = evidence.outcomes[gate.id], evidence.first_asked(gate)
    now = list(dict.fromkeys(readable.unmasked(evidence.name(ref)) for ref in gate.who.eligible))
    stand_ins = evidence.stand_ins(gate)
    eligible = [_("%s (as a stand-in)") % each.label if each.id in stand_ins else each.label for each in people]
    return {
        "gate": gate,
        # An edit under a policy ends the round, so that the steps are worked out afresh.
        "outcome": _("Edited") if gate.edited and gate.settings.step_name else wording.OUTCOMES[outcome][0],
        "is_open": not outcome,
        "opened_at": moment(gate.opened_at),
        "closed_at": moment(gate.closed_at) if gate.closed_at else None,
        "asked": ", ".join(first),
        "asked_last": ", ".join(now) if now != first else "",
        "eligible": wording.some_of(eligible, len(people), count),
    }


def _sentence(evidence: Evidence, signed: Signed) -> sentences.Sentence:
    gate = evidence.readable.get(signed.entry.target.removeprefix("gate:"))
    has_others = gate and evidence.steps[1:]
    title = timeline.name_of(evidence, gate)[0] if gate and has_others else evidence.story.request.title
    return sentences.of(signed.entry, evidence.names, readable.unmasked(title))


def _timeline(evidence: Evidence, numbers: dict[str, int]) -> list[timeline.TimelineEntry]:
    """The request page's own, with each vote's warrant and what only the log knows. The versions show the changes."""
    made, *later = (entry for entry in timeline.entries(evidence, []) if entry.kind != "reassignment")
    for entry in later:
        entry.gate_id = entry.gate_id if numbers and entry.gate_id in evidence.places else ""
        if entry.gate and entry.vote:
            entry.detail = " · ".join(_warrant(evidence, entry.gate, entry.vote, numbers))
    # First among equals, since a correction or a withdrawal shares its moment with what it brings about.
    return [made, *sorted([*_from_the_log(evidence, later), *later], key=lambda entry: entry.at)]


def _warrant(evidence: Evidence, gate: GateRow, vote: Json, numbers: dict[str, int]) -> Iterator[str]:
    checked = next(each for each in evidence.checked[gate.id] if each.vote is vote)
    yield vote["voter"]["ref"].partition(":")[2]
    yield from sentences.manner(vote, evidence.names)
    if evidence.steps[1:]:
        yield _("at “%(step)s”") % {"step": timeline.name_of(evidence, gate)[0]}
    if number := numbers.get(f"{gate.id}:{vote['version']}"):
        yield _("on version %(number)s") % {"number": number}
    if checked.sequence:
        yield _("log entry %(number)s") % {"number": checked.sequence}
    else:
        yield _("NO LOG ENTRY MATCHES THIS VOTE")
    if not checked.is_intact:
        yield _("THE STORED CONTENT IS NOT WHAT WAS VOTED ON")


def _from_the_log(evidence: Evidence, told: list[timeline.TimelineEntry]) -> Iterator[timeline.TimelineEntry]:
    skipped = [*_TOLD]
    skipped += ["run.cancelled"] * any(entry.kind == "ending" and bool(entry.by) for entry in told)
    skipped += ["request.corrected"] * any(policy.corrections(evidence.story))
    for each in (each for each in evidence.signed if not each.entry.action.startswith(tuple(skipped))):
        said, at = _sentence(evidence, each), int(each.entry.at.timestamp() * 1000)
        yield timeline.TimelineEntry(
            _cause_before_effect(evidence, each, at), said.who, said.what, detail=capfirst(said.more)
        )


def _cause_before_effect(evidence: Evidence, signed: Signed, at: int) -> int:
    """An entry is written at the end of its transaction, a moment after the round or the ending that it led to."""
    if signed.entry.action == "request.withdrawn":
        return min(at, evidence.story.request.decided_at or at)
    run_id = sentences.details_of(signed.entry).get("run")
    return min([at, *(gate.opened_at for gate in evidence.gates if gate.root_id == run_id)])
