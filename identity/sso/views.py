"""The way to an identity provider and back, and the page behind a recovery link."""

import secrets
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from allauth.account.adapter import get_adapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from identity import audit, authority, confirmation, failed_sign_ins
from identity.models import Account
from identity.sso import recovery
from identity.sso.authentication import CLOCK_SLACK_SECONDS, Claims, Refused, Unverified, admit
from identity.sso.models import Provider

View = Callable[..., HttpResponse]

PENDING = "sso_pending"  # in the session: the sign-ins that this browser has begun, one for each tab
MAX_PENDING = 10
PENDING_SECONDS = 600


def _tester(key: str) -> int | None:
    """The admin who is testing this provider. Not in their session, since SAML's POST comes without our cookie."""
    return cast(int | None, cache.get(f"sso-test:{key}"))


def _with_provider(*protocols: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @never_cache
        @wraps(view)
        def wrapper(request: HttpRequest, key: str) -> HttpResponse:
            provider = get_object_or_404(Provider, key=key, protocol__in=protocols)
            if not provider.enabled and not _tester(key) and not request.user.is_staff:
                raise Http404
            try:
                return view(request, provider)
            except Unverified as error:
                failed_sign_ins.log(request, f"through {provider.ref}: {str(error)!r:.500}")
                if request.user.is_staff and _tester(key) == request.user.pk:
                    return render(request, "socialaccount/tested.html", {"provider": provider, "cause": error})
                reason = _(
                    "Your identity provider's answer was missing or not valid. An admin can test it for the cause."
                )
            except Refused as error:
                reason = str(error)
            return render(request, "socialaccount/refused.html", {"reason": reason}, status=403)

        return wrapper

    return decorate


# Links and not forms: browsers hold every redirect after a form against form-action, the provider's own too.
@require_GET
@_with_provider("saml", "oidc")
def begin(request: HttpRequest, provider: Provider) -> HttpResponse:
    return _leave_for(request, provider, "sign in")


@require_GET
@login_required
@_with_provider("saml", "oidc")
def confirm(request: HttpRequest, provider: Provider) -> HttpResponse:
    return _leave_for(request, provider, "confirm")


@require_GET
@login_required
@_with_provider("saml", "oidc")
def test(request: HttpRequest, provider: Provider) -> HttpResponse:
    """The whole way there and back, which signs in and creates nobody. The provider need not be enabled."""
    if not request.user.is_staff:
        raise PermissionDenied
    cache.set(f"sso-test:{provider.key}", request.user.pk, PENDING_SECONDS)
    return _leave_for(request, provider, "test")


def _leave_for(request: HttpRequest, provider: Provider, purpose: str) -> HttpResponse:
    if not provider.enabled and purpose != "test":
        raise Http404
    state: dict[str, Any] = {"next": request.GET.get("next", ""), "expires": time.time() + PENDING_SECONDS}
    state["purpose"], afresh = purpose, purpose == "confirm"
    if provider.protocol == Provider.Protocol.SAML:
        from identity.sso import saml

        request_id, url = saml.begin(provider, afresh=afresh)
    else:
        from identity.sso import oidc

        request_id, url, state["verifier"] = oidc.begin(request, provider, afresh=afresh)
    pending = [*request.session.get(PENDING, {}).items(), (f"{provider.key}:{request_id}", state)]
    request.session[PENDING] = dict(pending[-MAX_PENDING:])
    return HttpResponseRedirect(url)


@require_GET
@_with_provider("saml")
def metadata(request: HttpRequest, provider: Provider) -> HttpResponse:
    from identity.sso import saml

    return HttpResponse(saml.metadata(provider), content_type="text/xml")


@csrf_exempt
@require_POST
@_with_provider("saml")
def acs(request: HttpRequest, provider: Provider) -> HttpResponse:
    from identity.sso import saml

    claims: Claims | Unverified
    try:
        claims = saml.verify(provider, request.POST.get("SAMLResponse", ""))
    except Unverified as error:
        if not _tester(provider.key):
            raise
        claims = Unverified(str(error)[:2000])
    # A POST from another site comes without our cookie. The GET that follows has it.
    ticket = secrets.token_hex(32)
    cache.set(f"saml:{provider.key}:{ticket}", claims, 60)
    return HttpResponseRedirect(f"{reverse('sso_finish', args=[provider.key])}?ticket={ticket}", status=303)


@require_GET
@_with_provider("saml")
def finish(request: HttpRequest, provider: Provider) -> HttpResponse:
    name = f"saml:{provider.key}:{request.GET.get('ticket', '')}"
    claims = cache.get(name) if name.isprintable() else None
    if not claims or not cache.delete(name):
        raise Unverified("The ticket was used or has expired.")
    if isinstance(claims, Unverified):
        raise claims
    return _arrive(request, provider, claims, _take_state(request, provider, claims.request_id))


@require_GET
@_with_provider("oidc")
def callback(request: HttpRequest, provider: Provider) -> HttpResponse:
    from identity.sso import oidc

    request_id = request.GET.get("state", "")
    state = _take_state(request, provider, request_id)
    testing = state.get("purpose") == "test"
    claims = oidc.verify(request, provider, request_id=request_id, verifier=state["verifier"], testing=testing)
    return _arrive(request, provider, claims, state)


def _take_state(request: HttpRequest, provider: Provider, request_id: str) -> Any:
    state = request.session.get(PENDING, {}).pop(f"{provider.key}:{request_id}", None)
    if state:
        request.session.modified = True
    if not state or state["expires"] < time.time():
        raise Refused(_("This sign-in took too long, was used already, or began in another browser. Try again."))
    return state


def _arrive(request: HttpRequest, provider: Provider, claims: Claims, state: dict[str, Any]) -> HttpResponse:
    if state.get("purpose") == "test":
        return _show_test(request, provider, claims)
    if not provider.enabled:
        raise Http404
    if state.get("purpose") == "confirm":
        _confirm(request, provider, claims, asked_at=state["expires"] - PENDING_SECONDS)
    else:
        _sign_in(request, provider, claims)
    is_safe = get_adapter(request).is_safe_url(state["next"])
    return HttpResponseRedirect(state["next"] if is_safe else settings.LOGIN_REDIRECT_URL)


def _show_test(request: HttpRequest, provider: Provider, claims: Claims) -> HttpResponse:
    if not request.user.is_staff:
        raise PermissionDenied
    context: dict[str, Any] = {"provider": provider, "claims": claims}
    with authority.change():
        known = Account.objects.with_email(claims.email) or provider.identities.filter(key=claims.key).exists()
        try:
            context |= {"person": admit(provider, claims), "is_new": not known}
        except Refused as error:
            context["refusal"] = error
        transaction.set_rollback(True)
    return render(request, "socialaccount/tested.html", context)


def _confirm(request: HttpRequest, provider: Provider, claims: Claims, *, asked_at: float) -> None:
    """A failure goes back to the request too, where the person's text is waiting."""
    own = provider.identities.filter(key=claims.key, account=request.user.pk, denied_at=None)
    if not (request.user.is_authenticated and own.exists()):
        messages.error(request, _("You signed in to %s as someone else, which confirms nothing.") % provider)
    elif not claims.signed_in_at or claims.signed_in_at < asked_at - CLOCK_SLACK_SECONDS:
        messages.error(request, _("%s did not ask you to sign in again, which confirms nothing.") % provider)
    else:
        confirmation.note(request.session, "sso", claims.signed_in_at)


def _sign_in(request: HttpRequest, provider: Provider, claims: Claims) -> None:
    try:
        person = admit(provider, claims)
    except Refused as error:
        with authority.change():
            audit.record(None, "identity.refused", provider.ref, key=claims.key[:256], reason=str(error))
        raise
    get_adapter(request).start_session(request, person, via=provider.ref, ends_at=claims.ends_at)
    if claims.signed_in_at:
        confirmation.note(request.session, "sso", claims.signed_in_at)


@never_cache
def recover(request: HttpRequest) -> HttpResponse:
    """GET only asks, so that a link preview does not use the link up."""
    token = request.GET.get("token", "")
    person = recovery.use(token) if request.method == "POST" else recovery.holder(token)
    response: HttpResponse
    if person is None:
        response = render(request, "account/link_expired.html", status=410)
    elif request.method == "POST":
        get_adapter(request).start_session(request, person, via="recovery link")
        response = redirect("admin:index")
    else:
        response = render(request, "account/recover.html", {"person": person})
    response["Referrer-Policy"] = "strict-origin"  # keeps the token out of Referer
    return response
