from django.urls import path, re_path

from inbox.api import approvals

GATE_ID = r"(?P<gate_id>[0-9a-f-]{1,48})"

urlpatterns = [
    path("api/approvals", approvals.Approvals.as_view()),
    re_path(rf"^api/approvals/{GATE_ID}\Z", approvals.Approval.as_view()),
]
