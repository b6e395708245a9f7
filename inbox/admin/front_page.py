"""The admin's front page: first steps, what needs attention, and how busy each group is."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from identity.admin.base import page
from identity.admin.display import when
from identity.models import Account, Group
from inbox.admin import jobs, workflows
from inbox.admin.base import Names
from inbox.notifications.models import MailServer, Notice
from inbox.upkeep import calls, stuck, workload
from inbox.upkeep.models import OpenStep
from openwop_host.jobs.outbox import now_ms
from openwop_host.runs.models import Request, is_live
from openwop_host.webhooks.models import Delivery, Subscription


class Figure(NamedTuple):
    name: str
    number: int
    note: str
    url: str
    tone: str = "danger"


def show(request: HttpRequest) -> HttpResponse:
    first_steps = None if Request.objects.filter(outcome="approved").exists() else _first_steps()
    stuck_count, steps = stuck.steps().count(), reverse("admin:runs_gate_changelist") + "?state="
    counted = OpenStep.objects.aggregate(  # which that has brought up to date
        open=Count("opened_at", filter=is_live()), overdue=Count("opened_at", filter=stuck.is_overdue())
    )
    usual = [
        Figure(_("Open"), counted["open"], _("Waiting for an answer"), steps + "open", ""),
        Figure(_("Overdue"), counted["overdue"], _("Late, or over a week old"), steps + "overdue", "warning"),
        Figure(_("Stuck"), stuck_count, _("Too few people can decide"), steps + "stuck"),
    ]
    unsafe, opened = workflows.needing_attention()
    busiest, counted_at = workload.busiest_groups()
    troubles = _troubles(len(unsafe), len(opened))
    return page(
        request,
        "admin/index.html",
        first_steps=first_steps,
        mail_is_on=settings.INBOX_MAIL_IS_ON,
        figures=[*usual, *(figure for figure in troubles if figure.number)],
        all_well=[figure.name for figure in troubles if not figure.number],
        is_used=not first_steps or first_steps[2][0],
        unsafe=unsafe,
        opened=opened,
        counted_at=counted_at and when(counted_at),
        days=workload.DAYS,
        charts=None if busiest is None else _charts(busiest),
    )


def _first_steps() -> list[tuple[bool, str, str, str, str]]:
    people = Account.objects.filter(kind=Account.Kind.PERSON, is_active=True)
    groups = Group.objects.order_by("pk")
    group, filled = groups.first(), groups.filter(user__is_active=True).exists()
    return [
        (
            people[1:].exists(),
            _("Add a colleague"),
            _("Nobody approves their own request, so it takes two. You get a link to send them."),
            _("Add a person"),
            reverse("admin:identity_person_add"),
        ),
        (
            filled,
            _("Put them in a group"),
            _("Requests go to a team, such as Finance, so that they never depend on one person."),
            _("Add members") if group else _("Add a group"),
            reverse("admin:identity_group_change", args=[group.pk]) if group else reverse("admin:identity_group_add"),
        ),
        (
            Request.objects.exists(),
            _("Ask that group for something"),
            _("Use the form now. A program can ask the same way later, with a service account's key."),
            _("New request"),
            reverse("requests:new", query={"workflow": "approval"}),
        ),
        (
            False,
            _("Have it approved"),
            _("Your colleague signs in and finds it in their inbox."),
            _("See what is open"),
            reverse("admin:runs_gate_changelist", query={"state": "open"}),
        ),
    ]


def _troubles(unsafe: int, opened: int) -> list[Figure]:
    def listed(model: str, **query: str) -> str:
        return reverse(f"admin:{model}_changelist", query=query)

    registered = Subscription.objects.filter(removed_at=None)
    dead = Delivery.objects.filter(state=Delivery.State.DEAD, subscription__in=registered).count()
    mail = Notice.objects.exclude(error="")
    if MailServer.objects.exclude(error="").exists():
        mail |= Notice.objects.filter(due_at__lte=now_ms())
    failing = mail.count() if settings.INBOX_MAIL_IS_ON else 0
    failed_calls = len(calls.failing_run_ids())
    return [
        Figure(
            _("Failed calls"), failed_calls, _("Approved, but not carried out"), listed("runs_run", calls="failing")
        ),
        Figure(
            _("Dead letters"), dead, _("Events that a webhook never took"), listed("webhooks_delivery", state="dead")
        ),
        Figure(_("Failing mail"), failing, _("Notices refused or held up"), listed("notices_mailserver")),
        Figure(_("Failed jobs"), jobs.troubled().count(), _("Given up, or being retried"), listed("jobs_job")),
        Figure(_("Unsafe workflows"), unsafe, _("They cannot be started"), "#unsafe"),
        Figure(_("Workflows to review"), opened, _("The upgrade opened them to everyone"), "#opened", "warning"),
    ]


def _duration(ms: float) -> str:
    for unit, words in ((stuck.DAY_MS, _("%.1f days")), (3_600_000, _("%.1f h")), (60_000, _("%.0f min"))):
        if ms >= unit:
            return words % (ms / unit)
    return _("%.0f s") % (ms / 1000)


def _charts(groups: list[workload.Bar]) -> list[dict[str, Any]]:
    names = Names(group for group, *_rest in groups if group)
    labels = [names.of([group]) if group else _("Named people") for group, *_rest in groups]

    def chart(title: str, values: list[Any], written: Callable[[Any], str]) -> dict[str, Any]:
        longest = max(filter(None, values), default=1)
        bars = [
            (label, _("None decided") if value is None else written(value), f"{100 * (value or 0) / longest:.1f}%")
            for label, value in zip(labels, values, strict=True)
        ]
        return {"title": title, "bars": bars}

    return [
        chart(_("Requests by group or role"), [volume for _group, volume, _wait in groups], "{:,}".format),
        chart(_("Median time to a decision"), [wait for *_rest, wait in groups], _duration),
    ]
