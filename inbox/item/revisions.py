"""Each form that a request's content has had, through its edits, rounds and steps."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from identity.callers import Caller
from inbox.item import diff, policy
from inbox.item.reading import Reading
from inbox.lists.facts import as_amount
from inbox.lists.rows import money
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step


@dataclass(eq=False)
class Revision:
    step: Step
    gate: GateRow
    version: diff.Version

    @property
    def key(self) -> str:
        """As `visits.content_of` spells it."""
        return f"{self.gate.id}:{self.version.number}"


def of(reading: Reading) -> list[Revision]:
    """Those that may be read, in the order in which their gates opened."""
    steps = {gate.id: step for step in reading.steps if step.readable for gate in step.rounds}
    readable = (gate for gate in reading.gates if gate.id in steps)
    return [Revision(steps[gate.id], gate, version) for gate in readable for version in diff.versions(gate)]


def changes(old: Revision, new: Revision) -> list[diff.Change]:
    found = []
    if old.step is new.step and old.gate is not new.gate:  # another step has words of its own
        before, after = _wording(old.gate), _wording(new.gate)
        found += [
            diff.Change(name, diff.marked(before[name], now)) for name, now in after.items() if now != before[name]
        ]
    return found + diff.changes(_compared(old), _compared(new), new.gate.settings.labels)


def _compared(revision: Revision) -> Any:
    gate, content = revision.gate, revision.version.content
    return policy.to_compare(gate, content) if gate.settings.step_name else content


def _wording(gate: GateRow) -> dict[str, Any]:
    settings, none = gate.settings, _("none")
    files = (f"{file['name']} ({file['sha256'][:8]})" for file in settings.attachments)
    first = settings.first_amount and not settings.amount_field and money(as_amount(settings.first_amount))
    return {
        _("Title"): gate.title,
        _("Amount"): first or none,
        _("Description"): settings.description or none,
        _("Files"): ", ".join(files) or none,
    }


def _is_by(caller: Caller, before: Revision, revision: Revision) -> bool:
    if revision.version.editor_id:
        return revision.version.editor_id == caller.member.subject_id
    return before.gate.outcome == "changes_requested" and caller.id in revision.gate.who.requesters


def news(reading: Reading, revisions: list[Revision], read_before: str) -> dict[str, Any] | None:
    """What differs from the content that this person read before, or else from what was first sent."""
    shown = [revision for revision in revisions if revision.gate is reading.gate]
    if not shown:
        return None
    earlier = [r for r in revisions[: revisions.index(shown[-1])] if r.step.content_key == shown[-1].step.content_key]
    read = [revision for revision in earlier if revision.key == read_before]
    for before, revision in pairwise([*earlier, shown[-1]][earlier.index(read[0]) :] if read else ()):
        if _is_by(reading.caller, before, revision):  # what someone wrote is no news to them
            read = [revision] if revision is not shown[-1] else []
    # Having read the last step's final content says nothing of the edits that led to it, so those stay in sight.
    for base in [*read, *earlier[:1]]:
        if found := changes(base, shown[-1]):
            editors = dict.fromkeys(
                revision.version.editor for revision in [*earlier, shown[-1]][earlier.index(base) + 1 :]
            )
            passed = (revision.gate.outcome for revision in earlier[earlier.index(base) :] if revision.gate.lapsed)
            authors = {"editors": ", ".join(filter(None, editors)), "corrected": "changes_requested" in passed}
            return {"changes": found, "was_read": base in read} | authors
    return None
