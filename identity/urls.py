"""Only these parts of allauth are served: there is no sign-up, no change of email and no reset by mail."""

from allauth.account import views as allauth
from django.urls import path
from django.views.generic import RedirectView

from identity import sign_in

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="account_login")),
    path("login/", allauth.login, name="account_login"),
    path("logout/", allauth.logout, name="account_logout"),
    path("password/change/", allauth.password_change, name="account_change_password"),
    path("password/set/", sign_in.set_password, name="set_password"),
]
