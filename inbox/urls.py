from django.urls import path, re_path

from inbox import views
from inbox.api.urls import ATTACHMENT_ID, GATE_ID
from inbox.item import parts
from inbox.lists import bulk_views, snooze_views
from inbox.lists import views as lists

app_name = "inbox"
urlpatterns = [
    path("", lists.show, name="list"),
    path("live/", lists.live, name="live"),
    path("export/", lists.download, name="export"),
    path("selection/", bulk_views.selection, name="selection"),
    re_path(r"^selection/(?P<decision_id>[0-9a-f]{32})/\Z", bulk_views.decision, name="bulk"),
    path("snooze/", snooze_views.snooze, name="snooze"),
    re_path(rf"^{GATE_ID}/\Z", views.item, name="item"),
    re_path(rf"^{GATE_ID}/data/part/\Z", parts.data, name="data_part"),
    re_path(rf"^{GATE_ID}/description/\Z", parts.description, name="description"),
    re_path(rf"^{GATE_ID}/files/{ATTACHMENT_ID}/read/\Z", parts.file, name="read_file"),
    re_path(rf"^{GATE_ID}/files/{ATTACHMENT_ID}/(?P<number>[1-9][0-9]{{0,5}})\.png\Z", parts.pdf_page, name="pdf_page"),
]
