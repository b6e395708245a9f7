"""The ways in that are really configured, as discovery lists them."""

from typing import Any

from django.conf import settings

from identity import callers
from identity.sso.models import Provider


def advertised() -> dict[str, Any]:
    """An OpenID Connect sign-in ends in a session and the API takes no such token, so it is no lane."""
    providers = Provider.objects.prefetch_related("scim_connections")
    saml = [each.issuer for each in providers if each.enabled and each.protocol == Provider.Protocol.SAML]
    scim = [connection.issuer for each in providers for connection in each.scim_connections.all() if connection.enabled]
    lanes = [(lane, [callers.issuer(lane)], "next-request") for lane in callers.LANES]
    lanes += [("saml", saml, "not-on-or-after"), ("scim", scim, "bound-connection")]
    listed = [
        {"lane": lane, "issuers": sorted(set(issuers)), "revocation": revocation, "minimumAssurance": "bearer"}
        for lane, issuers, revocation in lanes
        if issuers
    ]
    return {"lanes": listed} | ({"subjectLinkKey": settings.INBOX_SUBJECT_LINK_KEY} if saml and scim else {})
