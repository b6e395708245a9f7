"""A list as CSV, with outcomes and voters."""

from collections.abc import Iterator

from identity import directory
from inbox import items, spreadsheets
from inbox.lists import facts
from openwop_host.engine import tally
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs import eligibility, listing, wire
from openwop_host.runs.rows import GateRow

COLUMNS = """id title amount currency requester approvers outcome approvals required_approvals votes opened_at deadline
    closed_at batch workflow run_id request_id edited step_outcome""".split()  # noqa: SIM905
_CHUNK = 500


def lines(source: listing.Listing) -> Iterator[str]:
    return spreadsheets.csv_lines(COLUMNS, _rows(source))


def _rows(source: listing.Listing) -> Iterator[list[spreadsheets.Cell]]:
    units: dict[str, str] = {}
    for found in source.find(listing.EVERYTHING):
        units.setdefault(found.unit, found.id)
    ids = list(units.values())
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        gates = list(listing.load(chunk))
        known = facts.of(gates, source.view)
        votes = items.votes_by_gate([each.id for gate in gates for each in (gate, *known[gate.id].others)])
        people = directory.members({gate.who.asker for gate in gates})
        batches = listing.batches({gate.batch for gate in gates} - {""})
        outcomes = eligibility.outcomes(gates)
        for gate in gates:
            request, asker = known[gate.id], people[gate.who.asker]
            value, currency = request.amount or (None, "")
            steps = sorted([gate, *request.others], key=lambda each: (each.opened_at, each.id))
            times = request.created_at, gate.deadline, request.decided_at
            yield (
                [
                    gate.id,
                    request.title,
                    value,
                    currency,
                    f"{asker.label} ({asker.ref})",
                    ", ".join(ref.ref for ref in gate.who.eligible),
                    request.outcome,
                    gate.accepts,
                    gate.who.needed,
                    "\n".join(_vote(vote, step) for step in steps for vote in votes[step.id]),
                    *(timestamp(ms) if ms else "" for ms in times),
                    (batches[gate.batch].title or gate.batch) if gate.batch else "",
                    gate.root_workflow_id,
                    wire.wire_id(gate.run_id),
                    gate.request_id,
                    "edited" if request.edited else "",
                    outcomes[gate.id] or "pending",
                ]
            )


def _vote(vote: Json, gate: GateRow) -> str:
    who = f"{vote['voter']['name']} ({vote['voter']['ref']})"
    if "onBehalfOf" in vote:
        who += f" for {vote['onBehalfOf']['ref']}"
    action = "override" if vote.get("override") else vote["action"]
    lapsed = not tally.counts(vote, gate.version, gate.lapsed)
    return f"{who}: {action} at {vote['at']}" + (" (lapsed)" if lapsed else "")
