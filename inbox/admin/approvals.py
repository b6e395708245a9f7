"""Every approval, and its reassignment. Being an admin gives no vote."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextareaWidget

from identity.admin.base import EMPTY, actor, link
from identity.models import AuditEntry
from inbox import readable, wording
from inbox.admin import backlog, front_page
from inbox.admin.base import ReadOnlyAdmin, ReasonForm, badge, searched_once, when
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import Json, loads
from openwop_host.runs import eligibility, rerouting, rows, searching
from openwop_host.runs.models import Gate, is_open
from openwop_host.runs.routing import Router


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
        }
        for vote in rows.votes_of(gate_id)
    ]


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("open", _("Open")), ("overdue", _("Overdue")), ("stuck", _("Stuck")), ("closed", _("Closed"))]

    def queryset(self, request: HttpRequest, queryset: Any) -> QuerySet[Gate]:
        match self.value():
            case "open":
                return queryset.open()
            case "overdue":
                return queryset.filter(backlog.is_overdue())
            case "stuck":
                return queryset.with_ids(backlog.stuck_ids())
            case "closed":
                return queryset.exclude(is_open())
        return queryset


class ReassignForm(ReasonForm):
    refs = forms.CharField(
        label=_("Ask these instead"),
        max_length=30_000,
        widget=UnfoldAdminTextareaWidget({"rows": 3, "spellcheck": "false"}),
        help_text=_("One on each line, such as group:finance, role:controller or user:clerk@example.com."),
    )
    field_order = ["refs", "reason"]

    def clean_refs(self) -> list[str]:
        return self.cleaned_data["refs"].replace(",", " ").split()


@admin.register(Gate)
class GateAdmin(ReadOnlyAdmin):
    list_display = ["what", "state", "approvers", "progress", "opened", "why_stuck"]
    list_filter = [StateFilter]
    ordering = ["-pk"]
    search_fields = ["search"]

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        words = searching.fold(search_term).strip()
        return searched_once(queryset, Q(search__contains=words)) if words else queryset, False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed, router = super().get_changelist_instance(request), Router()  # one for the page: it remembers groups
        for gate in listed.result_list:
            gate.stuck_cause = backlog.stuck_cause(gate.row, router)
        return listed

    def detail(self, request: HttpRequest, row: Gate) -> HttpResponse:
        gate = row.row
        asked = [ref.ref for ref in gate.who.eligible]
        form = ReassignForm(request.POST if request.method == "POST" else None, initial={"refs": "\n".join(asked)})
        if form.is_valid():
            try:
                rerouting.reassign(actor_id=actor(request).pk, gate_id=gate.id, **form.cleaned_data)
            except Refusal as refusal:
                form.add_error(None, refusal.message)
            else:
                front_page.forget()
                messages.success(request, _("The item is reassigned."))
                return redirect(request.path)
        entries = AuditEntry.objects.filter(target=f"gate:{gate.id}", action="gate.reassigned")
        return self.page(
            request,
            "item",
            title=readable.unmasked(gate.title),
            gate=gate,
            state=state_badge(row),
            asked=asked,
            opened=when(gate.opened_at),
            deadline=gate.deadline and when(gate.deadline),
            cause=backlog.stuck_cause(gate, Router()),
            obstacle=rerouting.why_fixed(gate),
            form=form,
            votes=votes(gate.id),
            moves=[
                {"at": when(entry.at), "actor": entry.actor} | loads(entry.details)
                for entry in entries.select_related("actor").order_by("pk")
            ],
        )

    @admin.display(description=_("Request"))
    def what(self, gate: Gate) -> str:
        return item_link(gate)

    @admin.display(description=_("State"))
    def state(self, gate: Gate) -> str:
        return state_badge(gate)

    @admin.display(description=_("Approvers"))
    def approvers(self, gate: Gate) -> str:
        return ", ".join(ref.ref for ref in gate.row.who.eligible) or EMPTY

    @admin.display(description=_("Approved"))
    def progress(self, gate: Gate) -> str:
        return f"{gate.accepts}/{gate.row.who.needed}"

    @admin.display(description=_("Asked"), ordering="opened_at")
    def opened(self, gate: Gate) -> str:
        return when(gate.opened_at)

    @admin.display(description=_("Why it is stuck"))
    def why_stuck(self, gate: Any) -> str:
        return gate.stuck_cause or EMPTY
