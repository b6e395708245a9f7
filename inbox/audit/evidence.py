"""All that is stored about one request, set beside what the signed log says of it."""

import hashlib
from collections import defaultdict
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from identity import directory
from inbox.audit import sentences
from inbox.audit.inclusion import Prover
from inbox.audit.names import Names
from inbox.item import diff
from inbox.item.reading import Reading
from openwop_host.approvals import voting
from openwop_host.engine.values import Json, same
from openwop_host.runs import eligibility, eligible_sets, rows, story
from openwop_host.runs.models import Gate, Request
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step

MOST_ELIGIBLE = 200  # that are named; a group can hold everyone
VOTES = ("vote.cast", "vote.carried")


class Checked(NamedTuple):
    vote: Json
    sequence: int | None  # of the entry that says the same
    is_intact: bool  # the stored content is what was voted on


class Evidence(Reading):
    """Nobody's reading: it has every step and round, and stands at none of them."""

    def __init__(self, request: Request, prover: Prover, names: Names) -> None:
        self.story, self.names = story.whole(request), names
        own = Gate.objects.of_requests([request]).rows()
        # The story leaves out where it waited for a correction, and adds the steps that a fork took over.
        self.every_gate = list({gate.id: gate for gate in [*self.gates, *own]}.values())
        runs = {request.pk, request.current_run_id, *(gate.run_id for gate in own)}
        targets = [*(f"run:{key}" for key in runs), *(f"gate:{gate.id}" for gate in self.every_gate)]
        self.signed, self.is_log_whole = prover.about(targets)
        self.logged = defaultdict(list)
        self._logged_votes: dict[str, list[tuple[int, Json | None]]] = defaultdict(list)  # with their sequences
        for each in self.signed:
            entry, details = each.entry, sentences.details_of(each.entry)
            self.logged[entry.target].append((entry, details))
            if entry.action in VOTES:
                self._logged_votes[entry.target].append((each.sequence, details.get("vote")))

    @cached_property
    def gate(self) -> GateRow | None:
        return None

    @cached_property
    def steps(self) -> list[Step]:
        return self.all_steps

    @cached_property
    def gates(self) -> list[GateRow]:
        told = [*(gate for step in self.steps for gate in step.rounds), *self.story.questions]
        return sorted(told, key=lambda gate: gate.opened_at)

    @cached_property
    def votes(self) -> dict[str, list[Json]]:
        return rows.votes_by_gate([gate.id for gate in self.every_gate])

    def eligible(self, gate: GateRow) -> tuple[list[directory.Member], int]:
        """Who could decide it when a vote did, or can now, and how many they are. Its voters come first."""
        is_open = not self.outcomes.get(gate.id, gate.outcome)
        ids = list(eligibility.voters(gate)) if is_open else eligible_sets.of(gate)
        voted = {voter for voter, _covered in rows.who_voted(gate.id)} if len(ids) > MOST_ELIGIBLE else ()
        named = sorted(ids, key=lambda key: key not in voted)[:MOST_ELIGIBLE]
        people = directory.members(named)
        return [people[key] for key in named], len(ids)

    def stand_ins(self, gate: GateRow) -> set[int]:
        """A decision does not note who could vote only by cover, so of a closed gate these are the ones who did."""
        if self.outcomes.get(gate.id, gate.outcome):
            return {voter for voter, covered in rows.who_voted(gate.id) if covered}
        return {person for person, standing in eligibility.voters(gate).items() if standing.covering}

    @cached_property
    def deleted_at(self) -> datetime | None:
        """When retention took its content. Only the signed log can excuse content that is not there."""
        logged = self.logged[f"run:{self.story.request.pk}"]
        return next((entry.at for entry, _ in logged if entry.action == "request.content_deleted"), None)

    def contents(self, gate: GateRow) -> dict[int, bytes]:
        """By version, exactly what a vote's digest is taken of."""
        versions = () if self.deleted_at else diff.versions(gate)
        return {each.number: voting.shown(gate.settings, each.content) for each in versions}

    @cached_property
    def checked(self) -> dict[str, list[Checked]]:
        """By gate, in the order of `votes`."""
        found = {}
        for gate in self.every_gate:
            votes, logged = self.votes[gate.id], self._logged_votes[f"gate:{gate.id}"]
            contents = self.contents(gate) if votes else {}
            digests = {number: hashlib.sha256(content).hexdigest() for number, content in contents.items()}
            found[gate.id] = [
                Checked(
                    vote,
                    next((sequence for sequence, said in logged if same(said, vote)), None),
                    bool(self.deleted_at) or digests.get(vote["version"]) == vote["contentDigest"],
                )
                for vote in votes
            ]
        return found

    @cached_property
    def is_verified(self) -> bool:
        return self.is_log_whole and all(
            [each.sequence for each in self.checked[gate.id]]
            == [sequence for sequence, _ in self._logged_votes[f"gate:{gate.id}"]]
            and all(each.is_intact for each in self.checked[gate.id])
            for gate in self.every_gate
        )
