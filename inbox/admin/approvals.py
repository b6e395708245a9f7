"""Every approval, read-only. Being an admin gives no vote."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast, Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin

from identity.admin.base import EMPTY, link
from identity.admin.site import SECTIONS
from inbox import readable, wording
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs import eligibility
from openwop_host.runs.models import Gate
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import GATES, GateRow

SECTIONS.append(
    {
        "title": _("Requests"),
        "items": [
            {
                "title": _("Approvals"),
                "icon": "task_alt",
                "summary": _("What is open, closed or stuck."),
                "link": reverse_lazy("admin:runs_gate_changelist"),
            }
        ],
    }
)


def _row(gate: Gate) -> GateRow:
    return GateRow(*GATES.values(gate))


def _stuck(open_gates: QuerySet[Gate]) -> QuerySet[Gate]:
    """Gates that agree in these three columns are stuck alike, so each combination is judged once."""
    router, cases = Router(), open_gates.order_by().values("reach", "barred", "accepts").distinct()
    stuck = [
        "{reach}{barred}{accepts}".format(**case)
        for case in cases
        if eligibility.stuck_cause(_row(Gate(**case)), router)
    ]
    combination = Concat("reach", "barred", Cast("accepts", TextField()), output_field=TextField())
    return open_gates.alias(combination=combination).filter(combination__in=stuck)


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("open", _("Open")), ("closed", _("Closed")), ("stuck", _("Stuck"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Gate]) -> QuerySet[Gate]:
        is_open = Q(outcome="") & (Q(deadline=None) | Q(deadline__gt=now_ms()))
        match self.value():
            case "open":
                return queryset.filter(is_open)
            case "closed":
                return queryset.exclude(is_open)
            case "stuck":
                return _stuck(queryset.filter(is_open))
        return queryset


@admin.register(Gate)
class GateAdmin(ModelAdmin):
    list_display = ["what", "state", "approvers", "progress", "opened", "why_stuck"]
    list_display_links = None
    list_filter = [StateFilter]
    list_per_page = 50
    ordering = ["-pk"]
    search_fields = ["title"]
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        gate = self.get_object(request, object_id)
        return redirect("inbox:item", gate.pk) if gate else redirect("admin:runs_gate_changelist")

    @admin.display(description=_("Request"))
    def what(self, gate: Gate) -> str:
        return link(reverse("inbox:item", args=[gate.pk]), readable.unmasked(gate.title))

    @admin.display(description=_("State"))
    def state(self, gate: Gate) -> Any:
        return wording.OUTCOMES[eligibility.outcome(_row(gate))][0]

    @admin.display(description=_("Approvers"))
    def approvers(self, gate: Gate) -> str:
        return ", ".join(ref.ref for ref in _row(gate).who.eligible) or EMPTY

    @admin.display(description=_("Approved"))
    def progress(self, gate: Gate) -> str:
        return f"{gate.accepts}/{_row(gate).who.needed}"

    @admin.display(description=_("Asked (UTC)"), ordering="opened_at")
    def opened(self, gate: Gate) -> str:
        return f"{moment(gate.opened_at):%Y-%m-%d %H:%M}"

    @admin.display(description=_("Why it is stuck"))
    def why_stuck(self, gate: Gate) -> str:
        row = _row(gate)
        return EMPTY if eligibility.outcome(row) else eligibility.stuck_cause(row, Router()) or EMPTY
