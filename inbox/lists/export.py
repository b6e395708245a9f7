"""A list as CSV, with outcomes and voters."""

import csv
import io
from collections.abc import Iterator

from identity import directory
from inbox import items
from openwop_host.engine import tally
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs import eligibility, listing, wire
from openwop_host.runs.rows import GateRow

COLUMNS = """id title amount currency requester approvers outcome approvals required_approvals votes opened_at deadline
    closed_at batch workflow run_id""".split()  # noqa: SIM905
_CHUNK = 500


def lines(source: listing.Listing) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}" + as_csv([COLUMNS])  # without the mark, Excel does not read it as UTF-8
    ids = [found.id for found in source.find(listing.EVERYTHING)]
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK]
        gates, votes = list(listing.load(chunk)), items.votes_by_gate(chunk)
        people = directory.members({gate.who.asker for gate in gates})
        batches = listing.batches({gate.batch for gate in gates} - {""})
        table, outcomes = [], eligibility.outcomes(gates)
        for gate in gates:
            amount, asker = gate.settings.amount or {}, people[gate.who.asker]
            table.append(
                [
                    gate.id,
                    as_text(gate.title),
                    amount.get("value", ""),  # a checked decimal, so its minus sign is only that
                    as_text(amount.get("currency", "")),
                    as_text(f"{asker.label} ({asker.ref})"),
                    as_text(", ".join(ref.ref for ref in gate.who.eligible)),
                    outcomes[gate.id] or "pending",
                    gate.accepts,
                    gate.who.needed,
                    as_text("\n".join(_vote(vote, gate) for vote in votes[gate.id])),
                    *(timestamp(ms) if ms else "" for ms in (gate.opened_at, gate.deadline, gate.closed_at)),
                    as_text(batches[gate.batch].title or gate.batch) if gate.batch else "",
                    as_text(gate.root_workflow_id),
                    as_text(wire.wire_id(gate.run_id)),
                ]
            )
        yield as_csv(table)


def _vote(vote: Json, gate: GateRow) -> str:
    who = f"{vote['voter']['name']} ({vote['voter']['ref']})"
    if "onBehalfOf" in vote:
        who += f" for {vote['onBehalfOf']['ref']}"
    action = "override" if vote.get("override") else vote["action"]
    return f"{who}: {action} at {vote['at']}" + ("" if tally.stands(vote, gate.version) else " (lapsed)")


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell[:1].isspace() or cell.startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else cell


def as_csv(table: list[list]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(table)
    return written.getvalue()
