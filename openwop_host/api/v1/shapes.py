"""Runs and events as major 1 shows them.

Only members that the host itself writes are rewritten, each by its place. Inputs, variables, metadata and answers
may hold anything, even text that looks like one of our ids, and pass as they are.
"""

from typing import Any

from identity import sql
from openwop_host.api.v1 import options
from openwop_host.engine.nodes import NODE_TYPES
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.runs import rows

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
    [(lineage,)] = sql.fetch("SELECT lineage FROM runs_run WHERE id = %s", [run_id])
    if lineage:
        parent = sql.fetch("SELECT run_id, node_id FROM runs_dispatch WHERE id = %s", [rows.dispatch_ids(lineage)[-1]])
        found["parentRunId"], found["parentNodeId"] = parent[0]
    children = sql.fetch(
        """SELECT r.id, r.status FROM runs_dispatch d JOIN runs_child c ON c.dispatch_id = d.id
        JOIN runs_run r ON r.id = c.run_id WHERE d.run_id = %s ORDER BY d.activation, c.position""",
        [run_id],
    )
    return found | (
        {"childRuns": [{"runId": child, "status": status} for child, status in children]} if children else {}
    )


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
    started = "SELECT payload FROM runs_event WHERE run_id = %s AND node_id = %s AND type = 'node.started' LIMIT 1"
    return any(
        NODE_TYPES[loads(payload)["typeId"]].has_children for (payload,) in sql.fetch(started, [run_id, node_id])
    )
