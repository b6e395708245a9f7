"""Jobs that failed. A payload is never shown, since it can hold an address with a secret."""

import re
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from identity import audit
from identity.admin.base import action, actor
from identity.admin.display import badge, when
from inbox.admin.base import ReadOnlyAdmin, row_button
from openwop_host.engine.masking import MASK
from openwop_host.engine.values import loads
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job

_ADDRESS = re.compile(r"://[^\s'\"]+")


def troubled() -> QuerySet[Job]:
    return Job.objects.exclude(error="", due_at__isnull=False)


@transaction.atomic
def try_again(*, actor_id: int, jobs: QuerySet[Job]) -> int:
    """Only jobs that were given up: any other may be running at this moment, and comes round by itself."""
    given_up = list(jobs.filter(due_at=None).select_for_update())
    for job in given_up:
        outbox.schedule(job.kind, job.key.partition(":")[2], loads(job.payload), lease_ms=job.lease_ms)
        audit.record(actor_id, "job.retried", f"job:{job.key}"[:300], attempts=job.attempts)
    return len(given_up)


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["job", "state", "attempts", "last_error", "next_attempt"]
    ordering = [F("due_at").asc(nulls_first=True), "key"]
    sortable_by = ()
    actions = ["retry"]
    empty_text = _("No job has failed.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Job]:
        return troubled()

    def detail(self, request: HttpRequest, row: Job) -> HttpResponse:
        if request.method == "POST":
            self.retry(request, troubled().filter(pk=row.pk))
        return redirect("admin:jobs_job_changelist")

    @action(_("Try again"))
    def retry(self, request: HttpRequest, selected: QuerySet[Job]) -> None:
        if count := try_again(actor_id=actor(request).pk, jobs=selected):
            messages.success(request, _("Jobs queued again: %d.") % count)
        else:
            messages.info(request, _("These jobs are still being retried, at most five minutes apart."))

    @admin.display(description=_("Job"))
    def job(self, job: Job) -> str:
        return job.key

    @admin.display(description=_("State"))
    def state(self, job: Job) -> Any:
        return badge(_("Retrying"), "warning") if job.due_at else badge(_("Given up"), "danger")

    @admin.display(description=_("Last error"))
    def last_error(self, job: Job) -> str:
        return _ADDRESS.sub(f"://{MASK}", job.error)[:1000]  # an unexpected error may quote the payload's address

    @admin.display(description=_("Next attempt"))
    def next_attempt(self, job: Job) -> str:
        if job.due_at:
            return when(job.due_at)
        address = reverse("admin:jobs_job_change", args=[job.pk])
        return row_button(address, _("Try again"))
