"""Writes the file. Its order is fixed, so that a diff shows only what changed."""

from typing import Any

import msgspec
from django.db.models import QuerySet

from identity import directory, grants
from identity.models import Account, Group, Role
from inbox.configuration import masks
from openwop_host.engine.values import Json, encode
from openwop_host.policies import tables
from openwop_host.policies.models import Table
from openwop_host.runs import catalogue
from openwop_host.runs.models import Workflow


def own_groups() -> QuerySet[Group]:
    """Those that no directory keeps."""
    return Group.objects.filter(scim_group=None)


def own_workflows() -> list[Workflow]:
    return list(Workflow.objects.filter(current__fixture=False).order_by("pk"))


def people_in(row: Group | Role) -> QuerySet[Account]:
    return grants.direct_holders(row).filter(kind=Account.Kind.PERSON, is_active=True)


def given_roles(service: Account) -> QuerySet[Role]:
    """Without the role that follows its keys."""
    votes = service.api_keys.filter(revoked_at=None, scopes__contains="approvals:respond").exists()
    return grants.roles_of(service).exclude(key="approver" if votes else "")


def export(*, members: bool) -> Json:
    def listed(rows: QuerySet[Any], column: str = "key") -> list[str]:
        return sorted(rows.values_list(column, flat=True))

    def people(row: Group | Role) -> Json:
        is_kept_elsewhere = isinstance(row, Group) and not own_groups().contains(row)
        return {"members": listed(people_in(row), "email")} if members and not is_kept_elsewhere else {}

    services = Account.objects.filter(kind=Account.Kind.SERVICE, is_active=True).order_by("service_name")
    stored = own_workflows()
    loaded = [catalogue.compiled(row.current_id) for row in stored if not catalogue.is_built_in(row.pk)]
    return {
        "roles": {role.key: {"name": role.label, **people(role)} for role in Role.objects.all()},
        "groups": {
            group.key: {"name": group.label, "roles": listed(grants.roles_of(group)), **people(group)}
            for group in Group.objects.all()
        },
        "services": {
            service.service_name: {
                "name": service.name,
                "groups": listed(Group.objects.filter(user=service.pk)),
                "roles": listed(given_roles(service)),
                "standingRequesters": listed(service.standing_requesters.all(), "email"),
                "mustNameRequester": service.must_name_requester,
            }
            for service in services
        },
        "tables": {
            table.name: {"columns": table.columns, "rows": tables.rows_of(table.name)}
            for table in Table.objects.order_by("name")
        },
        "policies": [each.policy.source for each in loaded if each.policy],
        "workflows": [masks.masked(each.document) for each in loaded if not each.policy],
        "access": {row.pk: access_to(row) for row in stored if row.opened_to or row.switched_off},
    }


def access_to(row: Workflow) -> Json:
    # People are stored by an id that another installation would not know. A deleted group opens nothing.
    found = [
        ref if ref == "everyone" else next((b.ref for b in directory.bind_any(ref)), "")
        for ref in row.opened_to.split()
    ]
    refs = [ref for ref in found if ref] or (["role:admin"] if found else [])
    return {"startableBy": refs, "switchedOff": row.switched_off}


def as_json(document: Json) -> str:
    return msgspec.json.format(encode(document), indent=2).decode() + "\n"
