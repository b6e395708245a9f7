"""What an admin should know before a policy takes effect."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils.translation import gettext as _

from identity import directory
from identity.models import Account
from inbox.fields.picker import PickerField
from inbox.policy_editor import parts
from inbox.policy_editor.controls import to_be
from inbox.policy_editor.parts import Part
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy.document import path_of, refs_in
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.model import Field, Policy
from openwop_host.engine.policy.routing import Planned, route
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import EVERYONE, Workflow
from openwop_host.policies import loading, tables
from openwop_host.policies.models import Table
from openwop_host.policies.organisation import Directory, party_of
from openwop_host.runs import rows
from openwop_host.runs.models import Request, Run
from openwop_host.runs.routing import Router

REQUESTS_TRIED, NAMES_SHOWN = 200, 10


class Gap(NamedTuple):
    part: Part
    text: str
    ref: str = ""  # of a group or role that is missing or empty, which the page offers to fill
    table: str = ""  # that is missing
    picker: str = ""


def picker_for(ref: str, sent: Any) -> str:
    widget, name = PickerField(kinds=["user"]).widget, f"fill-{ref}"
    attrs = {"aria-label": _("People for %s") % ref, "placeholder": _("Who is in it? Type a name"), "id": name}
    return widget.render(name, widget.value_from_datadict(sent, {}, name), attrs)


def gaps(workflow: Workflow) -> list[Gap]:
    """Steps that reach too few people, and refs and tables that name nothing."""
    policy, organisation = workflow.policy, Directory()
    assert policy

    def part_at(place: str) -> Part:
        return parts.locate(policy.source, path_of(place))[0]

    found, refs = [], dict(refs_in(policy))
    missing_tables = policy.tables.keys() - set(Table.objects.values_list("pk", flat=True))
    for fault in loading.warnings(workflow):
        part, ref = part_at(fault.field), refs.get(fault.field, "")
        table = parts.spec_of(policy.source, part).get("table", "")
        if planned := to_be(ref):
            text = _("There is no group %s yet.") if planned.kind == "group" else _("There is no role %s yet.")
            found.append(Gap(part, text % planned.name, ref))
        elif table in missing_tables:
            found.append(Gap(part, _("There is no table %s yet, so nobody can fill this in.") % table, table=table))
        else:
            found.append(Gap(part, f"{fault.problem}."))
    asked = [(step.path, step.by.refs, step.count) for step in policy.steps] + [("otherwise", policy.otherwise, 1)]
    for place, listed, count in asked:
        parties = [party for party in map(organisation.find, listed) if party]
        if parties and (number := len(organisation.people(parties, count))) < count:
            words = {"names": ", ".join(party.name for party in parties), "count": count, "number": number}
            text = (
                _("It needs %(count)s people, and %(names)s has %(number)s.")
                if number
                else _("%(names)s reaches nobody.")
            )
            found.append(Gap(part_at(place), text % words, parties[0].ref if parties[0].kind != "user" else ""))
    found += [Gap(part_at(place), text) for place, text in _empty_cells(policy)]
    if all(step.when for step in policy.steps):
        found.append(Gap(Part(parts.STEPS), _("Every step has a condition. A request that meets none is refused.")))
    return found


def _empty_cells(policy: Policy) -> Iterator[tuple[str, str]]:
    stored = Table.objects.in_bulk(policy.tables)
    for step in (step for step in policy.steps if step.by.column):
        table = stored.get(policy.fields[step.by.field].table)
        if table and fold(step.by.column) in (columns := list(map(fold, table.columns))):
            position = columns.index(fold(step.by.column))
            if keys := [cells[0] for cells in tables.rows_of(table.name) if not cells[position]]:
                shown = ", ".join(keys[:NAMES_SHOWN]) + ("…" if keys[NAMES_SHOWN:] else "")
                words = {"table": table.name, "column": step.by.column, "keys": shown}
                yield step.path, _("In %(table)s, these have no %(column)s and go to the fallback: %(keys)s") % words


def without_manager(policy: Policy, starters: list[str]) -> Json | None:
    """Of those who may ask. None if no step goes to a manager."""
    if not (levels := {step.by.manager for step in policy.steps} - {0}):
        return None
    lacking = Q()
    for level in levels:
        lacking |= ~Q((f"{'manager__' * level}is_active", True))
    people = Account.objects.filter(lacking, kind=Account.Kind.PERSON, is_active=True).order_by("name", "email")
    ids = list(people.values_list("pk", flat=True))
    if starters and EVERYONE not in map(str.lower, starters):
        may_ask = directory.holders(bound for ref in starters for bound in directory.bind_any(ref))
        ids = [each for each in ids if each in may_ask]
    shown = people.filter(pk__in=ids[:NAMES_SHOWN])
    return {"count": len(ids), "people": shown, "more": len(ids[NAMES_SHOWN:]), "levels": max(levels)}


class Rerouted(NamedTuple):
    """The steps that would differ, and the requests in which they would."""

    before: list[str]
    after: list[str]
    requests: list[Any]


def rerouted(old: Policy, new: Policy) -> Json:
    """Routes the latest requests under both, with today's people and tables, so that only the policy differs."""
    router, tried = Router(), 0
    differing: dict[Any, list[str]] = {}
    latest = Run.objects.filter(workflow_id=new.id).order_by("-pk").values_list(*rows.RUNS.names)[:REQUESTS_TRIED]
    for run in (rows.RunRow(*columns) for columns in latest):
        origin = rows.load_origin(run.origin)
        if origin.replay or not (values := {k: v for k, v in run.load_state().variables.items() if v is not None}):
            continue
        tried += 1
        before, after = (_chain(policy, values, origin, router) for policy in (old, new))
        if before != after:
            lost, gained = (
                tuple(s for s in one if s not in other) for one, other in [(before, after), (after, before)]
            )
            differing.setdefault((lost, gained) if lost or gained else (before, after), []).append(
                origin.request or run.root_id
            )
    requests = Request.objects.in_bulk([each for ids in differing.values() for each in ids])
    groups = [
        Rerouted([step[0] for step in was], [step[0] for step in now], [requests[n] for n in ids if n in requests])
        for (was, now), ids in sorted(differing.items(), key=lambda entry: -len(entry[1]))
    ]
    return {"tried": tried, "count": sum(map(len, differing.values())), "groups": groups}


def _fitted(fields: dict[str, Field], values: Json) -> tuple[dict[str, Field], Json]:
    """A request from before a field was added or removed is judged by the fields that both have."""
    fitted, kept = {}, {name: value for name, value in values.items() if name in fields}
    for name, field in fields.items():
        fitted[name] = field = replace(field, optional=field.optional or name not in values)
        if field.type == "rows" and isinstance(values.get(name), list):
            field.fields = {key: replace(inner, optional=True) for key, inner in field.fields.items()}
            kept[name] = [_fitted(field.fields, row)[1] for row in values[name]]
        field.sum_of = ""
    return fitted, kept


def _chain(policy: Policy, values: Json, origin: rows.Origin, router: Router) -> tuple[tuple[str, Any], ...]:
    """Each step in words, with what tells apart people of one name."""
    organisation = Directory(router, set(origin.requesters))
    asker = organisation.member(origin.requested_by or origin.requesters[0])
    fields, values = _fitted(policy.fields, values)
    try:
        found = route(replace(policy, fields=fields), values, party_of(asker) if asker.email else None, organisation)
    except Refusal as refusal:
        path = path_of(refusal.faults[0].field)
        name = f"{fields[path[1]].label} " if path[1:] and path[1] in fields else ""
        return ((_("Refused: %s") % f"{name}{refusal.problem}", None),)
    if found.rule:
        return ((_("Approved automatically"), None),)
    return tuple((_in_words(step), tuple(party.key for party in step.parties)) for step in found.steps)


def _in_words(step: Planned) -> str:
    names = ", ".join(party.name for party in step.parties)
    names = _("%(count)s of %(names)s") % {"count": step.count, "names": names} if step.count > 1 else names
    return step.name if names == step.name else f"{step.name} ({names})"
