"""The way to an identity provider and back, and the page behind a recovery link."""

import logging
import secrets
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.adapter import get_adapter
from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from identity import audit, authority
from identity.sso import recovery
from identity.sso.authentication import Claims, Refused, Unverified, admit
from identity.sso.models import Provider

log = logging.getLogger(__name__)
View = Callable[..., HttpResponse]

PENDING = "sso_pending"  # in the session: the sign-ins that this browser has begun, one for each tab
MAX_PENDING = 10
PENDING_SECONDS = 600


def _with_provider(*protocols: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @never_cache
        @wraps(view)
        def wrapper(request: HttpRequest, key: str) -> HttpResponse:
            provider = get_object_or_404(Provider, key=key, enabled=True, protocol__in=protocols)
            try:
                return view(request, provider)
            except Unverified as error:
                log.warning("Sign-in through %s failed: %.500r", provider.ref, str(error))
                reason = _("Your identity provider's answer was missing or not valid. The server's log has the cause.")
            except Refused as error:
                reason = str(error)
            return render(request, "socialaccount/refused.html", {"reason": reason}, status=403)

        return wrapper

    return decorate


# A link and not a form: browsers hold every redirect after a form against form-action, the provider's own too.
@require_GET
@_with_provider("saml", "oidc")
def begin(request: HttpRequest, provider: Provider) -> HttpResponse:
    state: dict[str, Any] = {"next": request.GET.get("next", ""), "expires": time.time() + PENDING_SECONDS}
    if provider.protocol == Provider.Protocol.SAML:
        from identity.sso import saml

        request_id, url = saml.begin(provider)
    else:
        from identity.sso import oidc

        request_id, url, state["verifier"] = oidc.begin(request, provider)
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

    claims = saml.verify(provider, request.POST.get("SAMLResponse", ""))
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
    return _sign_in(request, provider, claims, _take_state(request, provider, claims.request_id))


@require_GET
@_with_provider("oidc")
def callback(request: HttpRequest, provider: Provider) -> HttpResponse:
    from identity.sso import oidc

    request_id = request.GET.get("state", "")
    state = _take_state(request, provider, request_id)
    claims = oidc.verify(request, provider, request_id=request_id, verifier=state["verifier"])
    return _sign_in(request, provider, claims, state)


def _take_state(request: HttpRequest, provider: Provider, request_id: str) -> Any:
    state = request.session.get(PENDING, {}).pop(f"{provider.key}:{request_id}", None)
    if state:
        request.session.modified = True
    if not state or state["expires"] < time.time():
        raise Refused(_("This sign-in took too long, was used already, or began in another browser. Try again."))
    return state


def _sign_in(request: HttpRequest, provider: Provider, claims: Claims, state: dict[str, str]) -> HttpResponse:
    try:
        person = admit(provider, claims)
    except Refused as error:
        with authority.change():
            audit.record(None, "identity.refused", provider.ref, key=claims.key[:256], reason=str(error))
        raise
    adapter = get_adapter(request)
    adapter.start_session(request, person, via=provider.ref, ends_at=claims.ends_at)
    return HttpResponseRedirect(state["next"] if adapter.is_safe_url(state["next"]) else settings.LOGIN_REDIRECT_URL)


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
