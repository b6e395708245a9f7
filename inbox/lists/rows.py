"""What the rows of a list say. Words are worked out here, and once for a page, because templates are slow at it."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from django.db.models import Value
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from identity import directory
from identity.models import Group, Role
from inbox import readable, wording
from inbox.lists.query import Query
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility, listing
from openwop_host.runs.rows import GateRow

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
Row = dict[str, Any]


def amount_of(gate: GateRow) -> tuple[Decimal, str] | None:
    amount = gate.settings.amount
    return (Decimal(amount["value"]), amount["currency"]) if amount else None


def money(amount: tuple[Decimal, str] | None) -> str:
    return f"{amount[0]:,f} {amount[1]}" if amount else ""


class Labels(dict[tuple[str, int], str]):
    """What people call some groups and roles, by kind and id."""

    def __init__(self, refs: eligibility.Held) -> None:
        groups, roles = (
            model.objects.filter(pk__in=[key for kind, key in refs if kind == model.ref_kind])
            .order_by()
            .values_list(Value(model.ref_kind), "pk", "label")
            for model in (Group, Role)
        )
        super().__init__({(kind, key): label for kind, key, label in groups.union(roles, all=True)})

    def of(self, ref: directory.Bound | eligibility.Standing) -> str:
        """A person, or a group or role that has been deleted, goes by its ref."""
        return self.get((ref.kind, ref.id)) or ref.ref.removeprefix("user:")


class RowBuilder:
    """Makes the rows of some gates, with as many queries for fifty as for one."""

    def __init__(self, query: Query, gates: Sequence[GateRow]) -> None:
        self._query, self._now, self._zone = query, now_ms(), timezone.get_current_timezone()
        self._people = directory.members({gate.who.asker for gate in gates} | set(query.holdings))
        addressed = {(ref.kind, ref.id) for gate in gates for ref in gate.who.eligible}
        self.labels = Labels(addressed.union(*query.holdings.values()))
        self._outcomes = {} if query.is_open else eligibility.outcomes(gates)
        self._from, self._to, self._to_you = _("From %(name)s"), _("To %(name)s"), _("To you")
        self._approved = _("%(accepts)s of %(needed)s approved")
        self._due, self._status = cache(_due), cache(_status)

    def gate(self, gate: GateRow) -> Row:
        progress = self._approved % {"accepts": gate.accepts, "needed": gate.who.needed}
        if gate.kind == "clarification":
            progress = "" if gate.outcome else _("Needs an answer")
        elif not gate.who.eligible:
            progress = ""
        row = self._common(gate) | {
            "id": gate.id,
            "title": readable.unmasked(gate.title),
            "amount": money(amount_of(gate)),
            "progress": progress,
        }
        if outcome := self._outcomes.get(gate.id):
            row["when"], row["tone"] = self._status(outcome)
            row["at"] = self._time(gate.closed_at)
        return row

    def batch(self, first: GateRow, progress: listing.Progress) -> Row:
        row = self._common(first) | {
            "id": f"batch-{first.batch}",
            "title": batch_title(progress),
            "progress": _("%(ended)s of %(total)s done") % {"ended": progress.ended, "total": progress.total},
            "ended": str(progress.ended),
            "total": str(progress.total),
            "batch": self._query.list_url(batch=first.batch, start=""),
        }
        return row | ({"when": _("Ended"), "tone": "", "at": ""} if progress.closed else {})

    def _common(self, gate: GateRow) -> Row:
        when, tone = "" if self._query.is_open else self._status("")[0], ""
        if gate.deadline:
            left = max(gate.deadline - self._now, MINUTE)
            unit = DAY if left >= 2 * DAY else HOUR if left >= HOUR else MINUTE
            when, tone = self._due(left // unit, unit), "warning" if left < DAY else ""
        return {
            "asker": self._from % {"name": self._people[gate.who.asker].label},
            "route": self._route(gate),
            "when": when,
            "tone": tone,
            "at": self._time(gate.deadline),
        }

    def _time(self, ms: int | None) -> str:
        return f"{moment(ms).astimezone(self._zone):%Y-%m-%d %H:%M %Z}" if ms else ""

    def _route(self, gate: GateRow) -> str:
        mine = eligibility.through(self._query.holdings, gate) if self._query.is_open else None
        if mine and mine.covering:
            return _("Covering for %(name)s") % {"name": self._people[mine.covering].label}
        if mine and mine.kind == "user":
            return self._to_you
        refs = [mine] if mine else gate.who.eligible
        names = [self.labels.of(ref) for ref in refs[:2]]
        more = f" +{len(refs) - 2}" if len(refs) > 2 else ""
        return self._to % {"name": ", ".join(names) + more} if names else ""


def batch_title(progress: listing.Progress) -> str:
    return readable.unmasked(progress.title) or _("Batch of %(total)s") % {"total": progress.total}


def _status(outcome: str) -> tuple[str, str]:
    label, tone = wording.OUTCOMES[outcome]
    return str(label), tone


def _due(count: int, unit: int) -> str:
    if unit == DAY:
        text = ngettext("Due in %(count)s day", "Due in %(count)s days", count)
    elif unit == HOUR:
        text = ngettext("Due in %(count)s hour", "Due in %(count)s hours", count)
    else:
        text = ngettext("Due in %(count)s minute", "Due in %(count)s minutes", count)
    return text % {"count": count}
