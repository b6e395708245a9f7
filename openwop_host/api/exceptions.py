"""DRF's exception handler: every failure on an API path gets the protocol's envelope."""

import logging
import secrets
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from rest_framework.exceptions import MethodNotAllowed, Throttled, UnsupportedMediaType

from openwop_host import logs
from openwop_host.api.errors import OUTAGES, is_disk_full, respond
from openwop_host.api.responses import Response
from openwop_host.engine.errors import Refusal
from openwop_host.server.bodies import no_room

logger = logging.getLogger(__name__)


def exception_handler(error: Exception, context: dict[str, Any]) -> Response:
    match error:
        case Refusal():
            return respond(error)
        case Throttled():
            message = f"This key may make {settings.INBOX_REQUESTS_PER_MINUTE} requests a minute."
            return respond(Refusal("rate_limited", message), retry_after=error.wait)  # type: ignore[attr-defined]
        case MethodNotAllowed():  # the protocol's register has no code for 405
            message = f"This path does not take {context['request'].method}."
            envelope = Refusal("validation_error", message, reason="method_not_allowed").envelope()
            return Response(envelope, 405, {"Allow": ", ".join(context["view"].allowed_methods)})
        case UnsupportedMediaType():
            return respond(Refusal("unsupported_media_type", "Send the body with Content-Type: application/json."))
        case RequestDataTooBig():
            message = f"A body may have {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes at most."
            return respond(Refusal("payload_too_large", message))
        case OSError() if is_disk_full(error):
            return respond(no_room(error))
        case SuspiciousOperation():
            return respond(Refusal("validation_error", "The request's address or query is malformed."))
    details = {"correlationId": logs.request_id.get() or secrets.token_hex(8)}
    logger.error("Request failed, correlation id %s", details["correlationId"], exc_info=error)
    if isinstance(error, OUTAGES):
        return respond(Refusal("service_unavailable", "The database is unavailable. Try again.", **details))
    return respond(Refusal("internal_error", "The server failed. Its log has the cause.", **details))
