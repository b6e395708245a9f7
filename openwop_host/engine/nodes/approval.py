"""`core.approvalGate`: waits for people, and lets the run through only on a grant."""

from collections.abc import Iterable
from typing import Any

from openwop_host.engine import edits, graph, limits
from openwop_host.engine.commands import NewRound, Resolution
from openwop_host.engine.edits import AMOUNT_VALUE, CURRENCY
from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.masking import Value, gather, pack, plain, unmask, unpack
from openwop_host.engine.nodes.base import Passed
from openwop_host.engine.nodes.routed import ELIGIBILITY, REFS, WORDING, Routed
from openwop_host.engine.schemas import (
    ANY,
    BOOLEAN,
    NAME,
    OBJECT,
    STRING,
    Schema,
    array,
    closed,
    integer,
    one_of,
    schema_faults,
)
from openwop_host.engine.step import Step
from openwop_host.engine.tally import GRANTS
from openwop_host.engine.values import ABSENT, Json, encode, quantity, same
from openwop_host.engine.workflow import Node, Workflow

ACTIONS = ("accept", "reject", "refine", "edit-accept", "ask")
MAX_ATTACHMENTS = 20
_IN_PAYLOAD = ("description", "artifactData", "requiredApprovals", "rejectionPolicy", *ELIGIBILITY, "audience")
_REFUSALS = {
    "rejected": "The request was rejected.",
    "changes_requested": "Changes were requested.",
    "timeout": "Nobody decided before the deadline.",
}


class ApprovalGate(Routed):
    settings = Routed.settings | {
        **WORDING,
        "titleFormat": STRING | {"minLength": 1, "maxLength": 2_000},
        "artifactData": ANY,
        "artifactId": NAME,
        "artifactType": NAME,
        "amount": closed("currency", value=STRING | {"pattern": AMOUNT_VALUE}, currency=STRING | {"pattern": CURRENCY}),
        "amountField": NAME,
        "artifactSchema": OBJECT,
        "allowRepeatApprover": BOOLEAN,
        "attachments": array(NAME, at_most=MAX_ATTACHMENTS) | {"uniqueItems": True},
        "actions": array(one_of(*ACTIONS), 1, len(ACTIONS)) | {"uniqueItems": True},
        "requiredApprovals": integer(1, 1_000),
        "rejectionPolicy": one_of("single-veto", "majority"),
        "editableFields": array(NAME),
        "overrideRoleRefs": REFS,
        "escalation": closed("afterMs", afterMs=integer(1, limits.DURATION_MS), **dict.fromkeys(ELIGIBILITY, REFS)),
        "onTimeout": one_of("reject", "approve", "escalate"),
        "resultVariable": NAME,
    }
    outputs = ("decision", "votes", "artifactData", "refineFeedback")
    fixture_settings = {"profile": STRING}
    config_only = (*Routed.config_only, "resultVariable", "allowRepeatApprover")
    is_step = True
    routing_settings = (
        *Routed.routing_settings,
        "requiredApprovals",
        "rejectionPolicy",
        "overrideRoleRefs",
        "escalation",
        "actions",
        "editableFields",
        "amountField",
        "artifactSchema",
    )

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        given = {*node.config, *node.ports}
        yield from schema_faults(node.fixed("artifactSchema") or {}, f"{node.field}.config.artifactSchema")
        if "amountField" in given and "artifactData" not in given:
            yield Fault(f"{node.field}.config.amountField", "needs artifactData, in which it is a path")
        if "amountField" not in given and "value" not in (node.fixed("amount") or {"value": ""}):
            yield Fault(f"{node.field}.config.amount.value", "is required, unless there is an amountField")

    def passes_on(self, node: Node) -> dict[str, Passed]:
        return {"artifactData": Passed("artifactData")}

    def check_content(self, settings: Json) -> None:
        _amount(settings)
        if "artifactSchema" in settings:
            refuse_faults(schema_faults(settings["artifactSchema"], "artifactSchema"))
            Schema(settings["artifactSchema"]).check(settings.get("artifactData"), "artifactData")

    def unsupported(self, node: Node) -> Iterable[Fault]:
        if "onTimeout" in node.ports or node.config.get("onTimeout", "reject") != "reject":
            place = "inputs" if "onTimeout" in node.ports else "config"
            problem = "cannot be chosen: a timeout always rejects. Remove it, and use escalation to ask more people"
            yield Fault(f"{node.field}.{place}.onTimeout", problem)

    def writes(self, node: Node) -> Iterable[str]:
        return [node.config["resultVariable"]] if "resultVariable" in node.config else []

    def may_refine(self, node: Node) -> bool:
        return "actions" in node.ports or "refine" in node.config.get("actions", ())

    def start(self, step: Step) -> None:
        node, (real, shown) = step.node, step.settings
        self.check_content(real)
        data = {
            "artifactId": shown.get("artifactId", node.id),
            "artifactType": shown.get("artifactType", node.document.get("artifactType", "approval-request")),
            "title": shown.get("title", node.name),
            "actions": real.get("actions", ["accept", "reject"]),
        }
        data |= {name: shown[name] for name in _IN_PAYLOAD if name in shown}
        data |= {name: real[name] for name in ("requiredApprovals", "rejectionPolicy") if name in real}
        if real.get("overrideRoleRefs"):
            data["overrideBypassesQuorum"] = True
        if node.loopback and (loopback := node.loopback.loopback):
            taken = _rounds_taken(step)
            exhausted = taken >= loopback["maxIterations"]
            data["loopback"] = {"round": taken, "maxIterations": loopback["maxIterations"], "exhausted": exhausted}
            if exhausted and loopback.get("onExhausted", "withdraw") == "withdraw":
                data["actions"] = [action for action in data["actions"] if action != "refine"] or data["actions"]
        if not (step.machine.free_edits or real.get("editableFields")):
            data["actions"] = list(dict.fromkeys("accept" if a == "edit-accept" else a for a in data["actions"]))
        settings = GateSettings(editable_fields=real.get("editableFields"), amount_field=real.get("amountField"))
        settings.title_format = shown.get("titleFormat")
        if "escalation" in real:
            settings.escalate_after_ms = real["escalation"]["afterMs"]
        if same(*(amount := step.settings.map(_amount))):  # or else it is sensitive
            settings.first_amount = amount.real
        if real.get("attachments"):
            if shown["attachments"] != real["attachments"]:
                raise invalid("attachments", "cannot come from a sensitive value, since approvers open them")
            settings.attachments = real["attachments"]
        # Kept as it was shown: a variable may change while the gate waits, and the grant is for what people saw.
        kept = {"content": pack(step.settings.pick("artifactData"))} if "artifactData" in real else {}
        if "artifactSchema" in real:
            kept["schema"] = real["artifactSchema"]
        if settings.amount_field:
            kept["currency"] = real.get("amount", {}).get("currency")
        routing, timeout = self.routing(node, step.settings), real.get("timeoutMs", 0)
        step.suspend("approval", data, routing=routing, timeout_ms=timeout, kept=kept, settings=settings)

    def resolve(self, step: Step, resolution: Resolution) -> None:
        outcome, answer = resolution.outcome, resolution.resume_value or {"action": "timeout"}
        content = _final_content(step.progress.kept, resolution.edited)
        recorded = {key: answer[key] for key in ("action", "refineFeedback", "editedArtifactData") if key in answer}
        decision = outcome if outcome in GRANTS else "rejected"
        goes_back = outcome == "changes_requested" and _takes_loopback(step)
        step.end_wait(resolution, resumes=outcome in GRANTS or goes_back, decision=decision, **recorded)

        facts = {"votes": plain(resolution.votes)} | ({} if content.real is ABSENT else {"artifactData": content})
        if "refineFeedback" in answer:
            facts["refineFeedback"] = plain(answer["refineFeedback"])
        result = gather({"decision": plain(outcome), **facts})
        if goes_back:
            _loop_back(step, result, answer["refineFeedback"])
        elif outcome in GRANTS:
            for name in self.writes(step.node):
                step.write(name, result)
            step.complete(result)
        else:
            raise Refusal("approval_rejected", _REFUSALS[outcome], reason=outcome, **gather(facts).shown)


def _takes_loopback(step: Step) -> bool:
    """Not if that would be in vain: the gate fails instead. Past the last round it is taken, to meet its limit."""
    if not (loopback := step.node.loopback and step.node.loopback.loopback):
        return False
    return _rounds_taken(step) >= loopback["maxIterations"] or not graph.loops_in_vain(step.machine.workflow, step.node)


def _rounds_taken(step: Step) -> int:
    """A correction takes the place of a round that would have been in vain."""
    assert step.node.loopback
    corrections = step.machine.corrections if graph.loops_in_vain(step.machine.workflow, step.node) else 0
    return corrections + len(step.state.node(step.node.loopback.target).history)


def _amount(settings: Json) -> Json | None:
    given = settings.get("amount")
    if "amountField" not in settings:
        if given is not None and "value" not in given:
            raise invalid("amount.value", "is required, unless there is an amountField")
        return given
    field, given = settings["amountField"], given or {}
    if not (found := edits.amount_at(settings.get("artifactData"), field, given.get("currency"))):
        problem = f"must have an amount at {field}: a value and its currency, or a number to go with amount.currency"
        raise invalid("artifactData", problem, reason="invalid_amount")
    for member, read in (("value", quantity), ("currency", str)):
        if member in given and read(given[member]) != read(found[member]):
            raise invalid(
                f"amount.{member}", f"differs from the amount at {field} in the data", reason="amount_differs"
            )
    return found


def check_edit(kept: Json, settings: GateSettings, before: Any, edited: Any, *, fixture: bool) -> Json | None:
    """`kept` is what the open gate's node keeps. Returns the amount that the edit leaves at its `amountField`."""
    edits.check_fields(before, edited, None if fixture else settings.editable_fields)
    real = _final_content(kept, edited).real
    if "schema" in kept:
        Schema(kept["schema"]).check(real, edits.FIELD)
    elif not fixture:
        edits.check_shape(_final_content(kept, before).real, real)
    if not settings.amount_field:
        return None
    if not edits.amount_at(real, settings.amount_field, kept["currency"]):
        raise invalid(f"{edits.FIELD}.{settings.amount_field}", "must stay a valid amount", reason="invalid_amount")
    return edits.amount_at(edited, settings.amount_field, kept["currency"])


def _final_content(kept: Json, edited: object) -> Value:
    original = unpack(kept.get("content", [ABSENT]))
    if edited is ABSENT:
        return original
    return Value(unmask(edited, original), edited) if original.has_secret else plain(edited)


def _loop_back(step: Step, result: Value, feedback: Json) -> None:
    machine, edge = step.machine, step.node.loopback
    assert edge and edge.loopback
    target, limit = step.state.node(edge.target), edge.loopback["maxIterations"]
    number = _rounds_taken(step) + 1
    if number > limit:
        step.emit("workflow.loopback-limit", iterations=limit, limit=limit)
        machine.breach("loopback-iterations", "loop_limit_exceeded", limit, number, step.node.id)
        return
    for node_id in step.node.region:
        if node_id != step.node.id:
            machine.stop(node_id, "not_needed")
    size = len(encode(target.outputs))
    outputs = target.result if size <= limits.HISTORY_ENTRY_BYTES else plain({"truncated": True, "bytes": size})
    entry = gather({"round": plain(number), "outputs": outputs, "refineFeedback": plain(feedback)})
    marker = {"edgeId": edge.id, "targetNodeId": edge.target, "round": number, "rearmed": step.node.region}
    step.complete(result, {"round": pack(entry)}, loopback=marker)
    machine.commands.append(NewRound(step.node.region))
