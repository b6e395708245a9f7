import time
from types import SimpleNamespace

import jwt
import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import rsa
from django.test import Client
from oidc_provider_mock import run_server_in_thread

from identity.models import AuditEntry
from identity.sso import oidc, views
from identity.sso.authentication import Claims, Refused, admit
from identity.sso.models import GOOGLE, Provider
from tests.live import free_port
from tests.sso.idp import who

SECRET = "a secret for the test"


@pytest.fixture
def issuer(admin, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread() as server:
        url = f"http://localhost:{server.server_port}"
        form = {"key": "corp", "label": "Corp", "protocol": "oidc", "issuer": url, "client_id": "inbox"}
        form |= {"enabled": "on", "creates_people": "on", "allowed_domains": "example.com"}
        assert admin.post("/admin/sso/provider/add/", form | {"client_secret": SECRET}).status_code == 302
        assert admin.post(f"/admin/sso/provider/{Provider.objects.get().pk}/change/", form).status_code == 302
        yield url


def way_back(browser, issuer, change=lambda url: url, start="", **claims):
    requests.put(f"{issuer}/users/u1", json={"email": "buyer@example.com"} | claims, timeout=5).raise_for_status()
    there = change(browser.get(f"/accounts/sso/corp/{start}")["Location"])
    back = requests.post(there, {"sub": "u1"}, allow_redirects=False, timeout=5).headers["Location"]
    return back[back.index("/accounts/") :]


def test_a_code_signs_in_the_browser_that_asked_once(client, issuer):
    back = way_back(client, issuer)
    assert Client().get(back).status_code == 403
    assert client.get(back).status_code == 302
    assert who(client) == "buyer@example.com"
    assert client.get(back).status_code == 403


def test_another_nonce_an_unverified_email_and_a_taken_email_are_refused(client, issuer, caplog):
    assert client.get(way_back(client, issuer, lambda url: url.replace("nonce=", "nonce=x"))).status_code == 403
    assert "another request" in caplog.text
    assert b"no verified email" in client.get(way_back(client, issuer, email_verified=False)).content
    assert b"Ask an admin to confirm" in client.get(way_back(client, issuer, email="admin@example.com")).content
    assert who(client) is None


def test_two_tabs_can_sign_in_but_not_after_ten_minutes(client, issuer, monkeypatch):
    first, second, late = (way_back(client, issuer) for _ in range(3))
    assert [client.get(back).status_code for back in (second, first)] == [302, 302]
    monkeypatch.setattr(views, "time", SimpleNamespace(time=lambda: time.time() + 601))
    assert "took too long" in client.get(late).text


def test_a_token_must_be_signed_by_the_provider_for_us_and_be_fresh(client, issuer, monkeypatch):
    theirs, other = (rsa.generate_private_key(65537, 2048) for _ in range(2))
    published = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(theirs.public_key(), as_dict=True) | {"kid": "k"}]}
    get_json = oidc._get_json
    monkeypatch.setattr(oidc, "_get_json", lambda url: published if "jwks" in url else get_json(url))

    def status(key=theirs, algorithm="RS256", kid="k", **changes):
        back = way_back(client, issuer)
        claims = {"iss": issuer, "aud": "inbox", "sub": "u1", "email": "buyer@example.com", "exp": time.time() + 60}
        claims["nonce"] = back.partition("state=")[2].partition("&")[0]
        token = jwt.encode(claims | changes, key, algorithm, {"kid": kid})
        monkeypatch.setattr(oidc.OAuth2Client, "get_access_token", lambda *args, **kwargs: {"id_token": token})
        return client.get(back).status_code

    assert {status(other), status(None, "none"), status("s" * 32, "HS256"), status(kid="unknown")} == {403}
    assert {status(aud="another"), status(iss="https://example.com"), status(exp=time.time() - 65)} == {403}
    assert status(iat=time.time() + 65) == 403
    assert status() == status(algorithm="PS256") == status(iat=time.time() + 30, nbf=time.time() + 30) == 302


def test_the_secret_is_kept_but_neither_shown_nor_audited(admin, issuer):
    provider = Provider.objects.get()
    assert provider.client_secret == SECRET
    assert SECRET not in admin.get(f"/admin/sso/provider/{provider.pk}/change/").text
    assert SECRET not in AuditEntry.objects.get(target=provider.ref).details


def test_userinfo_gives_an_email_that_the_token_lacks(client, issuer, monkeypatch):
    decode = oidc._decode
    token = {}
    monkeypatch.setattr(oidc, "_decode", lambda *args: decode(*args) | {"email": None} | token)
    assert "no verified email" in client.get(way_back(client, issuer, email_verified=False)).text
    token["xms_edov"] = False
    assert "no verified email" in client.get(way_back(client, issuer)).text
    token |= {"xms_edov": True, "sub": "another"}
    assert client.get(way_back(client, issuer)).status_code == 403
    del token["sub"]
    client.get(way_back(client, issuer))
    assert who(client) == "buyer@example.com"


def test_people_are_created_only_in_the_allowed_domains(client, admin, issuer):
    for email in ("stranger@gmail.example", "stranger@notexample.com"):
        assert "You have no account here" in client.get(way_back(client, issuer, email=email)).text
    form = {"label": "Corp", "issuer": issuer, "client_id": "inbox", "creates_people": "on"}
    change = f"/admin/sso/provider/{Provider.objects.get().pk}/change/"
    assert "List the domains" in admin.post(change, form).text
    assert "not a domain" in admin.post(change, form | {"allowed_domains": "https://example.com"}).text
    assert "Anybody can have" in admin.post(change, form | {"allowed_domains": "*", "issuer": GOOGLE}).text


def test_a_private_google_account_with_a_company_address_gets_no_account(db):
    fields = {"key": "google", "protocol": "oidc", "issuer": GOOGLE, "creates_people": True}
    google = Provider.objects.create(**fields, allowed_domains="@Example.com, example.org")
    with pytest.raises(Refused, match="no account"):
        admit(google, Claims("", "1", "buyer@example.com", ""))
    assert admit(google, Claims("", "1", "buyer@example.com", "", hosted_domain="example.com"))


def test_the_test_button_names_the_cause_and_changes_nothing(admin, client_for, cast, issuer, monkeypatch):
    provider = Provider.objects.get()
    Provider.objects.update(enabled=False)
    assert "/test/" in admin.get(f"/admin/sso/provider/{provider.pk}/change/").text
    page = admin.get(way_back(admin, issuer, start="test/"))
    assert "would get a new account, as buyer@example.com" in page.text
    assert (who(admin), provider.identities.count()) == (cast.admin.email, 0)
    assert client_for(cast.clerk).get("/accounts/sso/corp/test/").status_code == 403
    assert Client().get("/accounts/sso/corp/").status_code == 404
    assert "gave no token" in admin.get(way_back(admin, issuer, start="test/").replace("code=", "code=x")).text
    for typo, cause in [
        (f"{issuer}/", "calls itself"),
        (f"{issuer}/v2", "404"),
        (f"http://localhost:{free_port()}", "cannot be reached"),
    ]:
        Provider.objects.update(issuer=typo)
        assert cause in admin.get("/accounts/sso/corp/test/").text
