"""The operations of major 2, in the order in which the reference shows them."""

from openwop_host.api import (
    artifacts,
    audit,
    discovery,
    effects,
    events,
    forks,
    health,
    interrupts,
    run_control,
    run_requests,
    runs,
    streams,
    webhooks,
    workflows,
)
from openwop_host.api.openapi import replies
from openwop_host.api.openapi.operations import (
    CURSOR,
    PAGING,
    Operation,
    header,
    named,
    query,
    refined,
    register,
    reply,
    told,
    whole,
)
from openwop_host.api.openapi.serving import OpenApi
from openwop_host.approvals import ballots
from openwop_host.engine.schemas import BOOLEAN, OBJECT, STRING, integer, one_of
from openwop_host.webhooks import policy

_IF_NONE_MATCH = header("If-None-Match", STRING, "An `ETag` from an earlier reply.")
_ETAG = "Send it back in `If-None-Match`."
_UNCHANGED = reply("Nothing has changed.", ETag=_ETAG)
_RUN_STATE = "run_terminal run_state_conflict"
_NO_MODELS = "credential_forbidden mock_provider_forbidden"
_NOT_OFFERED = "capability_not_provided capability_required"
_TOO_LATE = f"interrupt_already_resolved {_RUN_STATE}"
_BAD_TOKEN = "interrupt_token_invalid interrupt_expired"
_RESUME_VALUE = {
    "anyOf": [named("Ballot", ballots.SCHEMA.source), {}],
    "description": "A ballot for an approval, `{answers: {id: answer}}` for a clarification, or else the event's data.",
}

register(
    "Runs",
    Operation(
        "createRun",
        "POST /runs",
        runs.Runs,
        "Start a run",
        {201: reply("Started, with its first gate already open.", replies.CREATED)},
        "To ask for one approval, start the built-in workflow `approval`. A run that has already ended still says "
        "`running` here.",
        [header("OpenWOP-Dedup", one_of("enforce"), "Refuse while a run with the same `scopeId` has not ended.")],
        run_requests.SCHEMA.source,
        {"workflowId": "approval", "inputs": {"title": "Pay invoice 42", "approverGroupRefs": ["group:finance"]}},
        refusals=f"run_already_active force_engine_version_forbidden {_NO_MODELS} {_NOT_OFFERED}",
    ),
    Operation(
        "listRuns",
        "GET /runs",
        runs.Runs,
        "List runs",
        {200: reply("Newest first.", replies.RUNS)},
        "A key reaches only its owner's runs, unless it has `runs:admin`.",
        [*PAGING, *(query(name, schema, "Only the runs that match.") for name, schema in replies.FILTERS.items())],
    ),
    Operation(
        "getRun",
        "GET /runs/{runId}",
        runs.Run,
        "Read a run",
        {200: reply("The snapshot.", replies.RUN, ETag=_ETAG), 304: _UNCHANGED},
        parameters=[_IF_NONE_MATCH],
    ),
    Operation(
        "getArtifact",
        "GET /runs/{runId}/artifacts/{artifactId}",
        artifacts.Artifact,
        "Read what a gate put up for approval",
        {200: reply("The data, after any edits.", replies.ARTIFACT)},
    ),
    Operation(
        "getRunEffects",
        "GET /runs/{runId}/effects",
        effects.Effects,
        "List a run's HTTP calls",
        {200: reply("Each attempt, without its payload.", replies.EFFECTS)},
    ),
    Operation(
        "pauseRun",
        "POST /runs/{runId}:pause",
        run_control.Pause,
        "Pause a run",
        {202: reply("Paused.", replies.PAUSED)},
        "It starts no node and does not end. Its gates can still be decided, and their deadlines go on.",
        body=run_control.Pause.shape.source,
        refusals=_RUN_STATE,
    ),
    Operation(
        "resumeRun",
        "POST /runs/{runId}:resume",
        run_control.Resume,
        "Resume a paused run",
        {202: reply("Resumed.", replies.RESUMED)},
        body=run_control.Resume.shape.source,
        refusals=_RUN_STATE,
    ),
    Operation(
        "cancelRun",
        "POST /runs/{runId}/cancel",
        run_control.Cancel,
        "Cancel a run",
        {200: reply("Cancelled. Its open items have left every inbox.", replies.CANCELLED)},
        body=run_control.Cancel.shape.source,
        refusals="run_terminal",
    ),
    Operation(
        "bulkCancelRuns",
        "POST /runs:bulk-cancel",
        run_control.BulkCancel,
        "Cancel several runs",
        {200: reply("A result for each id, in order.", replies.BULK_CANCELLED)},
        body=refined(run_control.BulkCancel.shape.source, runIds={"maxItems": run_control.MAX_RUN_IDS}),
    ),
)
register(
    "Deciding",
    Operation(
        "resolveInterruptByRun",
        "POST /runs/{runId}/interrupts/{nodeId}",
        interrupts.Resolve,
        "Decide a gate",
        {200: reply("The vote counted, or repeated one that had.", replies.RESOLVED)},
        "The voter is the key's owner. Once the content has changed, a vote must carry the item's current `version`.",
        body=refined(interrupts.BODY.source, resumeValue=_RESUME_VALUE),
        example={"resumeValue": {"action": "accept", "feedback": "Matches the order"}},
        refusals=f"version_conflict {_TOO_LATE}",
    ),
    Operation(
        "inspectInterruptByToken",
        "GET /interrupts/{token}",
        interrupts.ByToken,
        "Inspect an interrupt with a token",
        {200: reply("What is being asked.", replies.INTERRUPT)},
        refusals=f"{_BAD_TOKEN} {_TOO_LATE}",
    ),
    Operation(
        "resolveInterruptByToken",
        "POST /interrupts/{token}",
        interrupts.ByToken,
        "Answer an interrupt with a token",
        {200: reply("Answered.", replies.RESOLVED)},
        "Only for `external-event` and `custom` interrupts, because a token does not say who is deciding.",
        body=interrupts.BODY.source,
        refusals=f"forbidden {_BAD_TOKEN} {_TOO_LATE}",
    ),
)
register(
    "Events",
    Operation(
        "pollRunEvents",
        "GET /runs/{runId}/events/poll",
        events.Poll,
        "Wait for a run's events",
        {200: reply("The events, or none if the wait ran out.", replies.POLLED)},
        parameters=[
            query("afterSequence", whole(-1, -1), "Only later events."),
            query("timeout", whole(1, events.DEFAULT_WAIT), "Seconds to wait for one, 60 at most."),
        ],
    ),
    Operation(
        "streamRunEvents",
        "GET /runs/{runId}/events",
        streams.Events,
        "Stream a run's events",
        {200: reply("Server-sent events, until the run ends.", {}, "text/event-stream")},
        "A frame's `data` is an event, a snapshot in the mode `values`, or a list in a `batch` frame.",
        [
            query(
                "streamMode",
                STRING | {"default": "updates", "examples": list(streams.MODES)},
                "`updates`, `debug`, `messages` or `values`. All but `values` combine with commas.",
            ),
            query("bufferMs", integer(0, 5_000), "Gather events into `batch` frames for this long."),
            query("resumable", BOOLEAN, "Let the server close the stream within 5 minutes, for you to reconnect."),
            header("Last-Event-ID", STRING | {"pattern": "^[0-9]{1,18}$"}, "Go on after this sequence."),
        ],
        refusals="unsupported_stream_mode",
    ),
)
register(
    "Webhooks",
    Operation(
        "registerWebhook",
        "POST /webhooks",
        webhooks.Webhooks,
        "Register a webhook",
        {201: reply("Registered.", replies.WEBHOOK)},
        "Each event of the listed types is sent to `url` as a signed `POST`. With `tags`, only those of runs that "
        "share one.",
        body=webhooks.Webhooks.shape.source,
        example={"url": "https://hooks.example.com/openwop", "events": ["run.completed", "run.failed"]},
        refusals="webhook_url_rejected",
    ),
    Operation(
        "unregisterWebhook",
        "DELETE /webhooks/{webhookId}",
        webhooks.Webhook,
        "Remove a webhook",
        {204: reply("Removed. No further attempt starts.")},
    ),
    Operation(
        "listWebhookDeadLetters",
        "GET /webhooks/{webhookId}/dead-letters",
        webhooks.DeadLetters,
        "List the deliveries that were given up",
        {200: reply("Newest first.", replies.DEAD_LETTERS)},
        parameters=[query("limit", whole(1, policy.MAX_PAGE_SIZE), "The default is also the most."), CURSOR],
    ),
)
register(
    "Forks",
    Operation(
        "forkRun",
        "POST /runs/{runId}:fork",
        forks.Fork,
        "Replay or branch a run",
        {201: reply("The new run.", replies.FORKED)},
        "A `replay` asks nobody and sends nothing, so it is not a new approval. A `branch` needs `fromSeq`, and goes "
        "on from there for real.",
        body=forks.Fork.shape.source,
        example={"mode": "replay"},
        refusals=f"fork_point_invalid {_NO_MODELS} {_NOT_OFFERED}",
        also_needs=["runs:read"],
    ),
    Operation(
        "diffRun",
        "GET /runs/{runId}:diff",
        forks.Diff,
        "Compare two runs",
        {200: reply("Where their logs and states differ.", replies.DIFF)},
        parameters=[query("against", replies.BOUND_ID, "The other run.", required=True)],
    ),
)
register(
    "The host",
    Operation(
        "getCapabilities",
        "GET /.well-known/openwop",
        discovery.Discovery,
        "Discover what is served",
        {200: reply("Versions, limits and families.", replies.DISCOVERY, ETag=_ETAG), 304: _UNCHANGED},
        parameters=[_IF_NONE_MATCH],
    ),
    Operation(
        "getWorkflow",
        "GET /workflows/{workflowId}",
        workflows.Workflow,
        "Read a workflow",
        {200: reply("The current definition.", replies.WORKFLOW)},
    ),
    Operation(
        "getEffectSeams",
        "GET /host/effect-seams",
        forks.EffectSeams,
        "List the ways in which a run can reach outside",
        {200: reply("Each, with what stops a replay from using it.", replies.SEAMS)},
    ),
    Operation(
        "verifyAuditLog",
        "GET /audit/verify",
        audit.Verify,
        "Verify the audit log",
        {200: reply("The verdict, and the signed checkpoints in the range.", replies.VERIFIED)},
        "A personal key needs its owner to be an auditor or an admin.",
        [
            query("fromSeq", {"type": "integer", "minimum": 0}, "The first entry.", required=True),
            query("toSeq", {"type": "integer", "minimum": 0}, "The last entry.", required=True),
        ],
    ),
    Operation(
        "getHealth",
        "GET /healthz",
        health.Health,
        "Check the server's health",
        {200: reply("The database answers.", replies.record(status=one_of("ok")))},
    ),
    Operation(
        "getOpenApi",
        "GET /openapi.json",
        OpenApi,
        "Read this description",
        {200: reply("An OpenAPI 3.1 document.", told(OBJECT, "Describes every operation."))},
    ),
)
