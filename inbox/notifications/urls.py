from django.urls import path

from inbox.notifications import views

app_name = "notices"
urlpatterns = [
    path("settings/", views.own_settings, name="settings"),
    path("settings/cover/", views.arrange_cover, name="arrange_cover"),
    path("settings/cover/<int:cover_id>/end/", views.end_cover, name="end_cover"),
    path("settings/mail/", views.kept_mails, name="kept_mails"),
    path("settings/mail/<key>/", views.kept_mail, name="kept_mail"),
]
