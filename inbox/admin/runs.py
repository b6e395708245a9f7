"""Runs: search, state, events, children and cancelling. Only what clients get is shown, never a run's raw state."""

import re
from dataclasses import replace
from typing import Any

from django.contrib import admin, messages
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Concat, Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from identity import callers
from identity.admin.base import actor
from identity.admin.display import badge, copyable, link, links, when
from identity.models import Account
from inbox import readable, wording
from inbox.admin import drawing
from inbox.admin.approvals import item_link, state_badge, votes
from inbox.admin.base import ReadOnlyAdmin, ReasonForm, paged, searched_once
from inbox.fields import names
from inbox.reports import text
from inbox.upkeep import calls
from inbox.upkeep.models import Retry
from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import TERMINAL, load_outline
from openwop_host.runs import actions, catalogue, finding, large_values, rows, searching, wire
from openwop_host.runs.models import Batch, Child, Event, Gate, Request, Run, Workflow, listed

PAYLOAD_CHARACTERS = 20_000
_RUN_ID = re.compile(r"(?:^|/|~2f|%2f|:)([0-9a-f]{32})(?![0-9a-f])")  # also inside an item's or event's id, or a URL
STATUSES = {
    "running": (_("Running"), "info"),
    "waiting-approval": (_("Waiting for approval"), "info"),
    "waiting-input": (_("Waiting for an answer"), "info"),
    "waiting-external": (_("Waiting for an event"), "info"),
    "paused": (_("Paused"), "warning"),
    "completed": (_("Completed"), "success"),
    "failed": (_("Failed"), "danger"),
    "cancelled": (_("Withdrawn"), ""),
}


def _status(status: str) -> str:
    return badge(*STATUSES.get(status, (status, "")))


def _outcome(outcome: str | None) -> str:
    return badge(*wording.REQUEST_OUTCOMES[outcome]) if outcome else ""


def _facts(run: Run, started_at: int, ended_at: int | None) -> list[tuple[Any, Any]]:
    request = Request.objects.filter(pk=calls.request_id_of(run)).first()
    workflow = reverse("admin:runs_workflow_change", args=[run.workflow_id], query={"version": run.definition_id})
    parent = run.lineage and reverse("admin:runs_run_change", args=[rows.parent_id(run.lineage)])
    retried = Retry.objects.filter(run=run.pk).first()
    facts = [
        (_("Outcome of the request"), request and _outcome(request.outcome)),
        (_("Run status"), _status(run.status)),
        (_("Workflow"), link(workflow, run.workflow_id)),
        (_("Owner"), links([run.owner])),
        (_("Started"), when(started_at)),
        (_("Ended"), ended_at and when(ended_at)),
        (_("Part of"), parent and link(parent, _("Its parent run"))),
        (_("Retry of"), retried and link(_page_of(retried.failed_id) or "", _("The run that failed"))),
        (_("Id"), copyable(wire.wire_id(run.pk))),
    ]
    return [fact for fact in facts if fact[1]]


def _of_request(column: str) -> Coalesce:
    own, retried = Request.objects.filter(pk=OuterRef("pk")), Retry.objects.filter(run=OuterRef("pk"))
    return Coalesce(Subquery(own.values(column)), Subquery(retried.values(f"request__{column}")))


def _gates(root_id: Any, run_id: Any) -> QuerySet[Gate]:
    return Gate.objects.filter(root_id=root_id, run_id=run_id).order_by("opened_at", "pk")


def _title(run: Any) -> str:
    return readable.unmasked(run.request_title or run.batch_title or run.gate_title or run.workflow_id)


class StatusFilter(admin.SimpleListFilter):
    title = _("Run status")
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(status, words) for status, (words, _tone) in STATUSES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        if (status := self.value()) not in STATUSES:
            return queryset
        return queryset.filter(finding.with_status(status))


class CallsFilter(admin.SimpleListFilter):
    title = _("Calls")
    parameter_name = "calls"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("failing", _("Failing after approval"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        return queryset.filter(pk__in=calls.failing_run_ids()) if self.value() else queryset


def _page_of(run_id: str | None) -> str | None:
    return run_id and reverse("admin:runs_run_change", args=[run_id])


def _failed_call(run_id: str) -> dict[str, Any] | None:
    run = rows.get_run(run_id)
    if not run or not (trouble := calls.trouble_of(run)):
        return None
    handled = Retry.objects.filter(failed=run_id).first()
    return {
        "name": catalogue.compiled(run.definition_id).nodes[trouble.node_id].name,
        "cause": calls.in_words(trouble.error),
        "reply": trouble.error.get("details", {}).get("body"),
        "attempts": trouble.attempts,
        "next_attempt": trouble.next_attempt and when(trouble.next_attempt),
        "obstacle": calls.why_no_retry(run, trouble),
        "may_repeat": calls.may_repeat(run, trouble),
        "is_child": bool(run.lineage),
        "is_handled": bool(handled),
        "retry": handled and _page_of(handled.run_id),
    }


def _act_on_call(request: HttpRequest, run_id: str) -> HttpResponse:
    actor_id = actor(request).pk
    try:
        match request.POST["call"]:
            case "retry":
                run_id = calls.retry(actor_id=actor_id, run_id=run_id)
                messages.success(request, _("This new run makes the call again. Reload to see how it went."))
            case "now":
                calls.try_now(actor_id=actor_id, run_id=run_id)
                messages.success(request, _("The call is being made. Reload to see how it went."))
            case "dismiss":
                calls.dismiss(actor_id=actor_id, run_id=run_id)
                messages.success(request, _("It is no longer counted among the failed calls."))
    except Refusal as refusal:
        messages.error(request, refusal.message)
    return redirect("admin:runs_run_change", run_id)


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["what", "workflow", "outcome", "stands", "owner", "started"]
    list_filter = [StatusFilter, CallsFilter]
    ordering = ["-pk"]
    sortable_by = ()
    search_fields = ["id"]
    empty_text = _("Nobody has asked for anything yet.")
    search_help_text = _("Id, workflow, owner, status or title")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        titled = Run.objects.annotate(
            request_outcome=_of_request("outcome"),
            request_title=_of_request("title"),
            batch_title=Subquery(Batch.objects.filter(pk=OuterRef("pk")).values("title")),
            gate_title=Subquery(_gates(OuterRef("root_id"), OuterRef("pk")).values("title")[:1]),
        )
        return titled.defer("state").select_related("owner")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not (words := searching.fold(search_term).strip()):
            return queryset, False
        if found := _RUN_ID.search(words):
            return queryset.filter(pk=found[1]), False
        name = words.removeprefix("user:").removeprefix("service:")
        owners = names.holding(Account.objects.all(), [name])
        workflows = list(Workflow.objects.filter(pk__icontains=words).values_list("pk", flat=True))
        tests = [Q(workflow_id__in=workflows)] if workflows else []
        tests += [finding.with_status(words)] if words in STATUSES else []
        tests += [
            Q(owner__in=listed(owners.values_list("pk", flat=True))),
            Q(pk__in=Batch.objects.filter(search__contains=words).values("pk")),
        ]
        if (gates := text.gates_with(words)) is not None:
            return searched_once(queryset, tests, gates.values()), False
        # A gate's id begins with its run's. With so many matches, the newest runs soon fill a page.
        own = Gate.objects.filter(pk__gt=OuterRef("pk"), pk__lt=Concat(OuterRef("pk"), Value("z")), run=OuterRef("pk"))
        return queryset.filter(Q(Exists(own.filter(search__contains=words)), *tests, _connector=Q.OR)), False

    def detail(self, request: HttpRequest, row: Run) -> HttpResponse:
        if "call" in request.POST:
            return _act_on_call(request, row.pk)
        form = ReasonForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            caller = replace(callers.from_session(actor(request).member), scopes=frozenset({"runs:admin"}))
            try:
                actions.cancel_run(caller, row.pk, form.cleaned_data["reason"])
            except Refusal as refusal:
                messages.error(request, refusal.message)
            else:
                messages.success(request, _("The run is withdrawn."))
            return redirect(request.path)
        state = load_outline(row.state)
        log = Event.objects.filter(run=row).order_by("sequence").annotate(shown=Left("payload", PAYLOAD_CHARACTERS))
        events = paged(request, "events", log.values("sequence", "type", "at", "node_id", "shown"))
        heads = ((event, large_values.beginning(event["shown"], PAYLOAD_CHARACTERS)) for event in events)
        below = Child.objects.filter(dispatch__run=row).order_by("dispatch__activation", "position")
        children = paged(request, "children", below.values_list("workflow_id", "run_id"))
        started = self.get_queryset(request).in_bulk([run_id for _workflow, run_id in children])
        items = paged(request, "items", _gates(row.root_id, row.pk))
        statuses = {node_id: node.status for node_id, node in state.nodes.items()}
        return self.page(
            request,
            "run",
            "operations",
            title=_title(row),
            facts=_facts(row, state.started_at, state.ended_at),
            call=_failed_call(row.pk),
            error=state.error,
            graph=drawing.draw(catalogue.compiled(row.definition_id), statuses),
            form=None if row.status in TERMINAL else form,
            item_page=items,
            items=[(item_link(gate), state_badge(gate), votes(gate.pk)) for gate in items],
            event_page=events,
            events=[
                event | {"at": when(event["at"]), "shown": head, "cut": len(head) == PAYLOAD_CHARACTERS}
                for event, head in heads
            ],
            child_page=children,
            children=[
                (self.what(child), workflow, self.stands(child))
                if (child := started.get(run_id))
                else (workflow, workflow, badge(_("Not started"), ""))
                for workflow, run_id in children
            ],
        )

    @admin.display(description=_("Run"))
    def what(self, run: Run) -> str:
        return link(reverse("admin:runs_run_change", args=[run.pk]), _title(run))

    @admin.display(description=_("Workflow"))
    def workflow(self, run: Run) -> str:
        return run.workflow_id

    @admin.display(description=_("Outcome"))
    def outcome(self, run: Any) -> str:
        return _outcome(run.request_outcome)

    @admin.display(description=_("Run status"))
    def stands(self, run: Run) -> str:
        return _status(run.status)

    @admin.display(description=_("Started"))
    def started(self, run: Run) -> str:
        return when(int(run.pk[:14], 16) // 1000)  # see `new_run_id`
