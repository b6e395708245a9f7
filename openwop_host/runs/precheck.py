"""Finds what is already certain to go wrong with a new run, while its client is still there to hear."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from openwop_host.engine import budget, limits
from openwop_host.engine.children import read_mapping
from openwop_host.engine.commands import Command, OpenInterrupt, Routing
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.inputs import variables_read
from openwop_host.engine.machine import Machine
from openwop_host.engine.masking import MASK, Value, gather
from openwop_host.engine.nodes.dispatch import Dispatch, Parent
from openwop_host.engine.nodes.routed import ELIGIBILITY, Routed
from openwop_host.engine.nodes.supervisor import item_inputs
from openwop_host.engine.parsing import join_path
from openwop_host.engine.ports import read_port
from openwop_host.engine.state import RunState
from openwop_host.engine.values import ABSENT, Json
from openwop_host.engine.workflow import REQUESTED_BY, Node, Workflow
from openwop_host.runs import admission, requester
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin

# Refuses the ids of files that a run's owner has not uploaded. Set in `wiring`.
check_uploads: Callable[[Sequence[str], Origin], object] = lambda ids, origin: None  # noqa: E731
# Routes a policy's child run ahead of its start. Also set there.
check_policy: Callable[["Precheck"], None] = lambda precheck: None  # noqa: E731

_CONTENT = ("artifactData", "artifactSchema", "amount", "amountField")
_NOUNS = {"user": "person", "group": "group", "role": "role"}


@dataclass
class Precheck:
    """Looks ahead at a run's gates and children, using only what its inputs and its definition already settle."""

    workflow: Workflow
    inputs: Json
    field: str  # where the inputs stand in the request
    origin: Origin
    router: Router
    certain: bool = True  # that this run will be started at all
    above: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.state = RunState(variables=self.workflow.defaults | self.inputs)
        self.state.masked = dict.fromkeys(self.workflow.sensitive & self.state.variables.keys(), MASK)
        if self.workflow.reads_requester:
            self.state.requester = requester.describe(self.origin)

    def check(self) -> None:
        """A new run's first gates are left to `check_started`, which need not work their settings out again."""
        if self.workflow.reads_requester and self.certain and not self.state.requester:
            problem = f"is required, because {self.workflow.id} depends on who asks"
            raise invalid(join_path(self.field, [REQUESTED_BY]), problem, reason="requester_required")
        if self.workflow.policy and self.above and self.certain:  # one that is started directly is routed at once
            check_policy(self)
        with budget.Allowance(limits.PRECHECK_WORK):
            for node in self.workflow.order if not self.workflow.fixture else ():
                if isinstance(node.type, Routed) and (self.above or not _opens_at_once(node)):
                    self.check_gate(node, node.type)
                elif isinstance(node.type, Parent):
                    self._check_children(node, node.type)

    def check_started(self, machine: Machine) -> None:
        for node in filter(_opens_at_once, self.workflow.order) if not self.workflow.fixture else ():
            if (progress := machine.state.node(node.id)).status != "suspended":
                details = (progress.error or {}).get("details", {})
                if progress.error and details.get("reason") in ("too_much_work", "too_much_data"):  # never paid twice
                    raise Refusal("validation_error", progress.error["message"], **details)
                self.check_gate(node, cast(Routed, node.type))  # to say why it did not open
        self.check_opened(machine.commands)

    def check_opened(self, commands: list[Command]) -> None:
        """These gates are certain now, even those that could not be foreseen."""
        for command in commands if not self.workflow.fixture else ():
            if isinstance(command, OpenInterrupt) and command.routing:
                node = self.workflow.nodes[command.node_id]
                self._check_files(node, command.settings.attachments)
                self.check_refs(node, command.routing)
                self.check_quorum(node, command.routing, certain=True)

    def _check_files(self, node: Node, ids: list[str]) -> None:
        try:
            check_uploads(ids, self.origin)
        except Refusal as refusal:
            raise self._relocated(node, refusal) from None

    def foreseeable(self, node: Node, name: str) -> bool:
        port = node.ports.get(name)
        if port and port.reads_requester and not self.state.requester:
            return False
        return not port or (not port.nodes and self.workflow.written.isdisjoint(variables_read(self.workflow, port)))

    def _settings(self, node: Node) -> Value:
        ports = node.ports.items()
        values = {name: read_port(port, self.state) for name, port in ports if self.foreseeable(node, name)}
        given = gather({name: value for name, value in values.items() if value.real is not ABSENT})
        return node.type.settings_from(node, given, partial=True)

    def check_gate(self, node: Node, gate: Routed) -> None:
        certain = self.certain and node.always_reached
        try:
            settings = self._settings(node)
            check_uploads(settings.real.get("attachments", ()), self.origin)
            if all(self.foreseeable(node, name) for name in _CONTENT):
                gate.check_content(settings.real)
            if not all(self.foreseeable(node, name) for name in ELIGIBILITY):
                routing = Routing({name: node.config.get(name, []) for name in ELIGIBILITY}, needed=0)
            else:
                routing = gate.routing(node, settings)
        except Refusal as refusal:
            if not certain and refusal.reason:
                return  # what is missing may be missing because this run will not come this way
            raise self._relocated(node, refusal) from None
        self.check_refs(node, routing)
        if gate.always_asks:
            self.check_quorum(node, routing, certain=certain)

    def _check_children(self, node: Node, parent: Parent) -> None:
        workers, chosen, field = parent.named_workers(self.workflow, node), False, "workflowId"
        items: dict[str, Json] = {f"{self.workflow.id}.{node.field}.inputs": {}}
        if isinstance(parent, Dispatch):
            source, supervisor = parent.supervisor(self.workflow, node)
            if "url" in {*source.config, *source.ports} or not all(self.foreseeable(source, p) for p in source.ports):
                return
            try:
                settings = self._settings(source).real
                listed = item_inputs(settings) if "items" in settings else []
            except Refusal as refusal:
                raise self._relocated(source, refusal) from None
            if "workers" not in settings:
                workers = [settings["workflowId"]] if "workflowId" in settings else []
                field = self._locate(source, field)
                chosen = supervisor.caller_chooses(self.workflow, source, self.state)
                items = {self._locate(source, f"items[{index}]"): item for index, item in enumerate(listed)}
        for worker_id in workers:
            child = admission.worker_entry(self.workflow, worker_id, self.origin, chosen, field).workflow
            fed = parent.worker(node, worker_id).input_mapping
            # One level of a workflow inside itself is enough to look at.
            if self.workflow.written.isdisjoint(fed.values()) and worker_id not in self.above:
                self._check_items(node, child, gather(read_mapping(self.state, fed)).real, items)

    def _check_items(self, node: Node, child: Workflow, mapped: Json, items: dict[str, Json]) -> None:
        certain, above = self.certain and node.always_reached, (*self.above, self.workflow.id)
        for field, item in items.items():
            if certain or item:
                origin = admission.check_inputs(child, item, mapped, field, self.origin, self.router)
                Precheck(child, mapped | item, field, origin, self.router, certain, above).check()

    def check_refs(self, node: Node, routing: Routing) -> None:
        for setting, index, kind, ref in self.router.unknown_refs(routing):
            named = "it" if setting in routing.sensitive else ref
            field = self._locate(node, setting if setting == REQUESTED_BY else f"{setting}[{index}]")
            raise invalid(field, f"{named} names no {_NOUNS[kind]}", reason="unknown_ref")

    def check_quorum(self, node: Node, routing: Routing, *, certain: bool) -> None:
        """A gate that this run may never reach is not held against it for who the requester is."""
        reach = self.router.reach(routing, self.origin)
        voters = self.router.voters(reach, reach.excluded if certain else set(), reach.needed)
        if voters < reach.needed:
            refs = ", ".join(ref.ref for ref in reach.eligible) if not routing.sensitive else "its approvers"
            problem = (
                f"{node.name} needs {reach.needed} to approve, but only {voters} could vote through {refs}; "
                f"requesters{', services' if reach.people_only else ''} and deactivated people do not count"
            )
            setting = "requiredApprovals" if reach.needed > 1 else next(iter(routing.refs))
            raise invalid(self._locate(node, setting), problem, reason="too_few_approvers")

    def _locate(self, node: Node, path: str) -> str:
        """The input that fed a setting, or else the setting's place in the definition."""
        name = path.partition(".")[0].partition("[")[0]
        port = node.ports.get(name)
        if port and port.kind == "variable":
            return join_path(self.field, [port.source]) + path.removeprefix(name)
        if port and port.kind == "expression" and (plain := port.source.plain_path())[:1] == ("variables",):
            return join_path(self.field, plain[1:]) + path.removeprefix(name)
        return f"{self.workflow.id}.{node.field}.{'inputs' if port else 'config'}.{path}"

    def _relocated(self, node: Node, refusal: Refusal) -> Refusal:
        if not refusal.field:
            return refusal
        reason = {"reason": refusal.reason} if refusal.reason else {}
        moved = invalid(self._locate(node, refusal.field), refusal.problem, **reason)
        moved.faults = [refusal.faults[0]._replace(field=moved.field)]  # a page words it by its rule
        return moved


def _opens_at_once(node: Node) -> bool:
    return not node.incoming and isinstance(node.type, Routed) and node.type.always_asks
