from django.urls import path, re_path

from inbox.api.urls import ATTACHMENT_ID, GATE_ID, REQUEST_ID
from inbox.requests import views

app_name = "requests"
urlpatterns = [
    path("new/", views.new, name="new"),
    re_path(rf"^requests/{REQUEST_ID}/\Z", views.show, name="show"),
    re_path(rf"^{GATE_ID}/withdraw/\Z", views.withdraw, name="withdraw"),
    re_path(rf"^{GATE_ID}/data/\Z", views.data, name="data"),
    re_path(rf"^{GATE_ID}/files/{ATTACHMENT_ID}/\Z", views.file, name="file"),
]
