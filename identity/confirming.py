"""The page on which someone who is signed in shows that it is still them, and the form that waits meanwhile."""

import secrets
from typing import Any, cast

from allauth.account.utils import get_next_redirect_url
from allauth.account.views import ReauthenticateView
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from identity import sign_in
from identity.models import Account
from identity.sso.models import Provider

HELD = "held"  # in the session and in a query
MAX_HELD = 5  # one for each tab


def hold(request: HttpRequest) -> HttpResponse:
    """Keeps what was posted, and leads through the confirmation back to this address, where `held` gives it."""
    ticket = secrets.token_hex(8)
    posted = {name: values for name, values in request.POST.lists() if name != "csrfmiddlewaretoken"}
    waiting = [*request.session.get(HELD, []), [ticket, request.path, posted]]
    request.session[HELD] = waiting[-MAX_HELD:]
    query = request.GET.copy()
    query[HELD] = ticket
    return redirect(reverse("account_reauthenticate", query={"next": f"{request.path}?{query.urlencode()}"}))


def held(request: HttpRequest) -> QueryDict | None:
    for ticket, path, posted in request.session.get(HELD, []):
        if (ticket, path) == (request.GET.get(HELD), request.path):
            form = QueryDict(mutable=True)
            for name, values in posted.items():
                form.setlist(name, values)
            return form
    return None


def release(request: HttpRequest) -> None:
    """Forgets what was held for this address, once it has been sent for good."""
    if waiting := request.session.get(HELD):
        request.session[HELD] = [entry for entry in waiting if entry[1] != request.path]


def _ways(request: HttpRequest, person: Account) -> dict[str, Any]:
    """allauth's view for each way in which they can confirm, by the name of the field that it takes."""
    from allauth.mfa.base.views import ReauthenticateView as CodeView
    from allauth.mfa.models import Authenticator
    from allauth.mfa.webauthn.views import ReauthenticateWebAuthnView

    if not (settings.INBOX_PASSWORD_SIGN_IN and person.has_usable_password()):
        return {}
    has = set(Authenticator.objects.filter(user=person).values_list("type", flat=True))
    others = {"webauthn": ("credential", ReauthenticateWebAuthnView), "totp": ("code", CodeView)}
    views = {"password": ReauthenticateView} | dict(way for kind, way in others.items() if kind in has)
    return {name: view(request=request) for name, view in views.items()}


@never_cache
@sensitive_post_parameters()
@login_required
def confirm(request: HttpRequest) -> HttpResponse:
    person, back = cast(Account, request.user), get_next_redirect_url(request) or settings.LOGIN_REDIRECT_URL
    ways = _ways(request, person)
    used = next((name for name in ways if request.POST.get(name)), "password" if request.POST else None)
    forms = {
        name: way.form_class(user=person, data=request.POST if name == used else None) for name, way in ways.items()
    }
    if used in forms and forms[used].is_valid():
        response = ways[used].form_valid(forms[used])  # allauth records it, and resumes what it had put off
        sign_in.note_confirmation(request)
        return cast(HttpResponse, response)
    # allauth sends people here too, before they change a second step, and takes no provider's word for that.
    for_allauth = back.startswith(reverse("mfa_index"))
    providers = Provider.objects.filter(enabled=True, identities__account=person, identities__denied_at=None)
    context = {
        "forms": forms,
        "providers": [] if for_allauth else providers.distinct(),
        "next": back,
        "back": reverse("mfa_index") if for_allauth else back,
        "for_allauth": for_allauth,
    }
    if "credential" in forms:
        context["js_data"] = ways["credential"].get_context_data()["js_data"]
    return render(request, "account/reauthenticate.html", context)
