"""Runs and events as the protocol shows them. Nothing else builds these shapes."""

import re

from django.conf import settings

from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import Event
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs.rows import RunRow

EVENT_LOG_SCHEMA_VERSION = 3
_BOUND_ID = re.compile(r"([A-Za-z0-9._~-]{1,128}?)(?:/|~2F)([A-Za-z0-9._~-]{16,128})")


def wire_id(opaque: str) -> str:
    return f"{settings.INBOX_TENANT}/{opaque}"


def path_id(opaque: str) -> str:
    return f"{settings.INBOX_TENANT}~2F{opaque}"


def opaque_id(written: str, field: str = "runId") -> str:
    """The id that we store, from its form in a body or either of its forms in a path."""
    match = _BOUND_ID.fullmatch(written)
    if not match:
        example = wire_id("0123456789abcdef")
        raise Refusal("validation_error", f"{field}: must be the whole id, such as {example}", field=field)
    if match[1] != settings.INBOX_TENANT:
        raise Refusal("id_tenant_mismatch", f"{field}: belongs to another tenant", field=field)
    return match[2]


def snapshot(run: RunRow) -> Json:
    state = run.load_state()
    waiting, error = state.waiting(), state.error
    members = {
        "runId": wire_id(run.id),
        "workflowId": run.workflow_id,
        "status": run.status,
        "eventLogSchemaVersion": EVENT_LOG_SCHEMA_VERSION,
        **{key: state.started.get(key) for key in ("owner", "engineVersion", "inputs", "tags", "metadata")},
        "currentNodeId": waiting[1] if waiting else None,
        "startedAt": timestamp(state.started_at),
        "completedAt": timestamp(state.ended_at) if state.ended_at else None,
        "variables": state.all_variables().shown,
        "nodeStates": {node_id: {"status": node.status} for node_id, node in state.nodes.items()},
        "error": {key: value for key, value in error.items() if key != "retryable"} if error else None,
        "runOrchestrator": {"agentId": state.agent_id} if state.agent_id else None,
        "configurable": state.configurable,
    }
    return {key: value for key, value in members.items() if value is not None}


def event(run_id: str, stored: Event) -> Json:
    members = {
        "eventId": f"{run_id}.{stored.sequence}",
        "runId": wire_id(run_id),
        "sequence": stored.sequence,
        "type": stored.type,
        "timestamp": timestamp(stored.at),
        "schemaVersion": 1,
        "payload": stored.payload,
    }
    if stored.node_id:
        members["nodeId"] = stored.node_id
    if stored.cause is not None:
        members["causationId"] = f"{run_id}.{stored.cause}"
    return members
