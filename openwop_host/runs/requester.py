"""The person who asks, as a workflow's expressions may read them. No input can change any of it."""

from identity import directory
from identity.models import Account, Group, Role
from openwop_host.engine.values import Json
from openwop_host.runs.rows import Origin


def describe(origin: Origin) -> Json | None:
    """The person who started the run, or for a service the one in `requestedBy`."""
    ids = [*origin.requesters[:1], origin.requested_by]
    people = Account.objects.filter(email__isnull=False).select_related("manager").in_bulk([*filter(None, ids)])
    if not (person := next((people[key] for key in ids if key in people), None)):
        return None
    held, manager = directory.held_by(person.pk), person.manager
    groups = Group.objects.filter(pk__in=[key for kind, key in held if kind == "group"])
    roles = Role.objects.filter(pk__in=[key for kind, key in held if kind == "role"])
    return {
        "subject": person.subject_id,
        "email": person.email,
        "name": person.member.label,
        "manager": f"user:{manager.subject_id}" if manager else None,  # not their email, which could pass to another
        "groups": sorted(f"group:{group.key}" for group in groups),
        "roles": sorted(f"role:{role.key}" for role in roles),
    }
