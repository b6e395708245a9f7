"""Only these parts of allauth are served: there is no sign-up and no change of email."""

from allauth.account import views as allauth
from django.urls import path
from django.views.generic import RedirectView

from identity import confirming, sign_in
from identity.sign_in import with_passwords

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="account_login")),
    path("login/", sign_in.login, name="account_login"),
    path("still-signed-in/<int:pk>/", sign_in.still_signed_in, name="still_signed_in"),
    path("logout/", allauth.logout, name="account_logout"),
    path("password/change/", with_passwords("allauth.account.views.password_change"), name="account_change_password"),
    path("password/set/", with_passwords("identity.passwords.set_password"), name="set_password"),
    path("password/reset/", with_passwords("identity.passwords.forgotten"), name="account_reset_password"),
    path("password/confirm/", confirming.confirm, name="account_reauthenticate"),
    path("two-step/passkeys/", RedirectView.as_view(pattern_name="mfa_index"), name="mfa_list_webauthn"),
    *(
        path(f"two-step/{route}", with_passwords(f"allauth.mfa.{view}"), name=f"mfa_{view.rpartition('.')[2]}")
        for route, view in [
            ("", "base.views.index"),
            ("code/", "base.views.authenticate"),
            ("on/", "totp.views.activate_totp"),
            ("off/", "totp.views.deactivate_totp"),
            ("recovery-codes/", "recovery_codes.views.view_recovery_codes"),
            ("recovery-codes/new/", "recovery_codes.views.generate_recovery_codes"),
            ("passkeys/add/", "webauthn.views.add_webauthn"),
            ("passkeys/<int:pk>/remove/", "webauthn.views.remove_webauthn"),
            ("passkeys/sign-in/", "webauthn.views.login_webauthn"),
        ]
    ),
]
