"""OpenID Connect's code flow, with PKCE and a nonce, through allauth's client. Import it late, like `saml`."""

import secrets
from typing import Any

import jwt
import requests
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge
from django.http import HttpRequest

from identity.sso.authentication import Claims, Unverified
from identity.sso.models import Provider

_FAILURES = (requests.RequestException, OAuth2Error, jwt.PyJWTError, KeyError, TypeError, ValueError)
_ALGORITHMS = list(jwt.algorithms.requires_cryptography)  # those with a public key: never HS256 or none


def _get_json(url: str) -> Any:
    response = requests.get(url, timeout=5)
    response.raise_for_status()
    return response.json()


def _discover(provider: Provider) -> Any:
    found = _get_json(f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration")
    if found["issuer"] != provider.issuer:
        raise Unverified(f"The provider calls itself {found['issuer']}, not {provider.issuer}.")
    return found


def _client(request: HttpRequest, provider: Provider, found: Any) -> OAuth2Client:
    return OAuth2Client(
        request,
        provider.client_id,
        provider.client_secret,
        "POST",
        found["token_endpoint"],
        provider.our_url("callback"),
        basic_auth="client_secret_post" not in found.get("token_endpoint_auth_methods_supported", []),
    )


def begin(request: HttpRequest, provider: Provider) -> tuple[str, str, str]:
    """The request's id, which is both state and nonce; where to send the browser; and the PKCE verifier."""
    request_id, pkce = secrets.token_urlsafe(24), generate_code_challenge()
    verifier = pkce.pop("code_verifier")
    try:
        found = _discover(provider)
        url = _client(request, provider, found).get_redirect_url(
            found["authorization_endpoint"],
            ["openid", "email", "profile"],
            {"state": request_id, "nonce": request_id, **pkce},
        )
    except _FAILURES as error:
        raise Unverified(f"Its configuration cannot be read: {error!r}") from error
    return request_id, url, verifier


def verify(request: HttpRequest, provider: Provider, *, request_id: str, verifier: str) -> Claims:
    if "code" not in request.GET:
        raise Unverified(f"The provider answered {request.GET.get('error', 'without a code')}.")
    try:
        found = _discover(provider)
        tokens = _client(request, provider, found).get_access_token(request.GET["code"], pkce_code_verifier=verifier)
        token = tokens["id_token"]
        key = jwt.PyJWKSet(_get_json(found["jwks_uri"])["keys"])[jwt.get_unverified_header(token)["kid"]].key
        claims = jwt.decode(token, key, _ALGORITHMS, issuer=provider.issuer, audience=provider.client_id)
        if claims["nonce"] != request_id:
            raise Unverified("The token answers another request.")
        email = claims.get(provider.email_attribute or "email") or ""
        return Claims(
            request_id=request_id,
            key=str(claims[provider.key_attribute or "sub"]),
            email="" if claims.get("email_verified") in (False, "false") else str(email),
            name=str(claims.get(provider.name_attribute or "name") or ""),
        )
    except _FAILURES as error:
        raise Unverified(repr(error)) from error
