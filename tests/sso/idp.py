"""An identity provider that signs whatever a test asks for, good or bad."""

import base64
import secrets
import time
from datetime import UTC, datetime
from functools import cache
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.test import Client
from lxml import etree
from onelogin.saml2.constants import OneLogin_Saml2_Constants as Constants
from onelogin.saml2.utils import OneLogin_Saml2_Utils as Utils

from identity.sso import providers
from identity.sso.models import Provider

SAML = 'xmlns:saml="urn:oasis:names:tc:SAML:2.0:assertion"'


@cache
def key_pair(name):
    key = rsa.generate_private_key(65537, 2048)
    subject = x509.Name.from_rfc4514_string(f"CN={name}.example.com")
    years = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    certificate = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *years).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()


def add_provider(key="corp", **fields):
    usual = {
        "label": key.title(),
        "issuer": f"https://{key}.example.com/idp",
        "sign_in_url": f"https://{key}.example.com/sso",
        "certificates": key_pair("idp")[1],
        "creates_people": True,
    }
    return providers.save(actor=None, provider=Provider(key=key, **usual | fields))


def _at(seconds):
    return Utils.parse_time_to_SAML(time.time() + seconds)


def response(
    provider,
    request_id,
    *,
    key="a1/b2=",
    form=Constants.NAMEID_PERSISTENT,
    email="buyer@example.com",
    attributes=(),
    starts=-5,
    ends=300,
    session_ends=86_400,
    signer="idp",
    algorithm=Constants.RSA_SHA256,
    before=lambda xml: xml,
    after=lambda xml: xml,
):
    """`before` changes the assertion before it is signed, and `after` afterwards."""
    values = dict(attributes) | ({"email": email} if email else {})
    statement = "".join(
        f'<saml:Attribute Name="{name}"><saml:AttributeValue>{value}</saml:AttributeValue></saml:Attribute>'
        for name, value in values.items()
    )
    answers = f'InResponseTo="{request_id}"' if request_id else ""
    assertion = before(
        f"""<saml:Assertion {SAML} ID="_{secrets.token_hex(8)}" Version="2.0" IssueInstant="{_at(0)}">
        <saml:Issuer>{provider.issuer}</saml:Issuer>
        <saml:Subject><saml:NameID Format="{form}">{key}</saml:NameID>
        <saml:SubjectConfirmation Method="{Constants.CM_BEARER}"><saml:SubjectConfirmationData {answers}
        NotOnOrAfter="{_at(300)}" Recipient="{provider.our_url("acs")}"/></saml:SubjectConfirmation></saml:Subject>
        <saml:Conditions NotBefore="{_at(starts)}" NotOnOrAfter="{_at(ends)}"><saml:AudienceRestriction>
        <saml:Audience>{provider.our_url("metadata")}</saml:Audience></saml:AudienceRestriction></saml:Conditions>
        <saml:AuthnStatement AuthnInstant="{_at(0)}" SessionNotOnOrAfter="{_at(session_ends)}"><saml:AuthnContext>
        <saml:AuthnContextClassRef>{Constants.AC_PASSWORD}</saml:AuthnContextClassRef></saml:AuthnContext>
        </saml:AuthnStatement>{statement and f"<saml:AttributeStatement>{statement}</saml:AttributeStatement>"}
        </saml:Assertion>"""
    )
    if signer:
        assertion = Utils.add_sign(assertion, *key_pair(signer), sign_algorithm=algorithm).decode()
    xml = f"""<p:Response xmlns:p="{Constants.NS_SAMLP}" ID="_{secrets.token_hex(8)}" Version="2.0" {answers}
        IssueInstant="{_at(0)}"><p:Status><p:StatusCode Value="{Constants.STATUS_SUCCESS}"/></p:Status>
        {after(assertion)}</p:Response>"""
    return base64.b64encode(xml.encode()).decode()


def begin(browser, provider, start="", **query):
    location = browser.get(f"/accounts/sso/{provider.key}/{start}", query)["Location"]
    [request] = parse_qs(urlsplit(location).query)["SAMLRequest"]
    return etree.fromstring(Utils.decode_base64_and_inflate(request)).get("ID")


def deliver(browser, provider, encoded):
    """The POST comes from another site, so it has no cookies."""
    posted = Client(enforce_csrf_checks=True).post(f"/accounts/sso/{provider.key}/acs/", {"SAMLResponse": encoded})
    return browser.get(posted["Location"]) if posted.status_code == 303 else posted


def sign_in(browser, provider, **assertion):
    return deliver(browser, provider, response(provider, begin(browser, provider), **assertion))


def who(browser):
    page = browser.get("/inbox/")
    return page.wsgi_request.user.email if page.status_code == 200 else None
