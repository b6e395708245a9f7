"""Where allauth's sign-in meets our rules, and the page behind a set-password link."""

import time
from collections.abc import Callable
from typing import Any, cast

from allauth.account import forms
from allauth.account import views as allauth_views
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.forms import SetPasswordForm
from allauth.core.exceptions import ImmediateHttpResponse
from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import OperationalError, transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from identity import actions, audit, callers, emails, sessions
from identity.models import Account, PasswordLink
from identity.sso import links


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


def with_passwords(view_path: str) -> Callable[[HttpRequest], HttpResponse]:
    """A page that exists only while password sign-in is on. It loads at first use, which keeps start-up small."""

    def view(request: HttpRequest) -> HttpResponse:
        if not settings.INBOX_PASSWORD_SIGN_IN:
            raise Http404
        return cast(HttpResponse, import_string(view_path)(request))

    return view


@never_cache
@sensitive_post_parameters()
def set_password(request: HttpRequest) -> HttpResponse:
    response = _set_password(request)
    # Keeps the token out of Referer. With no-referrer, browsers send "Origin: null" and fail the CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


def _set_password(request: HttpRequest) -> HttpResponse:
    digest = callers.digest(request.GET.get("token", ""))
    link = PasswordLink.objects.select_related("person").filter(digest=digest, expires_at__gt=timezone.now()).first()
    if link is None:
        return render(request, "account/link_expired.html", status=410)
    form = SetPasswordForm(data=request.POST if request.method == "POST" else None, user=link.person)
    if not form.is_valid():
        return render(request, "account/set_password.html", {"form": form, "person": link.person})
    try:
        actions.use_password_link(link=link, password=form.cleaned_data["password1"])
    except ValidationError:
        return render(request, "account/link_expired.html", status=410)
    messages.success(request, _("Your password is set. Sign in with it."))
    return redirect("account_login")
