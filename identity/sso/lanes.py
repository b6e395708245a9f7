"""The ways in that are really configured, as discovery lists them."""

from typing import Any

from django.conf import settings

from identity import callers
from identity.scim.models import Connection
from identity.sso.models import Provider


def advertised() -> dict[str, Any]:
    """An OpenID Connect sign-in ends in a session and the API takes no such token, so it is no lane."""
    saml = Provider.objects.filter(enabled=True, protocol=Provider.Protocol.SAML).values_list("issuer", flat=True)
    scim = [connection.issuer for connection in Connection.objects.filter(enabled=True)]
    lanes = [(lane, [callers.issuer(lane)], "next-request") for lane in callers.LANES]
    lanes += [("saml", list(saml), "not-on-or-after"), ("scim", scim, "bound-connection")]
    listed = [
        {"lane": lane, "issuers": sorted(set(issuers)), "revocation": revocation, "minimumAssurance": "bearer"}
        for lane, issuers, revocation in lanes
        if issuers
    ]
    return {"lanes": listed} | ({"subjectLinkKey": settings.INBOX_SUBJECT_LINK_KEY} if saml and scim else {})
