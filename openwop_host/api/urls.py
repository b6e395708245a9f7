"""The protocol's operations, the busiest first."""

from django.urls import path, re_path

from openwop_host.api import discovery, events, forks, host, interrupts, records, run_control, runs, webhooks

# `tenant%2Fid` reaches us decoded, as two segments. No literal segment is as long as an id's opaque part.
RUN_ID = r"(?P<run_id>[^/:]+(?:/[^/:]{16,})?)"
NODE_ID = r"(?P<node_id>[A-Za-z0-9._~:-]+)"
WEBHOOK_ID = r"(?P<webhook_id>[^/:]+(?:/[^/:]{16,})?)"
WORKFLOW_ID = r"(?P<workflow_id>[A-Za-z0-9._~:-]+)"

urlpatterns = [
    path("runs", runs.Runs.as_view()),
    re_path(rf"^runs/{RUN_ID}\Z", runs.Run.as_view()),
    re_path(rf"^runs/{RUN_ID}/interrupts/{NODE_ID}\Z", interrupts.Resolve.as_view()),
    re_path(rf"^runs/{RUN_ID}/events/poll\Z", events.Poll.as_view()),
    re_path(rf"^runs/{RUN_ID}/cancel\Z", run_control.Cancel.as_view()),
    re_path(rf"^runs/{RUN_ID}:pause\Z", run_control.Pause.as_view()),
    re_path(rf"^runs/{RUN_ID}:resume\Z", run_control.Resume.as_view()),
    re_path(rf"^runs/{RUN_ID}/effects\Z", records.Effects.as_view()),
    re_path(rf"^runs/{RUN_ID}/events\Z", events.Events.as_view()),
    re_path(rf"^runs/{RUN_ID}:fork\Z", forks.Fork.as_view()),
    re_path(rf"^runs/{RUN_ID}:diff\Z", forks.Diff.as_view()),
    path("host/effect-seams", host.EffectSeams.as_view()),
    re_path(rf"^runs/{RUN_ID}/artifacts/(?P<artifact_id>.+)\Z", records.Artifact.as_view()),
    path("runs:bulk-cancel", run_control.BulkCancel.as_view()),
    path("interrupts/<token>", interrupts.ByToken.as_view()),
    re_path(rf"^workflows/{WORKFLOW_ID}\Z", host.Workflow.as_view()),
    path("webhooks", webhooks.Webhooks.as_view()),
    re_path(rf"^webhooks/{WEBHOOK_ID}\Z", webhooks.Webhook.as_view()),
    re_path(rf"^webhooks/{WEBHOOK_ID}/dead-letters\Z", webhooks.DeadLetters.as_view()),
    path(".well-known/openwop", discovery.Discovery.as_view()),
    path("audit/verify", host.VerifyAuditLog.as_view()),
    path("healthz", host.Health.as_view()),
    path("openapi.json", host.OpenApi.as_view()),
]
