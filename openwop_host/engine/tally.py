"""The vote rules: when the votes at a gate decide it."""

from collections.abc import Sequence

from openwop_host.engine.values import Json

ACCEPTS = ("accept", "edit-accept")
GRANTS = ("granted", "overridden")  # the outcomes that let a run through
DECIDED_BY_PEOPLE = (*GRANTS, "rejected", "changes_requested", "answered")


def stands(vote: Json, version: int) -> bool:
    """An edit makes the accepts of earlier versions lapse. Rejects stand."""
    return vote["action"] not in ACCEPTS or vote["version"] == version


def counts(vote: Json, version: int, round_lapsed: bool) -> bool:
    """A round that has lapsed takes its accepts with it."""
    return stands(vote, version) and not (round_lapsed and vote["action"] in ACCEPTS)


def accepts(votes: Sequence[Json], version: int) -> int:
    return sum(vote["action"] in ACCEPTS and stands(vote, version) for vote in votes)


def outcome(votes: Sequence[Json], version: int, needed: int, rejection_policy: str) -> str | None:
    """None while the gate stays open. Each person has at most one standing vote, an override aside."""
    if any(vote.get("override") for vote in votes):
        return "overridden"
    if any(vote["action"] == "refine" for vote in votes):
        return "changes_requested"
    rejects = sum(vote["action"] == "reject" for vote in votes)
    if rejects > (needed / 2 if rejection_policy == "majority" else 0):
        return "rejected"
    return "granted" if accepts(votes, version) >= needed else None
