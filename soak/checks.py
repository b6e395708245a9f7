"""The invariants. Each comes with a way to spoil the evidence, which it must then notice."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from soak.installation import Installation
from soak.receiver import Payment, Receiver
from soak.work import Told


@dataclass
class Evidence:
    told: Told
    payments: list[Payment]
    hooks: list[tuple[str, str, int]]
    statuses: dict[str, str]
    endings: list[tuple[str, str, int]]  # run, type and sequence, like `hooks` and `dead_letters`
    dead_letters: list[tuple[str, str, int]]
    votes: list[tuple[str, str, str]]
    audited_votes: list[str]  # the run of each
    outcomes: dict[str, str]  # of each request
    redeemed: list[str]  # runs
    audited_redemptions: list[str]


def gather(site: Installation, told: Told, receiver: Receiver) -> Evidence:
    votes = site.sql(
        """SELECT run_id, email, record FROM runs_vote JOIN runs_gate ON runs_gate.id = gate_id
        JOIN identity_account ON identity_account.id = voter_id"""
    )
    audited = """SELECT run_id FROM identity_auditentry JOIN runs_gate ON runs_gate.id = substr(target, 6)
        WHERE action = 'vote.cast'"""
    audited_redemptions = "SELECT substr(target, 5) FROM identity_auditentry WHERE action = 'approval.redeemed'"
    terminal = "('run.completed', 'run.failed', 'run.cancelled')"
    return Evidence(
        told,
        list(receiver.payments),
        list(receiver.hooks),
        dict(site.sql("SELECT id, status FROM runs_run")),
        site.sql(f"SELECT run_id, type, sequence FROM runs_event WHERE type IN {terminal}"),
        site.sql("SELECT run_id, type, sequence FROM webhooks_delivery WHERE state = 'dead'"),
        [(run, voter, json.loads(record)["action"]) for run, voter, record in votes],
        [run for (run,) in site.sql(audited)],
        dict(site.sql("SELECT run_id, outcome FROM runs_request")),
        [run for (run,) in site.sql("SELECT request_id FROM receipts_use WHERE kind = 'redeemed'")],
        [run for (run,) in site.sql(audited_redemptions)],
    )


def _differences(expected: Collection[object], found: Collection[object]) -> list[object]:
    missing, extra = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
    return [*(("missing", item) for item in missing), *(("extra", item) for item in extra)]


def creates(seen: Evidence) -> list[object]:
    return _differences(seen.told.endings.keys(), seen.statuses.keys())


def votes(seen: Evidence) -> list[object]:
    return _differences(seen.told.votes, seen.votes)


def endings(seen: Evidence) -> list[object]:
    expected = [(run, f"run.{status}") for run, status in seen.told.endings.items()]
    logged = _differences(expected, [(run, type_) for run, type_, _ in seen.endings])
    return logged + _differences(seen.told.endings.items(), seen.statuses.items())


def grants(seen: Evidence) -> list[object]:
    accepts = Counter(run for run, _, action in seen.votes if action == "accept")
    completed = [run for run in seen.told.needed if seen.statuses.get(run) == "completed"]
    early = [paid for paid in seen.payments if paid.at < seen.told.granted_at.get(paid.ticket, float("inf"))]
    return [*early, *(run for run in completed if accepts[run] < seen.told.needed[run])]


def different_people(seen: Evidence) -> list[object]:
    """Also that the approved requests are those that had all the accepts that they needed."""
    people = Counter(run for run, _ in {(run, voter) for run, voter, action in seen.votes if action == "accept"})
    approved = [run for run, outcome in seen.outcomes.items() if outcome == "approved"]
    return _differences([run for run, needed in seen.told.needed.items() if people[run] >= needed], approved)


def effects(seen: Evidence) -> list[object]:
    pairs = {(paid.ticket, paid.key) for paid in seen.payments}
    keys = [key for _, key in pairs]
    return _differences(seen.told.granted_at.keys(), [ticket for ticket, _ in pairs]) + _differences(set(keys), keys)


def webhooks(seen: Evidence) -> list[object]:
    due = [ending for ending in seen.endings if ending[0] in seen.told.hooked]
    return _differences(due, {*seen.hooks, *seen.dead_letters})


def audited(seen: Evidence) -> list[object]:
    return _differences([run for run, _, _ in seen.told.votes], seen.audited_votes)


def redemptions(seen: Evidence) -> list[object]:
    raced = seen.told.redemptions
    wrong: list[object] = [(run, winners) for run, winners in raced.items() if winners != 1]
    return wrong + _differences(raced.keys(), seen.redeemed) + _differences(raced.keys(), seen.audited_redemptions)


CHECKS: dict[str, tuple[Callable[[Evidence], list[object]], Callable[[Evidence], object]]] = {
    "Every acknowledged create is there, once": (creates, lambda seen: seen.statuses.popitem()),
    "Every acknowledged vote is there, once": (votes, lambda seen: seen.votes.pop()),
    "Each run ended once, as its votes say": (endings, lambda seen: seen.endings.append(seen.endings[0])),
    "Nothing ran without its grant": (grants, lambda seen: seen.told.granted_at.popitem()),
    "Each approved request had a different person for each approval": (
        different_people,
        lambda seen: setattr(seen, "votes", [(run, "one person", action) for run, _, action in seen.votes]),
    ),
    "Every granted effect was sent, under one key": (
        effects,
        lambda seen: seen.payments.append(seen.payments[0]._replace(key="another")),
    ),
    "Every webhook arrived or is a dead letter": (webhooks, lambda seen: seen.hooks.clear()),
    "Every vote has one audit entry": (audited, lambda seen: seen.audited_votes.pop()),
    "Of racing redemptions one won, and was stored and audited": (
        redemptions,
        lambda seen: seen.told.redemptions.update({seen.redeemed[0]: 2}),
    ),
}


def verdicts(site: Installation, seen: Evidence) -> dict[str, str]:
    """What is wrong, if anything, by invariant. It leaves the audit log spoiled."""
    found = {}
    for name, (check, spoil) in CHECKS.items():
        if faults := check(seen):
            found[name] = f"{len(faults)} faults, such as {faults[:3]}"
        else:
            spoil(spoiled := copy.deepcopy(seen))
            found[name] = "" if check(spoiled) else "The check missed a planted fault."
    return found | {"The audit chain verifies": _audit_chain(site)}


def _audit_chain(site: Installation) -> str:
    if (done := site.manage("verify_audit")).returncode:
        return done.stderr
    first = "(SELECT min(id) FROM identity_auditentry)"
    site.sql(f"UPDATE identity_auditentry SET target = 'planted' WHERE id = {first} RETURNING id")
    return "" if "has been changed" in site.manage("verify_audit").stderr else "The check missed a planted fault."
