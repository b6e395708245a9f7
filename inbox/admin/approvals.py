"""Every step that asks somebody, and its reassignment. Being an admin gives no vote."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import reduce
from operator import and_
from typing import Any

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity.admin.base import action, actor, answers_to
from identity.admin.display import badge, joined, link, when
from identity.admin.forms import Merging
from identity.directory import Bound
from identity.models import Account, AuditEntry
from inbox import readable, wording
from inbox.admin.base import Names, PickerFilter, ReadOnlyAdmin, ReasonForm, find, named
from inbox.fields.picker import PickerField
from inbox.people.impact import with_what_they_bring
from inbox.reports import text
from inbox.retention.admin import hold_of
from inbox.upkeep import open_steps, stuck
from inbox.upkeep.models import OpenStep
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json, loads
from openwop_host.runs import eligibility, rerouting, rows, searching
from openwop_host.runs.models import Gate, is_live, is_open

MOST_AT_ONCE = 2_000
_ANYONE = ("user", "former", "service", "group", "role")
_ASKABLE = ("user", "service", "group", "role")


def item_link(gate: Gate) -> str:
    return link(reverse("admin:runs_gate_change", args=[gate.pk]), readable.unmasked(gate.title))


def state_badge(gate: Gate) -> str:
    return badge(*wording.OUTCOMES[eligibility.outcome(gate.row)])


def votes(gate_id: str) -> list[Json]:
    return [
        vote
        | {
            "at": when(datetime.fromisoformat(vote["at"])),
            "badge": badge(*wording.VOTES.get(vote["action"], (vote["action"], ""))),
            "through": named([vote["through"]]),
        }
        for vote in rows.votes_of(gate_id)
    ]


class ApproverFilter(PickerFilter):
    title = _("Waiting for")
    parameter_name = "approver"
    kinds = _ANYONE
    steps: QuerySet[OpenStep] | None = None

    def matching(self, row: Any) -> Q:
        self.steps = open_steps.asking(with_what_they_bring(row))
        return Q(pk__in=self.steps)


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"
    steps: QuerySet[OpenStep] | None = None

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("open", _("Open")), ("overdue", _("Overdue")), ("stuck", _("Stuck")), ("closed", _("Closed"))]

    def queryset(self, request: HttpRequest, queryset: Any) -> QuerySet[Gate]:
        match self.value():
            case "open":
                self.steps = open_steps.current().filter(is_live())
            case "overdue":
                self.steps = open_steps.current().filter(stuck.is_overdue())
            case "stuck":
                self.steps = stuck.steps()
            case "closed":
                return queryset.exclude(is_open())
        return queryset if self.steps is None else queryset.filter(pk__in=self.steps)


class ReassignForm(Merging, ReasonForm):
    refs = PickerField(label=_("Ask these instead"), kinds=_ASKABLE)
    field_order = ["refs", "reason"]


class ReassignManyForm(ReasonForm):
    going = PickerField(
        label=_("Take away"),
        kinds=_ANYONE,
        required=False,
        help_text=_("Whoever else is asked stays. With nobody here, everyone who is asked now is replaced."),
    )
    refs = PickerField(label=_("Ask these instead"), kinds=_ASKABLE)
    field_order = ["going", "refs", "reason"]


def _in_words(refusal: Refusal) -> str:
    return _("Those %s") % refusal.problem if refusal.field == "refs" else refusal.message


@admin.register(Gate)
class GateAdmin(ReadOnlyAdmin):
    list_display = ["what", "state", "approvers", "progress", "opened"]
    list_filter = [ApproverFilter, StateFilter]
    ordering = ["-pk"]
    sortable_by = ()
    search_fields = ["search"]
    actions = ["reassign"]
    empty_text = _("Nobody has asked for anything yet.")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not (words := searching.fold(search_term).strip()):
            return queryset, False
        found = text.gates_with(words)
        return queryset.filter(search__contains=words) if found is None else queryset.with_ids(found), False

    def first_ids(self, shown: Any, most: int) -> Iterable[str]:
        """From the open steps alone where they settle it, so that none of the closed ones is read."""
        asking, state = shown.filter_specs
        if (asking.text and not asking.row) or (asking.row and state.value() == "closed"):
            return []
        if shown.query or not (narrowed := [each.steps for each in (asking, state) if each.steps is not None]):
            return super().first_ids(shown, most)
        return reduce(and_, narrowed).order_by("-pk").values_list("pk", flat=True)[:most]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        shown, reasons = super().get_changelist_instance(request), stuck.Reasons()
        names = Names(ref for gate in shown.result_list for ref in gate.row.who.eligible)
        for gate in shown.result_list:
            gate.why_stuck, gate.asked = reasons.of(gate.row), names.of(gate.row.who.eligible)
        return shown

    def detail(self, request: HttpRequest, row: Gate) -> HttpResponse:
        gate, asked = row.row, row.row.who.eligible
        people = Account.objects.filter(pk__in=[ref.id for ref in asked if ref.kind == "user"], is_active=True)
        staying = [*people, *(ref for ref in asked if ref.kind != "user" and find(ref.ref, [ref.kind]))]
        form = ReassignForm(request.POST if request.method == "POST" else None, initial={"refs": staying})
        if form.is_valid():
            refs, reason = [each.ref for each in form.cleaned_data["refs"]], form.cleaned_data["reason"]
            try:
                rerouting.reassign(actor_id=actor(request).pk, gate_id=gate.id, refs=refs, reason=reason)
            except Refusal as refusal:
                form.add_error(None, _in_words(refusal))
            else:
                messages.success(request, _("The request is reassigned."))
                return redirect(request.path)
        entries = AuditEntry.objects.filter(target=f"gate:{gate.id}", action="gate.reassigned").order_by("pk")
        moves = [{"at": when(each.at), "actor": each.actor} | loads(each.details) for each in entries]
        pages = [
            link(reverse("inbox:item", args=[gate.id]), _("In the inbox")),
            link(reverse("admin:runs_run_change", args=[gate.run_id]), _("Its run")),
            link(reverse("audit:record", args=[gate.id]), _("Approval record")),
        ]
        facts = [
            (_("State"), state_badge(row)),
            (_("Approvers"), Names(asked).of(asked)),
            (_("Approved"), self.progress(row)),
            (_("Asked"), when(gate.opened_at)),
            (_("Deadline"), gate.deadline and when(gate.deadline)),
            (_("Legal hold"), hold_of(row.request)),
            (_("See also"), joined(pages)),
        ]
        return self.page(
            request,
            "item",
            "operations",
            title=readable.unmasked(gate.title),
            facts=[fact for fact in facts if fact[1]],
            cause=stuck.Reasons().of(gate),
            obstacle=rerouting.why_fixed(gate),
            form=form,
            votes=votes(gate.id),
            moves=[move | {"before": named(move["before"]), "after": named(move["after"])} for move in moves],
        )

    @action(_("Reassign"))
    def reassign(self, request: HttpRequest, selected: QuerySet[Gate]) -> HttpResponse | None:
        """Each is moved by itself, so that one which cannot be holds up neither the others nor anyone's vote."""
        ids = list(selected.values_list("pk", flat=True)[: MOST_AT_ONCE + 1])
        if len(ids) > MOST_AT_ONCE:
            messages.error(request, _("Reassign at most %s at a time. Narrow the list first.") % f"{MOST_AT_ONCE:,}")
            return None
        found_by = next(filter(None, reversed(request.GET.getlist("approver"))), "")
        form = ReassignManyForm(answers_to(request), initial={"going": found_by and find(found_by, _ANYONE)})
        if not form.is_valid():
            return self.question(
                request,
                form=form,
                title=ngettext("Reassign %d request", "Reassign %d requests", len(ids)) % len(ids),
                text=_("Votes already cast stand, the number of approvals stays, and requesters still cannot approve."),
                button=_("Reassign"),
            )
        data, left = form.cleaned_data, Counter[str]()
        going = [Bound(each.kind.replace("service", "user"), each.id, each.ref) for each in data["going"]]
        for gate_id in ids:
            try:
                refs = [each.ref for each in data["refs"]]
                rerouting.reassign(
                    actor_id=actor(request).pk, gate_id=gate_id, refs=refs, reason=data["reason"], going=going
                )
            except Refusal as refusal:
                left[_in_words(refusal)] += 1
        if moved := len(ids) - left.total():
            messages.success(request, _("Reassigned: %d.") % moved)
        for cause, count in left.most_common(5):
            messages.warning(request, _("Left as they were: %(count)d. %(cause)s") % {"count": count, "cause": cause})
        return None

    @admin.display(description=_("Request"))
    def what(self, gate: Any) -> str:
        why = format_html('<br><span class="muted small">{}</span>', gate.why_stuck) if gate.why_stuck else ""
        return format_html("{}{}", item_link(gate), why)

    @admin.display(description=_("State"))
    def state(self, gate: Any) -> str:
        return badge(_("Stuck"), "danger") if gate.why_stuck else state_badge(gate)

    @admin.display(description=_("Approvers"))
    def approvers(self, gate: Any) -> str:
        return gate.asked

    @admin.display(description=_("Approved"))
    def progress(self, gate: Gate) -> str:
        return _("%(done)d of %(needed)d") % {"done": gate.accepts, "needed": gate.row.who.needed}

    @admin.display(description=_("Asked"))
    def opened(self, gate: Gate) -> str:
        return when(gate.opened_at)
