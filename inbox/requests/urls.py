from django.urls import path, re_path

from inbox.api.urls import ATTACHMENT_ID, GATE_ID, REQUEST_ID
from inbox.receipts.views import revoke
from inbox.requests import pages, views
from inbox.views import show

app_name = "requests"
urlpatterns = [
    path("new/", pages.new, name="new"),
    re_path(rf"^requests/{REQUEST_ID}/\Z", show, name="show"),
    re_path(rf"^requests/{REQUEST_ID}/correct/\Z", pages.correct, name="correct"),
    re_path(rf"^requests/{REQUEST_ID}/withdraw/\Z", pages.withdraw, name="withdraw_request"),
    re_path(rf"^requests/{REQUEST_ID}/revoke/\Z", revoke, name="revoke"),
    re_path(rf"^{GATE_ID}/data/\Z", views.data, name="data"),
    re_path(rf"^{GATE_ID}/files/{ATTACHMENT_ID}/\Z", views.file, name="file"),
]
