from django.urls import path, re_path

from inbox.api import approvals, attachments, policies, receipts, requests, runs, workflows
from openwop_host.api.urls import NODE_ID, RUN_ID, WORKFLOW_ID

GATE_ID = r"(?P<gate_id>[0-9a-f-]{1,48})"
REQUEST_ID = r"(?P<request_id>[0-9a-f]{32})"
ATTACHMENT_ID = r"(?P<attachment_id>[0-9a-f]{32})"

urlpatterns = [
    path("api/attachments", attachments.Attachments.as_view()),
    re_path(rf"^api/approvals/{GATE_ID}/attachments/{ATTACHMENT_ID}\Z", attachments.ApprovalAttachment.as_view()),
    path("api/requests", requests.Requests.as_view()),
    re_path(rf"^api/requests/{REQUEST_ID}\Z", requests.OneRequest.as_view()),
    re_path(rf"^api/requests/{REQUEST_ID}/revoke\Z", receipts.Revoke.as_view()),
    path("api/redemptions", receipts.Redemptions.as_view()),
    path(".well-known/jwks.json", receipts.Keys.as_view()),
    re_path(rf"^api/requests/{REQUEST_ID}/resubmit\Z", requests.Resubmit.as_view()),
    path("api/approvals", approvals.Approvals.as_view()),
    re_path(rf"^api/approvals/{GATE_ID}\Z", approvals.Approval.as_view()),
    re_path(rf"^api/approvals/{GATE_ID}/answers\Z", approvals.Answers.as_view()),
    re_path(rf"^api/runs/{RUN_ID}/approvals\Z", runs.RunApprovals.as_view()),
    re_path(rf"^api/runs/{RUN_ID}/updates\Z", runs.Updates.as_view()),
    re_path(rf"^api/runs/{RUN_ID}/interrupts/{NODE_ID}/token\Z", runs.InterruptToken.as_view()),
    re_path(rf"^api/policies/{WORKFLOW_ID}/preview\Z", policies.PolicyPreview.as_view()),
    re_path(rf"^api/workflows/{WORKFLOW_ID}\Z", workflows.StoredWorkflow.as_view()),
]
