from django.contrib import admin
from django.urls import path

from inbox.policy_editor import editing, pages

app_name = "policies"
urlpatterns = [
    path("", admin.site.admin_view(pages.listing), name="list"),
    path("new/", admin.site.admin_view(pages.new), name="new"),
    path("draft/", admin.site.admin_view(editing.edit), name="draft"),
    path("<slug:policy_id>/edit/", admin.site.admin_view(editing.edit), name="edit"),
    path("<slug:policy_id>/versions/", admin.site.admin_view(pages.versions), name="versions"),
]
