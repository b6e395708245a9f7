import base64
import re
import time

import pytest
from django.test import Client
from onelogin.saml2.constants import OneLogin_Saml2_Constants as Constants

from identity.models import Account
from tests.sso import idp
from tests.sso.idp import add_provider, begin, deliver, key_pair, response, sign_in, who


def replacing(pattern, text):
    return lambda xml: re.sub(pattern, text, xml, flags=re.S)


def unsigned_copy(xml):
    return re.sub(r"<ds:Signature.*</ds:Signature>", "", xml, flags=re.S).replace(' ID="_', ' ID="_x')


BAD = {
    "unsigned": ({"signer": None}, "No Signature"),
    "other key": ({"signer": "stranger"}, "Signature validation failed"),
    "altered": ({"after": replacing("buyer@", "admin@")}, "Signature validation failed"),
    "algorithm none": ({"after": replacing(Constants.RSA_SHA256, "none")}, "Signature validation failed"),
    "sha-1": ({"algorithm": Constants.RSA_SHA1}, "Deprecated"),
    "second assertion": ({"after": lambda xml: unsigned_copy(xml) + xml}, "1 assertion"),
    "expired two minutes ago": ({"starts": -600, "ends": -120}, "expired"),
    "two minutes early": ({"starts": 120}, "not yet valid"),
    "never expires": ({"before": replacing(r' NotOnOrAfter="[^"]*"', "")}, "never expires"),
    "no audience": ({"before": replacing("<saml:AudienceR.*AudienceRestriction>", "")}, "audience"),
    "wrong audience": ({"before": replacing("/metadata/", "/other/")}, "audience"),
    "wrong recipient": ({"before": replacing("/acs/", "/other/")}, "SubjectConfirmation"),
    "wrong issuer": ({"before": replacing("corp.example", "other.example")}, "Invalid issuer"),
    "request named only outside the signature": ({"before": replacing('InResponseTo="[^"]*"', "")}, "no request"),
    "transient": ({"form": Constants.NAMEID_TRANSIENT}, "not persistent"),
    "email format": ({"form": Constants.NAMEID_EMAIL_ADDRESS}, "not persistent"),
    "email as key": ({"key": "Buyer@example.com"}, "cannot be the link key"),
    "malformed": ({"after": lambda xml: xml[:-9]}, "cannot be read"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_assertion_signs_nobody_in(client, provider, caplog, name):
    assertion, cause = BAD[name]
    assert sign_in(client, provider, **assertion).status_code == 403
    assert cause in caplog.text
    assert who(client) is None
    assert not Account.objects.exists()


@pytest.mark.parametrize("encoded", ["", "%%%", "é", base64.b64encode(b"<!DOCTYPE a><a/>").decode(), "PGEvPg=="])
def test_rubbish_is_refused(client, provider, encoded):
    assert deliver(client, provider, encoded).status_code == 403


def test_the_first_sign_in_makes_the_person_and_later_ones_need_no_attributes(client, provider):
    assert sign_in(client, provider).status_code == 302
    assert sign_in(again := Client(), provider, email=None).status_code == 302
    assert who(client) == who(again) == Account.objects.get().email == "buyer@example.com"


def test_nobody_is_created_unless_the_admin_chose_that(client, db):
    assert b"no account here" in sign_in(client, add_provider(creates_people=False)).content


def test_a_response_works_once_and_only_in_the_browser_that_asked(client, provider):
    assert deliver(client, provider, response(provider, None)).status_code == 403
    answer = response(provider, begin(client, provider))
    assert deliver(Client(), provider, answer).status_code == 403
    assert deliver(client, provider, answer).status_code == 302
    assert deliver(client, provider, answer).status_code == 403


@pytest.mark.parametrize(("wanted", "reached"), [("/inbox/?q=x", "/inbox/?q=x"), ("//other.example.com/", "/inbox/")])
def test_sign_in_returns_only_to_this_site(client, provider, wanted, reached):
    assert deliver(client, provider, response(provider, begin(client, provider, next=wanted)))["Location"] == reached


def test_either_of_two_certificates_may_sign(client, db):
    provider = add_provider(certificates=key_pair("stranger")[1] + key_pair("idp")[1])
    assert sign_in(client, provider).status_code == sign_in(client, provider, signer="stranger").status_code == 302


def test_the_provider_can_shorten_a_sign_in(client, provider, monkeypatch):
    sign_in(client, provider, session_ends=600)
    assert who(client)
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert who(client) is None


def test_a_configured_attribute_is_the_only_key_of_its_class(client, db, settings):
    settings.INBOX_SUBJECT_LINK_KEY = "configured-immutable"
    settings.INBOX_BASE_URL = "https://approvals.example.com"
    provider = add_provider(key_attribute="oid")
    assert sign_in(client, provider).status_code == 403
    assert sign_in(client, provider, form=Constants.NAMEID_TRANSIENT, attributes={"oid": "77"}).status_code == 302
    assert provider.identities.get().key == "77"


def test_an_admins_test_shows_the_cause_though_the_post_has_no_cookie(admin, provider):
    def attempt(**assertion):
        request_id = idp.begin(admin, provider, start="test/")
        return idp.deliver(admin, provider, idp.response(provider, request_id, **assertion)).text

    assert "Signature validation failed" in attempt(signer="other")
    assert "Signature" not in idp.sign_in(type(admin)(), provider, signer="other").text
    assert "would get a new account" in attempt()
    assert not provider.identities.exists()


def test_a_mistyped_issuer_can_be_corrected_after_people_are_linked(admin, client, provider):
    idp.sign_in(client, provider)
    form = {
        "label": "Corp",
        "enabled": "on",
        "sign_in_url": provider.sign_in_url,
        "certificates": provider.certificates,
    }
    form["issuer"], change = "https://right.example.com/idp", f"/admin/sso/provider/{provider.pk}/change/"
    assert "linked to the old issuer" in admin.post(change, form).text
    assert admin.post(change, form | {"same_directory": "on"}).status_code == 302
    provider.refresh_from_db()
    idp.sign_in(browser := type(client)(), provider)
    assert (provider.issuer, idp.who(browser)) == (form["issuer"], "buyer@example.com")
