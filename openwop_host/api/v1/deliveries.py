"""Webhook deliveries as major 1 writes them."""

from django.conf import settings

from openwop_host.api.v1 import shapes
from openwop_host.webhooks.dialects import Dialect

_STORED_NAMES = {shown: stored for stored, shown in shapes.EVENT_NAMES.items()}


def _headers(headers: dict[str, str]) -> dict[str, str]:
    return {name.replace("OpenWOP-", "X-openwop-"): value for name, value in headers.items()}


MAJOR_1 = Dialect(
    stored_type=lambda name: _STORED_NAMES.get(name, name),
    shown_type=shapes.event_name,
    shown_id=str,
    body=lambda entry: {"runId": entry.run_id, "event": shapes.event(entry.document())},
    extra_headers=_headers,
)
# A host that lists both majors sends both sets of headers to every subscriber.
MAJOR_2_BESIDE_IT = Dialect(extra_headers=lambda headers: _headers(headers) if settings.INBOX_SERVE_V1 else {})
