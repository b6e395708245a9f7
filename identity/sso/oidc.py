"""OpenID Connect's code flow, with PKCE and a nonce, through allauth's client. Import it late, like `saml`."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jwt
import requests
from allauth.socialaccount.providers.oauth2.client import OAuth2Client, OAuth2Error
from allauth.socialaccount.providers.oauth2.utils import generate_code_challenge
from django.http import HttpRequest

from identity.sso.authentication import CLOCK_SLACK_SECONDS, Claims, Unverified
from identity.sso.models import GOOGLE, Provider

_ALGORITHMS = list(jwt.algorithms.requires_cryptography)  # those with a public key: never HS256 or none
_CAUSES: dict[type[Exception], str] = {
    requests.exceptions.SSLError: "its TLS certificate is not trusted here",
    requests.Timeout: "it did not answer in time",
    requests.ConnectionError: "it cannot be reached from this server",
    requests.JSONDecodeError: "its answer is not JSON",
    jwt.ExpiredSignatureError: "it has expired. Check the clocks",
    jwt.ImmatureSignatureError: "it is not yet valid. Check the clocks",
    jwt.InvalidAudienceError: "it is meant for another client ID",
}


@contextmanager
def _step(failure: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Unverified(f"{failure}: {error} is missing.") from error
    except (requests.RequestException, OAuth2Error, jwt.PyJWTError, AttributeError, TypeError, ValueError) as error:
        cause = next((words for kind, words in _CAUSES.items() if isinstance(error, kind)), str(error))
        raise Unverified(f"{failure}: {cause.strip().rstrip('.')}.") from error


def _get_json(url: str, **headers: str) -> Any:
    response = requests.get(url, headers=headers, timeout=5)
    response.raise_for_status()
    return response.json()


def _discover(provider: Provider) -> Any:
    url = f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration"
    with _step(f"The provider's configuration at {url} cannot be read"):
        found = _get_json(url)
        if found["issuer"] != provider.issuer:
            raise Unverified(f"The provider calls itself {found['issuer']}, not {provider.issuer}. Correct the issuer.")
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


def begin(request: HttpRequest, provider: Provider, *, afresh: bool = False) -> tuple[str, str, str]:
    """The request's id, which is both state and nonce; where to send the browser; and the PKCE verifier."""
    request_id, pkce, found = secrets.token_urlsafe(24), generate_code_challenge(), _discover(provider)
    verifier = pkce.pop("code_verifier")
    again = {"prompt": "login", "max_age": "0"} if afresh else {}  # max_age obliges the provider to send auth_time
    with _step("The provider's configuration cannot be used"):
        url = _client(request, provider, found).get_redirect_url(
            found["authorization_endpoint"],
            ["openid", "email", "profile"],
            {"state": request_id, "nonce": request_id, **pkce, **again},
        )
    return request_id, url, verifier


def verify(
    request: HttpRequest, provider: Provider, *, request_id: str, verifier: str, testing: bool = False
) -> Claims:
    if "code" not in request.GET:
        said = ": ".join(filter(None, map(request.GET.get, ("error", "error_description"))))
        raise Unverified(f"The provider answered {said or 'without a code'}.")
    found = _discover(provider)
    with _step("The provider gave no token. Check the client ID and secret"):
        tokens = _client(request, provider, found).get_access_token(request.GET["code"], pkce_code_verifier=verifier)
    with _step("The ID token cannot be used"):
        claims = _decode(provider, found, tokens["id_token"])
        if claims["nonce"] != request_id:
            raise Unverified("The token answers another request.")
        key = str(claims[provider.key_attribute or "sub"])
        signed_in_at = float(claims["auth_time"]) if "auth_time" in claims else None
    email_claim, sources = provider.email_attribute or "email", [claims]
    # Only a first visit needs the email, so an outage of UserInfo keeps out nobody else.
    wants_email = not claims.get(email_claim) and (testing or not provider.identities.filter(key=key).exists())
    if wants_email and "userinfo_endpoint" in found:
        with _step("The token has no email, and UserInfo cannot be read"):
            sources.append(_get_json(found["userinfo_endpoint"], Authorization=f"Bearer {tokens['access_token']}"))
            if sources[-1]["sub"] != claims["sub"]:
                raise Unverified("UserInfo speaks of someone else than the token.")

    def first(name: str) -> str:
        return str(next(filter(None, (source.get(name) for source in sources)), ""))

    # xms_edov is Entra's word for whether the tenant owns the email's domain.
    doubts = (str(source.get(name)).lower() for source in sources for name in ("email_verified", "xms_edov"))
    return Claims(
        request_id=request_id,
        key=key,
        email="" if {"false", "0"} & set(doubts) else first(email_claim),
        name=first(provider.name_attribute or "name"),
        signed_in_at=signed_in_at,
        hosted_domain=str(claims.get("hd", "")),
    )


def _decode(provider: Provider, found: Any, token: str) -> dict[str, Any]:
    keys, header = jwt.PyJWKSet(_get_json(found["jwks_uri"])["keys"]), jwt.get_unverified_header(token)
    key = keys.keys[0] if "kid" not in header and len(keys.keys) == 1 else keys[header["kid"]]
    return jwt.decode(
        token,
        key.key,
        _ALGORITHMS,
        issuer=[GOOGLE, "accounts.google.com"] if provider.issuer == GOOGLE else provider.issuer,
        audience=provider.client_id,
        leeway=CLOCK_SLACK_SECONDS,
        options={"require": ["exp", "sub"]},
    )
