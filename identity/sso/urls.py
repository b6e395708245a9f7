from django.urls import path

from identity.sso import views

urlpatterns = [
    path("sso/<str:key>/", views.begin, name="sso_begin"),
    path("sso/<str:key>/test/", views.test, name="sso_test"),
    path("sso/<str:key>/confirm/", views.confirm, name="sso_confirm"),
    path("sso/<str:key>/metadata/", views.metadata, name="sso_metadata"),
    path("sso/<str:key>/acs/", views.acs, name="sso_acs"),
    path("sso/<str:key>/finish/", views.finish, name="sso_finish"),
    path("sso/<str:key>/callback/", views.callback, name="sso_callback"),
    path("recover/", views.recover, name="sso_recover"),
]
