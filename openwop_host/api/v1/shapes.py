"""Runs and events as major 1 shows them.

Only members that the host itself writes are rewritten, each by its place. Inputs, variables, metadata and answers
may hold anything, even text that looks like one of our ids, and pass as they are.
"""

from typing import Any

from django.db.models import OuterRef, Subquery

from openwop_host.api.v1 import options
from openwop_host.engine.nodes import NODE_TYPES
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.runs import rows
from openwop_host.runs.models import Child, Dispatch, Event, Run

EVENT_NAMES = {
    "run.resume-started": "run.resuming",
    "orchestrator.decided": "runOrchestrator.decided",
    "dispatch.fanned-out": "core.dispatch.fanOut",
    "dispatch.joined": "core.dispatch.join",
    "workflow-chain.event": "core.workflowChain.event",
}
_IDS = "runId sourceRunId parentRunId childRunId interruptId effectId webhookId subscriptionId deliveryId".split()  # noqa: SIM905


def bare(bound_id: str) -> str:
    return bound_id.rpartition("/")[2]


def event_name(stored: str) -> str:
    return EVENT_NAMES.get(stored, stored)


def record(members: Json) -> Json:
    """Any object whose own keys are the host's: a reply, a snapshot, a payload, a child's result."""
    shown = members | {name: bare(members[name]) for name in _IDS if isinstance(members.get(name), str)}
    if "owner" in members:
        shown["owner"] = {"tenant": members["owner"]["tenant"], "principal": members["owner"]["subject"]["subjectId"]}
    if "engineVersion" in members:
        shown["engineVersion"] = str(members["engineVersion"])
    if "error" in members:
        shown["error"] = failure(members["error"])
    return shown


def failure(error: Any) -> Any:
    """The error of a failed join lists its children."""
    match error:
        case {"details": {"reason": "child_failed", "children": list(children)} as details}:
            return error | {"details": details | {"children": [_child(child) for child in children]}}
    return error


def _child(result: Json) -> Json:
    return result | record({name: result[name] for name in ("childRunId", "error") if name in result})


def snapshot(run: Json) -> Json:
    shown = record(run)
    if "configurable" in run:
        shown["configurable"] = options.flat(loads(dumps(run["configurable"])))
    return shown


def relatives(run_id: str) -> Json:
    """A run's parent and children, for which the snapshot of major 2 has no place."""
    found: Json = {}
    if lineage := Run.objects.values_list("lineage", flat=True).get(pk=run_id):
        parent = Dispatch.objects.values_list("run", "node_id").get(pk=rows.dispatch_ids(lineage)[-1])
        found["parentRunId"], found["parentNodeId"] = parent
    started = Child.objects.filter(dispatch__run=run_id).exclude(run_id="").order_by("dispatch__activation", "position")
    if children := started.values_list("run_id", Subquery(Run.objects.filter(pk=OuterRef("run_id")).values("status"))):
        found["childRuns"] = [{"runId": child, "status": status} for child, status in children]
    return found


def event(document: Json) -> Json:
    shown, payload = record(document), record(loads(dumps(document["payload"])))
    match document["type"]:
        case "dispatch.joined":
            payload["mergeOrder"] = [bare(run_id) for run_id in payload["mergeOrder"]]
        case "interrupt.resolved":
            payload |= {"runId": shown["runId"], "resolvedAt": document["timestamp"]}
            if "resolvedBy" in payload:
                payload["resolvedBy"] = payload["resolvedBy"]["subjectId"]
        case "node.completed" if "outputs" in payload:
            payload["outputs"] = _outputs(shown["runId"], payload["nodeId"], payload["outputs"])
        case "run.completed":
            payload["outputs"] = {end: _outputs(shown["runId"], end, held) for end, held in payload["outputs"].items()}
    return shown | {"type": event_name(document["type"]), "payload": payload}


def _outputs(run_id: str, node_id: str, outputs: Any) -> Any:
    # Any node can put out these keys, but they are the host's only from one that starts children.
    if not (isinstance(outputs, dict) and outputs.keys() & {"childRunId", "children"} and _is_parent(run_id, node_id)):
        return outputs
    return _child(outputs) | ({"children": list(map(_child, outputs["children"]))} if "children" in outputs else {})


def _is_parent(run_id: str, node_id: str) -> bool:
    started = Event.objects.filter(run=run_id, node_id=node_id, type="node.started").values_list("payload", flat=True)
    return any(NODE_TYPES[loads(payload)["typeId"]].has_children for payload in started[:1])
