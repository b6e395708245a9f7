"""Ids and runs as the protocol shows them."""

import re

from django.conf import settings

from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import load_outline, waiting_at
from openwop_host.engine.values import Json, timestamp
from openwop_host.runs.large_values import whole_bytes
from openwop_host.runs.rows import RunRow, load_origin

EVENT_LOG_SCHEMA_VERSION = 3
_BOUND_ID = re.compile(r"([A-Za-z0-9._~-]{1,128}?)(?:/|~2F)([A-Za-z0-9._~-]{16,128})")
_BARE_ID = re.compile(r"(?:[A-Za-z0-9._-]|~(?!2F)[0-9A-F]{2}){1,128}")  # an id that was escaped twice has no slash


def wire_id(opaque: str) -> str:
    return f"{settings.INBOX_TENANT}/{opaque}"


def path_id(opaque: str) -> str:
    return f"{settings.INBOX_TENANT}~2F{opaque}"


def opaque_id(written: str, field: str = "runId") -> str:
    """The id that we store, from its form in a body or either of its forms in a path."""
    match = _BOUND_ID.fullmatch(written)
    if not match:
        if settings.INBOX_SERVE_V1 and _BARE_ID.fullmatch(written):  # as major 1 hands them out
            return written
        example = wire_id("0123456789abcdef")
        raise Refusal("validation_error", f"{field}: must be the whole id, such as {example}", field=field)
    if match[1] != settings.INBOX_TENANT:
        raise Refusal("id_tenant_mismatch", f"{field}: belongs to another tenant", field=field)
    return match[2]


def snapshot(run: RunRow) -> Json:
    state = load_outline(whole_bytes(run.state))
    waiting, error = waiting_at(state.nodes), state.error
    members = {
        "runId": wire_id(run.id),
        "workflowId": run.workflow_id,
        "status": run.status,
        "eventLogSchemaVersion": EVENT_LOG_SCHEMA_VERSION,
        **{key: state.started.get(key) for key in ("owner", "engineVersion", "tags", "metadata")},
        "inputs": state.inputs,
        "currentNodeId": waiting[1] if waiting else None,
        "startedAt": timestamp(state.started_at),
        "completedAt": timestamp(state.ended_at) if state.ended_at else None,
        "variables": state.variables | state.masked,
        "nodeStates": {node_id: {"status": node.status} for node_id, node in state.nodes.items()},
        "error": {key: value for key, value in error.items() if key != "retryable"} if error else None,
        "runOrchestrator": {"agentId": state.agent_id} if state.agent_id else None,
        "parentRunId": wire_id(source) if (source := load_origin(run.origin).forked_from) else None,
        "configurable": state.configurable,
    }
    return {key: value for key, value in members.items() if value is not None}
