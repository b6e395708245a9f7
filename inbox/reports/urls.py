from django.urls import path, re_path

from inbox.reports import figures, views

app_name = "reports"
urlpatterns = [
    path("register/", views.register, name="register"),
    path("register/export/", views.export, name="export"),
    path("register/pack/", views.export_pack, name="pack"),
    re_path(r"^register/exports/(?P<export_id>[0-9a-f]{32})/\Z", views.progress, name="progress"),
    path("reports/", views.report, name="report"),
    re_path(rf"^reports/(?P<by>{'|'.join(figures.BY)})/\Z", views.report, name="report"),
]
