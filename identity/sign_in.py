"""Where allauth's sign-in meets our rules."""

import time
from collections.abc import Callable
from typing import Any, cast

from allauth.account import forms
from allauth.account import views as allauth_views
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.core.exceptions import ImmediateHttpResponse
from django.conf import settings
from django.core.cache import cache
from django.db import OperationalError, transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.urls import reverse
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from identity import actions, audit, confirmation, emails, sessions
from identity.models import Account
from identity.sso import links


def note_confirmation(request: HttpRequest) -> None:
    """After allauth has checked a password, code or passkey of the person who is signed in."""
    for step in get_authentication_records(request, request.user)[-1:]:
        ways: dict[str, confirmation.How] = {"password": "password", "webauthn": "passkey"}
        confirmation.note(request.session, ways.get(step.get("type", step["method"]), "code"), step["at"])


class Adapter(DefaultAccountAdapter):
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "email_password_mismatch": _("That email and password do not match."),
        "too_many_login_attempts": _("Too many failed attempts. Try again in five minutes."),
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: Account) -> None:
        # allauth asks before the authenticator code only, and a deactivation may come between the two steps.
        if not user.is_active or links.has_left(user):
            raise ImmediateHttpResponse(self.respond_user_inactive(request, user))
        self.start_session(request, user)
        note_confirmation(request)

    def get_reauthentication_methods(self, user: Account) -> list[dict[str, str]]:
        """One page offers all the ways. allauth sorts them by `description`, which that page does not show."""
        page = {"id": "reauthenticate", "url": reverse("account_reauthenticate"), "description": ""}
        return [page] if user.is_authenticated and user.has_usable_password() else []

    @transaction.atomic
    def start_session(
        self, request: HttpRequest, person: Account, *, ends_at: float | None = None, **details: str
    ) -> None:
        """Every way of signing in ends here. An identity provider's `ends_at` can only shorten the sign-in."""
        super().login(request, person)
        latest = time.time() + settings.SESSION_COOKIE_AGE
        request.session[sessions.ENDS_AT] = min(ends_at or latest, latest)
        audit.record(person.pk, "person.signed_in", person.ref, address=self.get_client_ip(request), **details)

    def set_password(self, user: Account, password: str) -> None:
        actions.set_password(actor=user, person=user, password=password, via="old password")

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return str(settings.LOGIN_REDIRECT_URL)

    def respond_user_inactive(self, request: HttpRequest, user: Account) -> HttpResponse:
        return render(request, "account/account_inactive.html", status=403)

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if message_template != "account/messages/logged_in.txt":  # the header already says who is signed in
            super().add_message(request, level, message_template, *args, **kwargs)


class LoginForm(forms.LoginForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["login"] = emails.FormField()

    def clean_login(self) -> str:
        """One spelling for each person, since failed attempts are counted by it."""
        person = Account.objects.with_email(self.cleaned_data["login"])
        return (person and person.email) or emails.canonical(self.cleaned_data["login"])


_login = allauth_views.LoginView.as_view(form_class=LoginForm)


def login(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD") and not settings.INBOX_PASSWORD_SIGN_IN:
        return render(request, "account/login.html", status=403)
    response = cast(HttpResponse, _login(request))
    # Django's cache hides a failed write, which allauth takes for too many attempts. The probe expires at once.
    if response.status_code == 429 and not cache.add("write-probe", True, timeout=0):
        raise OperationalError("A sign-in attempt could not be counted.")
    return response


def with_passwords(view_path: str) -> Callable[..., HttpResponse]:
    """A page that exists only while password sign-in is on. It loads at first use, which keeps start-up small."""

    def view(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not settings.INBOX_PASSWORD_SIGN_IN:
            raise Http404
        return cast(HttpResponse, import_string(view_path)(request, **arguments))

    return view


@never_cache
def still_signed_in(request: HttpRequest, pk: int) -> HttpResponse:
    """Asked by a page that was made for this person, before it sends a form. A new sign-in has a new CSRF token."""
    if request.user.pk == pk:
        return JsonResponse({"token": get_token(request)})
    return render(request, "account/ended.html", status=401)
