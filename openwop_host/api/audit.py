"""`GET /audit/verify`."""

from django.http import HttpRequest

from identity import directory
from identity.audit import verifying
from openwop_host.api.base import ProtocolView
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal, invalid

PROMISED_SECONDS = 60  # what discovery advertises; it leaves room for a job that is late


class Verify(ProtocolView):
    scopes = {"GET": "audit:read"}

    def get(self, request: HttpRequest) -> Response:
        if self.caller.member.email and not directory.holds_role(self.caller.id, "auditor", "admin"):
            raise Refusal("forbidden", "A personal key needs its owner to be an auditor or an admin.")
        first, last = (self.number(name, -1, 0, verifying.END) for name in ("fromSeq", "toSeq"))
        if first < 0:
            raise invalid("fromSeq", "is required")
        if last < first:
            raise invalid("toSeq", "is required, and must be fromSeq or more")
        return Response(verifying.verify(first, last))
