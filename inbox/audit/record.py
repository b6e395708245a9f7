"""One approval's record, to print: what was shown, who was eligible, and who voted through what."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from identity.audit import sealing, verifying
from identity.audit.models import Link
from identity.models import Account, AuditEntry
from inbox import items, readable, wording
from inbox.audit.log import for_auditors
from inbox.item import diff
from openwop_host.approvals.voting import content_digest
from openwop_host.engine.values import ABSENT, Json, loads, same
from openwop_host.runs import eligibility, eligible_sets, rows


@for_auditors
def page(request: HttpRequest, gate_id: str) -> HttpResponse:
    gate = rows.get_gate(gate_id)
    if not gate:
        raise Http404
    sealing.seal_all()
    sequences = dict(Link.objects.filter(target=f"gate:{gate.id}").values_list("entry_id", "sequence"))
    entries = list(AuditEntry.objects.filter(id__in=sequences).select_related("actor").order_by("id"))
    logged = [(sequences[entry.id], loads(entry.details)["vote"]) for entry in entries if entry.action == "vote.cast"]
    item, versions = items.details([gate])[0], diff.versions(gate)
    digests = {version.number: content_digest(gate.settings, version.content) for version in versions}
    votes = [
        (vote, _logged_as(vote, logged), digests.get(vote["version"]) == vote["contentDigest"])
        for vote in item["votes"]
    ]
    eligible = eligible_sets.of(gate) if gate.eligible_then else [] if gate.outcome else list(eligibility.voters(gate))
    people = Account.objects.in_bulk([*eligible, *gate.who.requesters])
    context = {
        "gate": gate,
        "item": item,
        "outcome": wording.OUTCOMES[eligibility.outcome(gate)][0],
        "versions": [(v.number, None if v.content is ABSENT else readable.render(v.content)) for v in versions],
        "files": gate.settings.attachments,
        "eligible": [people[key] for key in eligible],
        "requesters": [people[key] for key in gate.who.requesters],
        "votes": votes,
        "entries": [(sequences[entry.id], entry) for entry in entries if entry.action != "vote.cast"],
        "verified": len(logged) == len(votes)
        and all(sequence and intact for _, sequence, intact in votes)
        and all(verifying.verify(sequence, sequence)["chainValid"] for sequence in sequences.values()),
    }
    return render(request, "audit/record.html", context)


def _logged_as(vote: Json, logged: list[tuple[int, Json]]) -> int | None:
    return next((sequence for sequence, entry in logged if same(entry, vote)), None)
