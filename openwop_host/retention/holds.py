"""A legal hold keeps a request whole, against retention and erasure alike."""

from collections.abc import Iterable, Iterator

from django.core.exceptions import ValidationError

from identity import audit, authority
from identity.models import Account
from openwop_host.jobs import outbox
from openwop_host.retention.models import Hold
from openwop_host.runs.models import Request


def with_those_above(request: Request | None) -> Iterator[Request]:
    while request:
        yield request
        request = request.parent


def is_held(request: Request) -> bool:
    return Hold.objects.filter(request__in=[each.pk for each in with_those_above(request)]).exists()


@authority.change()  # so it comes wholly before or after each deletion
def place(*, actor: Account, request_ids: Iterable[str], reason: str) -> int:
    """Returns how many were not held before."""
    new = list(Request.objects.filter(pk__in=list(request_ids), hold=None))
    if gone := [request.pk for request in new if request.purged_at]:
        raise ValidationError(f"Nothing was put on hold, because these have lost their content: {', '.join(gone[:10])}")
    facts = {"reason": reason, "placed_by": actor, "placed_at": outbox.now_ms()}
    Hold.objects.bulk_create([Hold(request=request, **facts) for request in new], 200)
    audit.record_many(actor, "request.held", ((f"run:{request.pk}", {"reason": reason}) for request in new))
    return len(new)


@authority.change()
def release(*, actor: Account, request_ids: Iterable[str], reason: str) -> None:
    held = Hold.objects.filter(request__in=list(request_ids))
    changes = [(f"run:{key}", {"reason": reason}) for key in held.values_list("pk", flat=True)]
    audit.record_many(actor, "request.released", changes)
    held.delete()
