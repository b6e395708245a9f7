from django.urls import path, re_path

from inbox import views
from inbox.api.urls import GATE_ID
from inbox.lists import views as lists

app_name = "inbox"
urlpatterns = [
    path("", lists.show, name="list"),
    path("live/", lists.live, name="live"),
    path("export/", lists.download, name="export"),
    path("selection/", lists.selection, name="selection"),
    path("selection/confirmed/", lists.confirmed, name="confirmed"),
    re_path(rf"^{GATE_ID}/\Z", views.item, name="item"),
]
