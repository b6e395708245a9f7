"""SAML through python3-saml, with the checks that it leaves out. It loads lxml and xmlsec, so import it late."""

import time
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from django.conf import settings
from django.core.exceptions import ValidationError
from lxml.etree import XMLSyntaxError
from onelogin.saml2.auth import OneLogin_Saml2_Auth as Auth
from onelogin.saml2.constants import OneLogin_Saml2_Constants as Constants
from onelogin.saml2.errors import OneLogin_Saml2_Error, OneLogin_Saml2_ValidationError
from onelogin.saml2.idp_metadata_parser import OneLogin_Saml2_IdPMetadataParser as MetadataParser
from onelogin.saml2.response import OneLogin_Saml2_Response as Response
from onelogin.saml2.settings import OneLogin_Saml2_Settings as Settings
from onelogin.saml2.utils import OneLogin_Saml2_Utils as Utils

from identity.sso.authentication import CLOCK_SLACK_SECONDS, Claims, Unverified
from identity.sso.models import Provider

_CLAIMS = "http://schemas.xmlsoap.org/ws/2005/05/identity/claims"
_EMAILS = ("email", "mail", "urn:oid:0.9.2342.19200300.100.1.3", f"{_CLAIMS}/emailaddress")
_NAMES = (
    "displayName",
    "urn:oid:2.16.840.1.113730.3.1.241",
    "http://schemas.microsoft.com/identity/claims/displayname",
)
_UNREADABLE = (ValueError, XMLSyntaxError, OneLogin_Saml2_Error, OneLogin_Saml2_ValidationError)


def _links_by_name_id() -> bool:
    return bool(settings.INBOX_SUBJECT_LINK_KEY == "opaque-idp")


def split_certificates(text: str) -> list[str]:
    end = "-----END CERTIFICATE-----"
    return [Utils.format_cert(part) for part in text.split(end) if part.strip()]


def check_certificates(text: str) -> None:
    try:
        x509.load_pem_x509_certificates("".join(split_certificates(text)).encode())
    except ValueError as error:
        raise ValidationError({"certificates": "Give at least one certificate, in PEM."}) from error


def read_metadata(xml: str) -> dict[str, str]:
    """The fields of a provider that its metadata gives."""
    try:
        idp = MetadataParser.parse(xml.strip().encode())["idp"]
        certificates = idp["x509certMulti"]["signing"] if "x509certMulti" in idp else [idp["x509cert"]]
        return {
            "issuer": idp["entityId"],
            "sign_in_url": idp["singleSignOnService"]["url"],
            "certificates": "".join(map(Utils.format_cert, certificates)),
        }
    except (KeyError, *_UNREADABLE) as error:
        raise ValidationError("This is not SAML metadata with a certificate and an HTTP-Redirect address.") from error


def _settings(provider: Provider) -> Settings:
    return Settings(
        {
            "strict": True,
            "sp": {
                "entityId": provider.our_url("metadata"),
                "assertionConsumerService": {"url": provider.our_url("acs")},
                "NameIDFormat": Constants.NAMEID_PERSISTENT if _links_by_name_id() else Constants.NAMEID_UNSPECIFIED,
            },
            "idp": {
                "entityId": provider.issuer,
                "singleSignOnService": {"url": provider.sign_in_url},
                "x509certMulti": {"signing": split_certificates(provider.certificates)},
            },
            "security": {
                "rejectDeprecatedAlgorithm": True,
                "wantAttributeStatement": False,
                "requestedAuthnContext": False,
                "allowRepeatAttributeName": True,
                "allowSingleLabelDomains": True,
                "metadataValidUntil": "",
            },
        }
    )


def _at_acs(provider: Provider) -> dict[str, Any]:
    # From our settings, because behind a proxy the request knows neither the public scheme nor the port.
    acs = urlsplit(provider.our_url("acs"))
    return {"https": "on" if acs.scheme == "https" else "off", "http_host": acs.netloc, "script_name": acs.path}


def metadata(provider: Provider) -> Any:
    return _settings(provider).get_sp_metadata()


def begin(provider: Provider, *, afresh: bool = False) -> tuple[str, str]:
    """The request's id, and where to send the browser."""
    auth = Auth(_at_acs(provider), _settings(provider))
    url = auth.login(return_to="", force_authn=afresh)
    return auth.get_last_request_id(), url


def verify(provider: Provider, encoded: str) -> Claims:
    try:
        response = Response(_settings(provider), encoded)
        if not response.is_valid(_at_acs(provider)):
            raise Unverified(response.get_error())
        _check_conditions(provider, response)
        attributes = response.get_attributes()
        return Claims(
            request_id=response.get_in_response_to(),
            key=_key(provider, response),
            email=_first(attributes, provider.email_attribute, _EMAILS),
            name=_first(attributes, provider.name_attribute, _NAMES),
            ends_at=response.get_session_not_on_or_after(),
            signed_in_at=_signed_in_at(response),
        )
    except _UNREADABLE as error:
        raise Unverified(f"The response cannot be read: {error}") from error


def _check_conditions(provider: Provider, response: Response) -> None:
    if provider.our_url("metadata") not in response.get_audiences():
        raise Unverified("The assertion does not name us as its audience.")
    # The envelope may be unsigned, so the request's id must stand inside the assertion too.
    confirmations = response._query_assertion("/saml:Subject/saml:SubjectConfirmation/saml:SubjectConfirmationData")
    request_id = response.get_in_response_to()
    if not request_id or any(data.get("InResponseTo") != request_id for data in confirmations):
        raise Unverified("The assertion answers no request of ours.")
    if not response.get_assertion_not_on_or_after():
        raise Unverified("The assertion never expires.")
    [conditions] = response._query_assertion("/saml:Conditions")
    starts, ends = conditions.get("NotBefore"), conditions.get("NotOnOrAfter")
    if starts and Utils.parse_SAML_to_time(starts) > time.time() + CLOCK_SLACK_SECONDS:
        raise Unverified("The assertion is not yet valid. Check the clocks.")
    if ends and Utils.parse_SAML_to_time(ends) <= time.time() - CLOCK_SLACK_SECONDS:
        raise Unverified("The assertion has expired. Check the clocks.")


def _signed_in_at(response: Response) -> float | None:
    instants = (statement.get("AuthnInstant") for statement in response._query_assertion("/saml:AuthnStatement"))
    return next((Utils.parse_SAML_to_time(instant) for instant in instants if instant), None)


def _key(provider: Provider, response: Response) -> str:
    if _links_by_name_id():
        if response.get_nameid_format() != Constants.NAMEID_PERSISTENT:
            raise Unverified("The NameID's format is not persistent.")
        return str(response.get_nameid())
    values = response.get_attributes().get(provider.key_attribute, [])
    if len(values) != 1 or not isinstance(values[0], str):
        raise Unverified(f"The assertion needs exactly one value for the key attribute {provider.key_attribute}.")
    return values[0]


def _first(attributes: dict[str, list[Any]], configured: str, usual: tuple[str, ...]) -> str:
    values = (value for name in ((configured,) if configured else usual) for value in attributes.get(name, []))
    return next((value for value in values if isinstance(value, str)), "")
