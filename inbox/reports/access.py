"""Auditors and admins read the whole register. The owners of a workflow or policy read its part."""

from functools import cache
from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from identity import directory
from identity.models import Account
from openwop_host.runs import catalogue


def workflows_open_to(person_id: int) -> list[str] | None:
    """None for all of them."""
    return None if directory.holds_role(person_id, "auditor", "admin") else catalogue.owned_by(person_id)


def roles(request: HttpRequest) -> dict[str, Any]:
    """A context processor, for the links to these pages."""
    person = getattr(request, "user", None)
    allowed = cache(lambda: workflows_open_to(person.pk) if isinstance(person, Account) else [])
    return {
        "is_auditor": SimpleLazyObject(lambda: allowed() is None),
        "reads_register": SimpleLazyObject(lambda: allowed() != []),
        "owned_workflows": SimpleLazyObject(lambda: allowed() or []),
    }
