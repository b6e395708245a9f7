"""The admin's pages for retention periods and legal holds."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Count, Max, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import authority
from identity.admin.base import Button, Pages, action, actor, answers_to
from identity.admin.display import link, when
from inbox import readable
from inbox.admin.base import ReadOnlyAdmin, ReasonForm
from inbox.retention.forms import HoldForm, PeriodForm, name_of
from openwop_host.jobs import outbox
from openwop_host.retention import holds, periods
from openwop_host.retention.models import INSTALLATION, Hold, Period
from openwop_host.runs.models import Request

_HELD = Q(hold__isnull=False) | Q(parent__hold__isnull=False)


def request_link(request: Request) -> str:
    return link(reverse("requests:show", args=[request.pk]), readable.unmasked(request.title))


def hold_of(request: Request) -> str:
    if holds.is_held(request):
        return link(reverse("admin:retention_hold_changelist"), _("On hold"))
    place = reverse("admin:retention_hold_add", query={"request": request.pk})
    return "" if request.purged_at else link(place, _("Place a hold"))


def _in_words(days: int | None) -> str:
    return str(_("For ever")) if days is None else _("%s days") % f"{days:,}"


def _preview(days: periods.Days) -> dict[str, Any]:
    """Of all periods together, since that is what would be deleted."""
    past = periods.past(days, outbox.now_ms() + periods.GRACE_MS)
    going = past.exclude(_HELD)
    counted = going.values("workflow_id").annotate(count=Count("pk"), first=Min("decided_at"), last=Max("decided_at"))
    rows = [
        (name_of(e["workflow_id"]), e["count"], when(e["first"]), when(e["last"])) for e in counted.order_by("-count")
    ]
    newest = [(request_link(each), when(each.decided_at or 0)) for each in going.order_by("-decided_at")[:5]]
    return {"rows": rows, "total": sum(row[1] for row in rows), "held": past.filter(_HELD).count(), "newest": newest}


@admin.register(Period)
class PeriodAdmin(Pages):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        stored = {each.workflow_id: each for each in Period.objects.select_related("set_by").order_by("workflow_id")}
        listed: dict[str, Period | None] = {INSTALLATION: None, **stored}
        rows = [
            {
                "name": link(reverse("admin:retention_period_add", query={"workflow": key}), name_of(key)),
                "kept": _in_words(period.days if period else None),
                "by": period and period.set_by,
                "at": period and when(period.set_at),
            }
            for key, period in listed.items()
        ]
        starts_at = max((each.starts_at for each in stored.values() if each.days), default=0)
        return self.page(
            request,
            "periods",
            "retention",
            rows=rows,
            is_on=bool(starts_at),
            starts=when(starts_at) if starts_at > outbox.now_ms() else "",
            emptied=Request.objects.exclude(purged_at=None).count(),
            waiting=periods.past(periods.stored(), outbox.now_ms()).count(),
            buttons=[Button(_("Set a period"), self.url("add"), "primary")],
        )

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        workflow_id, days = request.GET.get("workflow", INSTALLATION), periods.stored()
        keep = "ever" if workflow_id in days and not days[workflow_id] else "days"
        initial = {"workflow": workflow_id, "keep": keep, "days": days.get(workflow_id)}
        form, context = PeriodForm(request.POST or None, initial=initial), dict[str, Any]()
        if form.is_valid():
            data, outcome = form.cleaned_data, form.outcome()
            previewed = repr(sorted(outcome.items()))  # so that what is confirmed is what was shown
            if request.POST.get("confirmed") == previewed:
                with authority.change():
                    if data["keep"] == "default":
                        periods.remove_period(actor=actor(request), workflow_id=data["workflow"])
                    else:
                        periods.set_period(
                            actor=actor(request), workflow_id=data["workflow"], days=outcome[data["workflow"]]
                        )
                messages.success(request, _("Saved."))
                return HttpResponseRedirect(self.list_url)
            kept = outcome.get(data["workflow"], outcome.get(INSTALLATION))
            context = {
                "preview": _preview(outcome),
                "previewed": previewed,
                "kept": kept,
                "name": name_of(data["workflow"]),
            }
        return self.page(request, "period", "retention", title=_("Set a period"), form=form, **context)


@admin.register(Hold)
class HoldAdmin(ReadOnlyAdmin):
    list_display = ["what", "reason", "placed_by", "placed"]
    list_select_related = ["request", "placed_by"]
    ordering = ["-placed_at"]
    sortable_by = ()
    search_fields = ["reason", "request__title"]
    actions = ["release"]
    add_title = _("Place a hold")
    empty_text = _("No request is on hold.")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = HoldForm(request.POST or None, initial={"requests": request.GET.get("request", "")})
        if form.is_valid():
            try:
                data = form.cleaned_data
                count = holds.place(actor=actor(request), request_ids=data["requests"], reason=data["reason"])
            except ValidationError as error:
                form.add_error("requests", error)
            else:
                done = ngettext("%d more request is on hold.", "%d more requests are on hold.", count)
                messages.success(request, done % count)
                return HttpResponseRedirect(self.list_url)
        return self.page(request, "form_page", title=self.add_title, form=form, button=_("Place hold"))

    @action(_("Release"), tone="danger")
    def release(self, request: HttpRequest, selected: QuerySet[Hold]) -> HttpResponse:
        form, ids = ReasonForm(answers_to(request)), list(selected.values_list("pk", flat=True))
        past = periods.past(periods.stored(), outbox.now_ms()).filter(hold__in=selected).count()
        caution = ngettext(
            "%d of them is past its period, and will lose its content within the hour.",
            "%d of them are past their period, and will lose their content within the hour.",
            past,
        )
        return self.confirm(
            request,
            lambda: holds.release(actor=actor(request), request_ids=ids, reason=form.cleaned_data["reason"]),
            form=form,
            title=ngettext("Release %d request?", "Release %d requests?", len(ids)) % len(ids),
            rows=selected,
            text=_("Retention and erasure then apply to them again."),
            cautions=[caution % past] if past else [],
            button=_("Release"),
            tone="danger",
            done=_("Released."),
        )

    @admin.display(description=_("Request"))
    def what(self, hold: Hold) -> str:
        return request_link(hold.request)

    @admin.display(description=_("Since"))
    def placed(self, hold: Hold) -> str:
        return when(hold.placed_at)
