"""What the inbox itself keeps of a request that has lost its content, or of a person who is erased."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from inbox.lists.models import BulkDecision, Prompt, Visit
from inbox.models import PeopleUpload, Snooze
from inbox.notifications.models import MailServer, Notice, Preference
from inbox.reports import index
from inbox.reports.models import Export
from openwop_host.jobs.models import Job
from openwop_host.retention.traces import Traces

_MAILS = ("invitation", "password-reset", "sign-in-notice")


def request_emptied(request_id: str, **signal: Any) -> None:
    Visit.objects.filter(request=request_id).delete()
    index.mark([request_id])
    index.hurry()


def person_erased(traces: Traces, request_ids: Iterable[str], **signal: Any) -> None:
    for model in (Notice, Preference, Prompt, Snooze, Visit):
        model._default_manager.filter(person=traces.person).delete()
    Job.objects.filter(traces.in_column("payload"), kind__in=_MAILS).delete()
    MailServer.objects.filter(traces.in_column("error")).update(error="It refused a mail.")
    running = [key.partition(":")[2] for key in Job.objects.filter(kind="bulk").values_list("pk", flat=True)]
    BulkDecision.objects.filter(Q(voter=traces.person) | traces.in_column("lines")).exclude(pk__in=running).delete()
    # Spreadsheets cannot be searched, and these are kept only for some days.
    PeopleUpload.objects.exclude(state=PeopleUpload.State.RUNNING).delete()
    Export.objects.all().delete()
    index.mark(request_ids)
    index.hurry()
