from django.urls import path, re_path

from inbox.api.urls import GATE_ID, REQUEST_ID
from inbox.audit import log, views

app_name = "audit"
urlpatterns = [
    path("audit/", log.page, name="log"),
    re_path(r"^audit/export\.(?P<form>csv|jsonl)\Z", log.export, name="export"),
    re_path(rf"^requests/{REQUEST_ID}/record/\Z", views.show, name="request_record"),
    re_path(rf"^requests/{REQUEST_ID}/pack/\Z", views.download_pack, name="pack"),
    re_path(rf"^{GATE_ID}/record/\Z", views.show, name="record"),
]
