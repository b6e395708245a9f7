from django.urls import path, re_path

from inbox.audit import log, record

app_name = "audit"
urlpatterns = [
    path("audit/", log.page, name="log"),
    re_path(r"^audit/export\.(?P<form>csv|jsonl)\Z", log.export, name="export"),
    re_path(r"^(?P<gate_id>[0-9a-f-]{1,48})/record/\Z", record.page, name="record"),
]
