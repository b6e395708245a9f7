"""Ties a gate's refs to people, groups and roles, and says whether enough people stand behind them."""

from collections.abc import Iterator
from functools import cached_property

from identity import directory, encryption, sql
from identity.aliases import actions as aliases
from identity.directory import Bound, Kind
from openwop_host.engine.commands import Routing
from openwop_host.engine.values import loads
from openwop_host.engine.workflow import REQUESTED_BY, Workflow
from openwop_host.runs.rows import Origin, Reach, get_run, load_origin

# For each setting: what its refs name, and the list of `Reach` that they join.
SETTINGS: dict[str, tuple[Kind, str]] = {
    "approversList": ("user", "eligible"),
    "approverGroupRefs": ("group", "eligible"),
    "approverRoleRefs": ("role", "eligible"),
    "audience.subjects": ("user", "audience"),
    "audience.groups": ("group", "audience"),
    "audience.roles": ("role", "audience"),
    "escalation.approversList": ("user", "later"),
    "escalation.approverGroupRefs": ("group", "later"),
    "escalation.approverRoleRefs": ("role", "later"),
    "overrideRoleRefs": ("role", "override"),
    REQUESTED_BY: ("user", "requesters"),
}


class Router:
    """Remembers its answers, for a batch that names one group many times. Use one for one request or job."""

    def __init__(self) -> None:
        self.root_id = ""  # of the stored run whose pinned addresses count
        self._bound: dict[tuple[Kind, str], Bound | None] = {}
        self._holders: dict[tuple[Bound, int], set[int]] = {}
        self.routing_variables: dict[Workflow, set[str]] = {}

    def bind(self, kind: Kind, ref: str) -> Bound | None:
        if (kind, ref) not in self._bound:
            self._bound[kind, ref] = directory.bind(kind, self._pinned(ref) if kind == "user" else ref)
        return self._bound[kind, ref]

    def requester(self, ref: str) -> Bound | None:
        return self.bind("user", ref) or aliases.bind(ref)

    def _bind_for(self, setting: str, ref: str) -> Bound | None:
        return self.requester(ref) if setting == REQUESTED_BY else self.bind(SETTINGS[setting][0], ref)

    def _pinned(self, ref: str) -> str:
        """The subject id of whoever had this address when the run began."""
        if not self.root_id or "@" not in ref:
            return ref
        found = sql.fetch(
            """SELECT a.subject_id FROM runs_pinnedref p JOIN identity_account a ON a.id = p.person_id
            WHERE p.run_id = %s AND p.email = %s""",
            [self.root_id, directory.key_of("user", ref)],
        )
        return found[0][0] if found else self._pinned_secretly(ref)

    def _pinned_secretly(self, ref: str) -> str:
        root = get_run(self.root_id, with_state=False)
        pins = load_origin(root.origin).secret_pins if root else ""
        person = pins and loads(encryption.decrypt(pins)).get(directory.key_of("user", ref))
        return directory.members([person])[person].subject_id if person else ref

    def forget_groups(self) -> None:
        """For a transaction that follows a look ahead: one may have been deleted or emptied in between."""
        self._bound = {key: bound for key, bound in self._bound.items() if key[0] == "user"}
        self._holders.clear()

    def unknown_refs(self, routing: Routing) -> Iterator[tuple[str, int, Kind, str]]:
        """The setting, position, kind and text of each ref that names nothing."""
        for setting, refs in routing.refs.items():
            kind = SETTINGS[setting][0]
            yield from ((setting, at, kind, ref) for at, ref in enumerate(refs) if not self._bind_for(setting, ref))

    def reach(self, routing: Routing, origin: Origin) -> Reach:
        reach = Reach(list(origin.requesters), origin.requested_by)
        reach.needed, reach.allow_self_approval = routing.needed, routing.allow_self_approval
        reach.allow_repeat_approver, reach.optional = routing.allow_repeat_approver, origin.optional
        reach.people_only = routing.people_only
        for setting, refs in routing.refs.items():
            joins = SETTINGS[setting][1]
            for bound in filter(None, (self._bind_for(setting, ref) for ref in refs)):
                member = bound.id if setting == REQUESTED_BY else bound
                if member not in getattr(reach, joins):
                    getattr(reach, joins).append(member)
                if setting == REQUESTED_BY:
                    reach.requested_by = bound.id
        for setting, _, _, ref in self.unknown_refs(routing):
            reach.unknown.append("a sensitive value" if setting in routing.sensitive else ref)
            if setting == REQUESTED_BY:  # we cannot tell who must be kept from approving
                reach.eligible, reach.override, reach.later = [], [], []
                reach.requester_unknown = True
        return reach

    @cached_property
    def _services(self) -> set[int]:
        return {row[0] for row in sql.fetch("SELECT id FROM identity_account WHERE service_name > ''")}

    def kept_out(self, barred: set[int], people_only: bool) -> set[int]:
        return barred | self._services if people_only else barred

    def voters(self, who: Reach, barred: set[int], wanted: int) -> int:
        """How many could vote, counted no further than `wanted`."""
        return min(len(self.some_voters(who.eligible, self.kept_out(barred, who.people_only), wanted)), wanted)

    def some_voters(self, refs: list[Bound], excluded: set[int], wanted: int) -> set[int]:
        """All who could vote, or at least `wanted` of them."""
        found: set[int] = set()
        for ref in refs:
            question = ref, wanted + len(excluded)
            if question not in self._holders:
                self._holders[question] = directory.some_holders(*question)
            found |= self._holders[question] - excluded
            if len(found) >= wanted:
                break
        return found
