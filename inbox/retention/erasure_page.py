"""The page behind a leaver's Erase button: the question, and then how it went."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from identity.admin.base import Pages, actor
from identity.admin.display import when
from identity.models import Account
from inbox import wording
from inbox.admin.base import paged
from inbox.retention.admin import request_link
from openwop_host.jobs.models import Job
from openwop_host.retention import erasing, holds
from openwop_host.retention.models import Erasure
from openwop_host.retention.traces import pseudonym
from openwop_host.runs.models import Request


def show(pages: Pages, request: HttpRequest, person: Account) -> HttpResponse:
    erasure = Erasure.objects.filter(person=person).first()
    if erasure and not (erasure.state == Erasure.State.REFUSED and "again" in request.GET):
        return _progress(pages, request, erasure)

    def order() -> HttpResponse:
        erasing.order_as_job(actor=actor(request), person=person)
        return HttpResponseRedirect(request.path)

    text = _(
        "They become “%s” in their account, their votes, the history of requests and the audit log. Their links to "
        "identity providers are removed. What people wrote in a request stays, and you get a list of where that "
        "mentions them. Nothing is erased while they have had any part in a request that is open or on hold, even one "
        "that was passed on to someone else."
    )
    return pages.confirm(
        request,
        order,
        title=_("Erase %s?") % person,
        rows=[person],
        text=text % pseudonym(person)[0],
        cautions=[_("This cannot be undone, and they can never be reactivated.")],
        button=_("Erase for good"),
        tone="danger",
    )


def _progress(pages: Pages, request: HttpRequest, erasure: Erasure) -> HttpResponse:
    page = paged(request, "page", erasure.requests)
    rows = [
        (request_link(each), wording.REQUEST_OUTCOMES[each.outcome], holds.is_held(each), when(each.created_at))
        for each in Request.objects.filter(pk__in=page.object_list).order_by("pk")
    ]
    job = Job.objects.filter(pk=f"erase:{erasure.pk}").first()
    return pages.page(
        request,
        "erasure",
        "retention",
        title=_("Erasure of %s") % erasure.person,
        erasure=erasure,
        ordered=when(erasure.ordered_at),
        has_failed=bool(job and job.error),
        page=page,
        rows=rows,
    )
