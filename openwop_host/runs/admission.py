"""Refuses a new run for whatever can already be seen to be wrong with it, while the client is there to hear."""

from dataclasses import dataclass

from identity import directory
from identity.callers import Caller
from openwop_host.engine.commands import Routing
from openwop_host.engine.errors import Refusal, invalid, refuse_faults
from openwop_host.engine.inputs import input_faults, missing_inputs, routing_variables, variables_read
from openwop_host.engine.masking import MASK, gather
from openwop_host.engine.nodes.routed import ELIGIBILITY, Routed
from openwop_host.engine.parsing import join_path
from openwop_host.engine.ports import read_port
from openwop_host.engine.schemas import MAX_FAULTS, Schema
from openwop_host.engine.state import RunState
from openwop_host.engine.values import ABSENT, Json
from openwop_host.engine.workflow import REQUESTED_BY, Node, Workflow
from openwop_host.runs import catalogue
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin

_NOUNS = {"user": "person", "group": "group", "role": "role"}


@dataclass
class Admitted:
    caller: Caller
    entry: catalogue.Entry
    request: Json
    origin: Origin
    router: Router


def admit(caller: Caller, request: Json) -> Admitted:
    """`request` is a well-formed body of createRun. Reads only, so it holds no lock however long it takes."""
    entry = startable(caller, request["workflowId"], "workflowId")
    workflow, inputs, router = entry.workflow, request.get("inputs", {}), Router()
    if "configurableSchema" in workflow.document and "configurable" in request:
        Schema(workflow.document["configurableSchema"]).check(request["configurable"], "configurable")
    check_inputs(workflow, inputs, "inputs")
    origin = Origin([caller.id], callback_url=request.get("callbackUrl"))
    must_name_requester = False
    if not caller.member.email:
        must_name_requester, standing = directory.requester_policy(caller.id)
        origin.requesters += standing
    if must_name_requester and REQUESTED_BY not in inputs:
        raise invalid(f"inputs.{REQUESTED_BY}", f"is required of {caller.member.ref}", reason="requester_required")
    origin = with_requester(origin, inputs, "inputs", router)
    if not workflow.fixture:
        Forecast(workflow, inputs, "inputs", origin, router).check()
    return Admitted(caller, entry, request, origin, router)


def startable(caller: Caller, workflow_id: str, field: str) -> catalogue.Entry:
    if not caller.may_use(workflow_id):
        raise Refusal("forbidden", f"This key is not allowed to use the workflow {workflow_id}.", field=field)
    entry = catalogue.current(workflow_id)
    if not entry:
        raise invalid(field, f"there is no workflow {workflow_id}", reason="unknown_workflow")
    workflow = entry.workflow
    if workflow.document.get("status", "active") != "active" or not workflow.document.get("isActive", True):
        raise invalid(field, f"the workflow {workflow_id} is not active", reason="inactive_workflow")
    if entry.dispatched and not workflow.startable and not workflow.fixture:
        problem = f"{workflow_id} is a step of another workflow, and does not say that it is startable"
        raise invalid(field, problem, reason="not_startable")
    return entry


def check_inputs(workflow: Workflow, inputs: Json, field: str) -> None:
    routing = routing_variables(workflow) if not inputs.keys().isdisjoint(workflow.defaults) else set()
    faults = [*input_faults(workflow, inputs, field, routing), *missing_inputs(workflow, inputs, field)]
    refuse_faults(faults[:MAX_FAULTS])


def with_requester(origin: Origin, inputs: Json, field: str, router: Router) -> Origin:
    if REQUESTED_BY not in inputs:
        return origin
    ref = inputs[REQUESTED_BY]
    person = router.bind("user", ref) if isinstance(ref, str) else None
    if not person or not person.ref.startswith("user:"):
        raise invalid(join_path(field, [REQUESTED_BY]), "names no person", reason="unknown_ref")
    return Origin(list(dict.fromkeys([*origin.requesters, person.id])), person.id, origin.callback_url)


class Forecast:
    """Looks ahead at a run's gates, using only what its inputs and its definition already settle."""

    def __init__(self, workflow: Workflow, inputs: Json, field: str, origin: Origin, router: Router) -> None:
        self.workflow, self.field, self.origin, self.router = workflow, field, origin, router
        self.state = RunState(variables=workflow.defaults | inputs)
        self.state.masked = dict.fromkeys(workflow.sensitive & self.state.variables.keys(), MASK)

    def check(self) -> None:
        for node in self.workflow.order:
            if isinstance(node.type, Routed):
                self._check_gate(node, node.type)

    def foreseeable(self, node: Node, name: str) -> bool:
        port = node.ports.get(name)
        return not port or (not port.nodes and self.workflow.written.isdisjoint(variables_read(self.workflow, port)))

    def _check_gate(self, node: Node, gate: Routed) -> None:
        try:
            values = {
                name: read_port(port, self.state) for name, port in node.ports.items() if self.foreseeable(node, name)
            }
            given = gather({name: value for name, value in values.items() if value.real is not ABSENT})
            settings = gate.settings_from(node, given, partial=True)
            if not all(self.foreseeable(node, name) for name in ELIGIBILITY):
                self.check_refs(node, Routing({name: node.config.get(name, []) for name in ELIGIBILITY}))
                return
            routing = gate.routing(node, settings)
        except Refusal as refusal:
            if not node.always_reached and refusal.details.get("reason"):
                return  # what is missing may be missing because this run will not come this way
            raise self._relocated(node, refusal) from None
        self.check_refs(node, routing)
        self.check_quorum(node, routing, certain=node.always_reached)

    def check_refs(self, node: Node, routing: Routing) -> None:
        for setting, index, kind, ref in self.router.unknown_refs(routing):
            named = "it" if setting in routing.sensitive else ref
            field = self._locate(node, setting if setting == REQUESTED_BY else f"{setting}[{index}]")
            raise invalid(field, f"{named} names no {_NOUNS[kind]}", reason="unknown_ref")

    def check_quorum(self, node: Node, routing: Routing, *, certain: bool) -> None:
        """A gate that this run may never reach is not held against it for who the requester is."""
        reach = self.router.reach(routing, self.origin)
        voters = self.router.voters(reach.eligible, reach.excluded if certain else set(), reach.needed)
        if voters < reach.needed:
            refs = ", ".join(ref.ref for ref in reach.eligible) if not routing.sensitive else "its approvers"
            problem = (
                f"{node.name} needs {reach.needed} approval(s), but only {voters} could vote through {refs}; "
                "requesters and deactivated people do not count"
            )
            setting = "requiredApprovals" if reach.needed > 1 else next(iter(routing.refs))
            raise invalid(self._locate(node, setting), problem, reason="too_few_approvers")

    def _locate(self, node: Node, path: str) -> str:
        """The input that fed a setting, or else the setting's place in the definition."""
        name = path.partition(".")[0].partition("[")[0]
        port = node.ports.get(name)
        if port and port.kind == "variable":
            return join_path(self.field, [port.source]) + path.removeprefix(name)
        return f"{self.workflow.id}.{node.field}.{'inputs' if port else 'config'}.{path}"

    def _relocated(self, node: Node, refusal: Refusal) -> Refusal:
        if not (path := refusal.details.get("field")):
            return refusal
        problem = refusal.message.splitlines()[0].removeprefix(f"{path}: ")
        reason = {"reason": refusal.details["reason"]} if "reason" in refusal.details else {}
        return invalid(self._locate(node, path), problem, **reason)
