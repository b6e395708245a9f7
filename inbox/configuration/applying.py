"""Makes what is stored match the file, through the same actions as the admin's pages, all or nothing.

Whatever the file does not speak of is left alone: a missing section, or a missing member of an entry.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max

from identity import actions, authority, emails, grants
from identity.models import BUILT_IN_ROLES, Account, AuditEntry, Group, Role
from inbox.configuration import exporting, masks
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.schemas import BOOLEAN, OBJECT, STRING, Schema, closed, mapping
from openwop_host.engine.values import Json, dumps, loads
from openwop_host.engine.workflow import Workflow
from openwop_host.policies import loading, tables
from openwop_host.policies.models import Table
from openwop_host.runs import catalogue


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


_TEXTS = _list(STRING)
SCHEMA = Schema(
    closed(
        roles=mapping(closed(name=STRING, members=_TEXTS)),
        groups=mapping(closed(name=STRING, roles=_TEXTS, members=_TEXTS)),
        services=mapping(
            closed(name=STRING, groups=_TEXTS, roles=_TEXTS, standingRequesters=_TEXTS, mustNameRequester=BOOLEAN)
        ),
        tables=mapping(closed("columns", "rows", columns=_TEXTS, rows=_list(_list({"type": ["string", "number"]})))),
        policies=_list(OBJECT),
        workflows=_list(OBJECT),
        access=mapping(closed(startableBy=_TEXTS, switchedOff=BOOLEAN)),
    )
)
_SUBJECTS = r"^(group|role|service|key|table|workflow)\."


def apply(document: Any, *, prune: bool, dry_run: bool = False) -> tuple[list[str], list[str]]:
    """Returns the changes, as the audit log has them, and some notes."""
    SCHEMA.check(document)
    with authority.change():
        last = AuditEntry.objects.aggregate(last=Max("pk"))["last"] or 0
        notes = _Applier(document, prune).run()
        entries = AuditEntry.objects.filter(pk__gt=last, actor=None, action__regex=_SUBJECTS).order_by("pk")
        changes = [_in_words(entry) for entry in entries]
        transaction.set_rollback(dry_run)
    return changes, notes


def _in_words(entry: AuditEntry) -> str:
    details = loads(entry.details)
    what = entry.action.partition(".")[2].replace("_", " ")
    return f"{entry.target}: {what} {details.get('member') or details.get('holder') or ''}".strip()


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Says where in the file a refusal comes from."""
    try:
        yield
    except ValidationError as error:
        raise invalid(place, " ".join(error.messages)) from None
    except Refusal as refusal:
        faults = refusal.faults or [Fault("body", refusal.message)]
        refuse_faults([f._replace(field=place if f.field == "body" else f"{place}.{f.field}") for f in faults])


def _keyed(model: Any, keys: Iterable[str]) -> set[Any]:
    wanted = {key.lower().removeprefix(f"{model.ref_kind}:") for key in keys}
    found = model.objects.in_bulk(wanted, field_name="key")
    if missing := sorted(wanted - found.keys()):
        raise ValidationError(f"There is no {model.ref_kind} {', '.join(missing)}.")
    return set(found.values())


def _people(addresses: Iterable[str]) -> set[Account]:
    wanted = {emails.tidy(address.removeprefix("user:")) for address in addresses}
    found = Account.objects.in_bulk(wanted, field_name="email")
    if missing := sorted(wanted - found.keys()):
        raise ValidationError(f"Nobody has the email {', '.join(missing[:10])}. Import the people first.")
    return set(found.values())


class _Applier:
    def __init__(self, document: Json, prune: bool) -> None:
        self.document, self.prune = document, prune
        self.notes: list[str] = []
        # Losses come last, so that the only admin can swap one way of holding the role for another.
        self.losses: list[tuple[str, Any, Any]] = []

    def run(self) -> list[str]:
        for section, store in (("roles", self.role), ("groups", self.group), ("services", self.service)):
            for key, entry in self.document.get(section, {}).items():
                with _at(f"{section}.{key}"):
                    store(key.lower(), entry, f"{section}.{key}")
        # A table and a policy each check the other, so a table that loses a column must wait for its policy.
        waiting = [name for name in self.document.get("tables", {}) if not self.try_table(name)]
        workflows = self.workflows()
        for name in waiting:
            self.table(name)
        self.access(workflows)
        for place, held, holder in self.losses:
            with _at(place):
                if isinstance(held, Group):
                    actions.remove_member(actor=None, group=held, account=holder)
                else:
                    actions.withdraw_role(actor=None, role=held, holder=holder)
        if self.prune:
            with _at("--prune"):
                self.prune_workflows({each.id for each in workflows})
                self.prune_the_rest()
        return self.notes + [f"{each.id}: {fault}" for each in workflows for fault in loading.warnings(each)]

    def hold(self, place: str, wanted: set[tuple[Any, Any]], present: set[tuple[Any, Any]]) -> None:
        """Each pair is a group or a role, and its holder."""
        new, gone = (sorted(pairs, key=str) for pairs in (wanted - present, present - wanted))
        if memberships := [pair for pair in new if isinstance(pair[0], Group)]:
            actions.add_members(actor=None, memberships=memberships)
        if roles := [pair for pair in new if isinstance(pair[0], Role)]:
            actions.grant_roles(actor=None, grants=roles)
        self.losses += [(place, *pair) for pair in gone]

    def keyed(self, model: Any, key: str, entry: Json, place: str) -> Any:
        row = model.objects.filter(key=key).first()
        row = row or actions.create_keyed(model, actor=None, key=key, label=entry.get("name", ""))
        if model is Group and not exporting.own_groups().contains(row):
            if "members" in entry:
                raise ValidationError("A directory keeps this group's members, so leave them out of the file.")
            return row
        actions.relabel(actor=None, row=row, label=entry.get("name", row.label))
        if "members" in entry:
            wanted, present = _people(entry["members"]), exporting.people_in(row)
            self.hold(place, {(row, person) for person in wanted}, {(row, person) for person in present})
        return row

    def role(self, key: str, entry: Json, place: str) -> None:
        self.keyed(Role, key, entry, place)

    def group(self, key: str, entry: Json, place: str) -> None:
        group = self.keyed(Group, key, entry, place)
        if "roles" in entry:
            wanted, present = _keyed(Role, entry["roles"]), grants.roles_of(group)
            self.hold(place, {(role, group) for role in wanted}, {(role, group) for role in present})

    def service(self, key: str, entry: Json, place: str) -> None:
        service = Account.objects.filter(service_name=key).first()
        service = service or actions.create_service(actor=None, service_name=key, name=entry.get("name", ""))
        if not service.is_active:
            self.notes.append(f"{service.ref} is deactivated, and stays so until an admin reactivates it.")
        standing = entry.get("standingRequesters")
        actions.update_service(
            actor=None,
            service=service,
            name=entry.get("name", service.name),
            must_name_requester=entry.get("mustNameRequester", service.must_name_requester),
            standing_requesters=service.standing_requesters.all() if standing is None else _people(standing),
        )
        held = {
            "groups": (Group, Group.objects.filter(user=service.pk)),
            "roles": (Role, exporting.given_roles(service)),
        }
        for name, (model, present) in held.items():
            if name in entry:
                self.hold(
                    place, {(row, service) for row in _keyed(model, entry[name])}, {(r, service) for r in present}
                )

    def table(self, name: str) -> None:
        entry = self.document["tables"][name]
        rows = [[cell if isinstance(cell, str) else dumps(cell) for cell in row] for row in entry["rows"]]
        with _at(f"tables.{name}"):
            tables.store(name, entry["columns"], list(enumerate(rows, 1)), actor_id=None)

    def try_table(self, name: str) -> bool:
        try:
            self.table(name)
        except Refusal:
            return False
        return True

    def workflows(self) -> list[Workflow]:
        found: dict[str, Workflow] = {}
        for section in ("policies", "workflows"):
            for index, written in enumerate(self.document.get(section, [])):
                with _at(f"{section}[{index}]"):
                    stored = catalogue.current(str(written.get("id")))
                    workflow = compile_workflow(masks.unmasked(written, stored.workflow.document if stored else None))
                    if found.setdefault(workflow.id, workflow) is not workflow:
                        raise invalid("body", f"the file defines {workflow.id} twice")
        catalogue.store(list(found.values()), actor_id=None)
        return list(found.values())

    def access(self, listed: list[Workflow]) -> None:
        entries = self.document.get("access", {})
        for workflow_id, entry in entries.items():
            with _at(f"access.{workflow_id}"):
                if not (stored := catalogue.current(workflow_id)):
                    raise invalid("body", "there is no such workflow")
                refs, off = (
                    entry.get("startableBy", stored.opened_to.split()),
                    entry.get("switchedOff", stored.switched_off),
                )
                catalogue.set_access(workflow_id, actor_id=None, refs=refs, switched_off=off)
        for workflow in listed:
            stored = catalogue.current(workflow.id)
            if workflow.id not in entries and stored and (stored.switched_off or stored.opened_to):
                self.notes.append(f"{workflow.id} keeps what an admin set for who may start it. See access.")

    def prune_workflows(self, listed: set[str]) -> None:
        def is_spoken_of(workflow: Workflow) -> bool:
            return ("policies" if workflow.policy else "workflows") in self.document

        rows = (row for row in exporting.own_workflows() if row.pk not in listed and not catalogue.is_built_in(row.pk))
        going = [row for row in rows if is_spoken_of(catalogue.compiled(row.current_id))]
        while unused := next((row for row in going if not catalogue.why_kept(row.pk)), None):  # parents, then children
            catalogue.delete(unused.pk, actor_id=None)
            going.remove(unused)
        for row in going:
            refs = exporting.access_to(row)["startableBy"]
            catalogue.set_access(row.pk, actor_id=None, refs=refs, switched_off=True)
            self.notes.append(f"{row.pk} is switched off, not deleted: {catalogue.why_kept(row.pk)}.")

    def prune_the_rest(self) -> None:
        def unlisted(section: str, rows: Any, column: str) -> list[Any]:
            keys = [key.lower() for key in self.document.get(section, ())]
            return list(rows.exclude(**{f"{column}__in": keys})) if section in self.document else []

        for table in unlisted("tables", Table.objects, "name"):
            if users := tables.users_of(table.name):
                self.notes.append(f"The table {table.name} is kept, since {users[0].name} uses it.")
            else:
                tables.delete(table.name, actor_id=None)
        services = Account.objects.filter(kind=Account.Kind.SERVICE, is_active=True)
        if leaving := unlisted("services", services, "service_name"):
            actions.deactivate(actor=None, accounts=leaving)
        roles = unlisted("roles", Role.objects.exclude(key__in=BUILT_IN_ROLES), "key")
        for row in [*unlisted("groups", exporting.own_groups(), "key"), *roles]:
            actions.delete_keyed(actor=None, row=row)
