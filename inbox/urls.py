from django.urls import path, re_path

from inbox import views
from inbox.api.urls import GATE_ID

app_name = "inbox"
urlpatterns = [
    path("", views.pending, name="list"),
    re_path(rf"^{GATE_ID}/\Z", views.item, name="item"),
]
