"""The nodes of a policy's workflow. An edit or a request for changes starts all of them again, as a new round.

Steps show the data that the submission routed, never the run's variables, so that the two cannot differ.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from openwop_host.engine import edits
from openwop_host.engine.commands import NewRound, Resolution, Routing
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.masking import plain
from openwop_host.engine.nodes.approval import _REFUSALS as REFUSALS
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.nodes.interrupts import take_answer
from openwop_host.engine.nodes.routed import ELIGIBILITY
from openwop_host.engine.policy import fields
from openwop_host.engine.policy.commands import AskStep, CarryVote, CheckChange, Opening, RouteRequest
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.policy.model import RESULT, SUBMISSION, Policy
from openwop_host.engine.policy.routing import Planned, Route, planned_step, planned_steps
from openwop_host.engine.schemas import ANY, OBJECT
from openwop_host.engine.state import RunState
from openwop_host.engine.step import Step
from openwop_host.engine.values import ABSENT, Json, same
from openwop_host.engine.workflow import Node

CORRECTED = "inputs"  # the one question that a request which was sent back asks
_SETTING_OF = dict(zip(("user", "group", "role"), ELIGIBILITY, strict=True))


def routed(state: RunState) -> Json:
    """The latest round's `Route`, with its `artifactData`."""
    return state.node(SUBMISSION).outputs


def last_change(state: RunState) -> Json:
    """What ended the round before: an edit or a request for changes. Empty in the first."""
    history = state.node(SUBMISSION).history
    return history[-1][0] if history else {}


def _policy(step: Step) -> Policy:
    assert step.machine.workflow.policy
    return step.machine.workflow.policy


class _OfPolicy(NodeType):
    policies_only = True
    settings = {"artifactData": ANY}


class Submission(_OfPolicy):
    """Works out the steps, after waiting for a correction if the request was sent back."""

    def start(self, step: Step) -> None:
        state, policy, change = step.state, _policy(step), last_change(step.state)
        if state.masked:
            raise invalid("inputs", f"{policy.name} shows its fields to approvers, so none can be sensitive")
        if not change:
            self._route(step, {name: value for name, value in state.variables.items() if name in policy.fields})
        elif "artifactData" in change:
            self._route(step, change["artifactData"], (change["step"], change["editor"]))
        else:
            asked = f"{step.machine.workflow.nodes[change['step']].name} asks for changes. Send every field again."
            step.suspend(
                "clarification",
                {"questions": [{"id": CORRECTED, "question": asked, "schema": OBJECT}]},
                routing=Routing({}, needed=0),  # its requesters answer, so it is in nobody's inbox
                settings=GateSettings(routed(state)["title"], change["refineFeedback"].get("text"), is_correction=True),
            )

    def resolve(self, step: Step, resolution: Resolution) -> None:
        take_answer(step, resolution)
        values = resolution.resume_value["answers"][0]["answer"]
        step.machine.commands.append(CheckChange(values, CORRECTED, resolution.votes[-1]["voter"]["subjectId"]))
        self._route(step, values)

    def _route(self, step: Step, values: Json, editor: tuple[str, str] | None = None) -> None:
        recorded = routed(step.state)["lookups"] if last_change(step.state) else None
        if recorded is None and step.machine.corrections:  # of a parent, so this is no first submission either
            recorded = {}
        step.machine.commands.append(RouteRequest(step.progress.activation, values, recorded, editor))

    def receive(self, step: Step, reply: tuple[Json, Route] | Refusal) -> None:
        if isinstance(reply, Refusal):
            raise reply
        values, route = reply
        if last_change(step.state):
            step.machine.commands.append(NewRound([node.id for node in step.machine.workflow.steps]))
            for name in _policy(step).fields:
                if not same(values.get(name), step.state.variables.get(name)):
                    step.write(name, plain(values.get(name)))
        step.complete(plain({"artifactData": values, **msgspec.to_builtins(route)}))


def _open(step: Step, shown: Json, settings: GateSettings, routing: Routing, timeout_ms: int = 0, **kept: Any) -> None:
    policy, route = _policy(step), routed(step.state)
    values = route["artifactData"]
    settings.step_name, settings.notes = step.node.name, route["notes"]
    settings.labels = {name: field.label for name, field in policy.all_fields.items()}
    settings.attachments = list(fields.files(policy, values))
    if policy.amount and (amount := edits.amount_at(values, policy.amount, None)):
        settings.amount_field, settings.first_amount = policy.amount, amount
    data = {"artifactId": step.node.id, "artifactType": policy.id, "title": route["title"], "artifactData": values}
    step.suspend("approval", data | shown, routing=routing, timeout_ms=timeout_ms, kept=kept, settings=settings)


class Automatic(_OfPolicy):
    """An approval by rule. It opens a gate and grants it at once, so it is kept and shown like any other."""

    is_step = True

    def applies(self, node: Node, state: RunState) -> bool:
        return bool(routed(state)["rule"])

    def start(self, step: Step) -> None:
        route = routed(step.state)
        _open(step, {"actions": ["accept"]}, GateSettings(rule=route["rule"]), Routing({}, needed=0))
        step.end_wait(Resolution("granted"), resumes=True, decision="granted")
        step.complete(plain({"decision": "granted", "votes": [], "artifactData": route["artifactData"]}))


def refs_by_setting(parties: Iterable[Party], attribute: str = "key", prefix: str = "") -> dict[str, list[str]]:
    refs: dict[str, list[str]] = {}
    for party in parties:
        refs.setdefault(prefix + _SETTING_OF[party.kind], []).append(getattr(party, attribute))
    return refs


def needs_confirmation(policy: Policy, route: Json, node_id: str) -> bool:
    """Whether this step has `confirmIdentity`, or a later one that its approval will count for."""
    later = (other.id for other in planned_steps(route).values() if other.same_as == node_id)
    return any(policy.step(each).confirm_identity for each in (node_id, *later))


def routing_of(planned: Planned) -> Routing:
    return Routing(
        refs_by_setting(planned.parties) | refs_by_setting(planned.late, prefix="escalation."), planned.count
    )


class PolicyStep(_OfPolicy):
    """An approval gate whose people the submission chose."""

    is_step = True

    def applies(self, node: Node, state: RunState) -> bool:
        return any(planned["id"] == node.id for planned in routed(state)["steps"])

    def foreseen_routing(self, node: Node, state: RunState) -> Routing | None:
        if state.node(SUBMISSION).status != "completed" or not self.applies(node, state):
            return None
        if (planned := planned_step(routed(state), node.id)).same_as:
            return None
        if planned.editor and planned.count == 1:  # their approval stands here, so no other step can have them
            return Routing({"approversList": [planned.editor]})
        return Routing(refs_by_setting(planned.parties), planned.count)

    def start(self, step: Step) -> None:
        step.machine.commands.append(AskStep(step.node.id, step.progress.activation))

    def receive(self, step: Step, opening: Opening) -> None:
        policy, planned, machine = _policy(step), opening.planned, step.machine
        written, routing = policy.step(step.node.id), routing_of(planned)
        editable = [name for name, field in policy.fields.items() if field.editable and field.type != "file"]
        actions = ["accept", "reject", "ask"]
        if machine.free_edits:  # or else a parent run relies on the data as it is
            actions += ["refine", *["edit-accept"] * bool(editable)]
        settings = GateSettings(
            editable_fields=editable,
            because=planned.because,
            fallback=planned.fallback,
            chosen_by_caller=bool(written.by.field and not written.by.column),
            due_at=opening.due_at,
            confirm_identity=needs_confirmation(policy, routed(step.state), step.node.id),
        )
        routing.people_only = settings.confirm_identity
        left = opening.due_at - machine.now if opening.due_at else 0
        settings.escalate_after_ms = left if written.late == "add" else 0
        asked = {"actions": actions, "requiredApprovals": planned.count, **refs_by_setting(planned.parties, "ref")}
        # An edit is checked by routing it, so the schema need not hold it to its shape.
        kept = {"schema": OBJECT, "currency": None, "asked": [party.key for party in planned.parties]}
        _open(step, asked, settings, routing, left if written.late == "reject" else 0, **kept)
        if opening.carried:
            machine.commands.append(CarryVote(step.node.id, *opening.carried))

    def resolve(self, step: Step, resolution: Resolution) -> None:
        values, answer = routed(step.state)["artifactData"], resolution.resume_value
        if resolution.edited is not ABSENT:
            vote = resolution.votes[-1]
            step.machine.commands.append(CheckChange(resolution.edited, edits.FIELD, vote["voter"]["subjectId"]))
            step.end_wait(resolution, resumes=True, action="edit-accept", editedArtifactData=resolution.edited)
            editor = (vote.get("onBehalfOf") or vote["voter"])["subjectId"]
            change = {"artifactData": resolution.edited, "editor": editor, "gate": step.progress.interrupt_id}
            _go_round(step, "edited", change)
        elif resolution.outcome == "changes_requested":
            change = {"refineFeedback": answer["refineFeedback"]}
            step.end_wait(resolution, resumes=True, decision="rejected", action="refine", **change)
            _go_round(step, resolution.outcome, change)
        else:
            granted, asked = resolution.outcome == "granted", step.progress.kept["asked"]
            action = "timeout" if answer is ABSENT else "accept" if granted else answer["action"]
            step.end_wait(resolution, resumes=granted, decision="granted" if granted else "rejected", action=action)
            facts = {"votes": resolution.votes, "artifactData": values}
            if not granted:
                raise Refusal("approval_rejected", REFUSALS[resolution.outcome], reason=resolution.outcome, **facts)
            step.complete(plain({"decision": "granted", **facts, "asked": asked}))


def _go_round(step: Step, decision: str, change: Json) -> None:
    machine = step.machine
    for other in (node for node in machine.workflow.steps if node is not step.node):
        machine.stop(other.id, "not_needed")
    again = {"targetNodeId": SUBMISSION, "rearmed": list(machine.workflow.nodes)}
    step.complete(plain({"decision": decision}), {"loopback": again, "round": [change | {"step": step.node.id}]})


class Result(_OfPolicy):
    pure = True

    def writes(self, node: Node) -> Iterable[str]:
        return [RESULT]

    def start(self, step: Step) -> None:
        route = routed(step.state)
        ended = [step.state.node(planned["id"]) for planned in route["steps"]]
        assert (ended or route["rule"]) and all(each.outputs["decision"] == "granted" for each in ended)
        votes = [vote for each in ended for vote in each.outputs["votes"]]
        result = {"decision": "granted", "votes": votes, "artifactData": route["artifactData"]}
        outputs = plain(result | ({"rule": route["rule"]} if route["rule"] else {}))
        step.write(RESULT, outputs)
        step.complete(outputs)
