"""Webhooks and their deliveries. Only a URL's host is shown, since its path can hold a secret."""

from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity.admin.base import action, actor
from identity.admin.display import badge, joined, link, links, when
from inbox.admin.base import ReadOnlyAdmin, row_button
from openwop_host.webhooks import actions, audience
from openwop_host.webhooks.models import Delivery, Subscription

_STATES = {
    "pending": (_("Pending"), "warning"),
    "delivered": (_("Delivered"), "success"),
    "dead": (_("Dead letter"), "danger"),
    "dropped": (_("Dropped"), ""),
}


def _host(subscription: Subscription) -> str:
    return urlsplit(subscription.url).netloc


@admin.register(Subscription)
class SubscriptionAdmin(ReadOnlyAdmin):
    list_display = ["receiver", "owner", "event_types", "state", "backlog", "registered"]
    ordering = ["-created_at"]
    sortable_by = ()
    actions = ["remove"]
    empty_text = _("A program registers a webhook through the API, with a key that has the scope webhooks:manage.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subscription]:
        counts = {state: Count("deliveries", filter=Q(deliveries__state=state)) for state in ("pending", "dead")}
        return Subscription.objects.filter(removed_at=None).select_related("key__owner").annotate(**counts)

    @action(_("Remove"), tone="danger")
    def remove(self, request: HttpRequest, selected: QuerySet[Any]) -> HttpResponse:
        def remove() -> None:
            for subscription in selected:
                actions.remove(actor(request).pk, subscription)

        waiting = {state: sum(getattr(row, state) for row in selected) for state in ("pending", "dead")}
        lost = _("Deliveries that are dropped: %(pending)d. Dead letters that can never be sent again: %(dead)d.")
        return self.confirm(
            request,
            remove,
            title=ngettext("Remove this webhook?", "Remove these webhooks?", len(selected)),
            rows=[f"{_host(row)} ({row.key.owner})" for row in selected[:50]],
            text=_("The receiver is told of no more events. Only its program can register it again."),
            cautions=[lost % waiting] if any(waiting.values()) else [],
            button=_("Remove"),
            tone="danger",
            done=_("Webhooks removed: %d.") % len(selected),
        )

    @admin.display(description=_("Receiver"))
    def receiver(self, row: Subscription) -> str:
        return link(f"{reverse('admin:webhooks_delivery_changelist')}?q={row.pk}", _host(row))

    @admin.display(description=_("Owner and key"))
    def owner(self, row: Subscription) -> str:
        return joined([links([row.key.owner]), links([row.key])])

    @admin.display(description=_("Events"))
    def event_types(self, row: Subscription) -> str:
        return ", ".join(row.events.split())

    @admin.display(description=_("State"))
    def state(self, row: Subscription) -> str:
        return badge(_("Active"), "success") if audience.in_force(row.pk) else badge(_("Key not valid"), "danger")

    @admin.display(description=_("Deliveries"))
    def backlog(self, row: Any) -> str:
        return _("%(pending)d pending, %(dead)d dead") % {"pending": row.pending, "dead": row.dead}

    @admin.display(description=_("Registered"))
    def registered(self, row: Subscription) -> str:
        return when(row.created_at)


class StateFilter(admin.SimpleListFilter):
    title = _("State")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(state, label) for state, (label, _tone) in _STATES.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset.filter(state=self.value()) if self.value() in _STATES else queryset


@admin.register(Delivery)
class DeliveryAdmin(ReadOnlyAdmin):
    list_display = ["event", "receiver", "progress", "attempts", "answer", "ended", "again"]
    list_filter = [StateFilter]
    list_select_related = ["subscription"]
    search_fields = ["subscription__id__exact", "run__id__exact", "type__exact"]
    search_help_text = _("A webhook's id, a run's id or an event type")
    ordering = ["-id"]
    sortable_by = ()
    actions = ["send_again"]
    empty_text = _("Nothing has been sent to a webhook yet.")

    def detail(self, request: HttpRequest, row: Delivery) -> HttpResponse:
        if request.method == "POST":
            self.send_again(request, Delivery.objects.filter(pk=row.pk))
        return redirect("admin:webhooks_delivery_changelist")

    @action(_("Send again"))
    def send_again(self, request: HttpRequest, selected: QuerySet[Delivery]) -> None:
        if count := actions.send_again(actor(request).pk, selected):
            messages.success(request, _("Deliveries queued again: %d.") % count)
        else:
            messages.info(request, _("Nothing was queued: these are pending, or their webhook is not active."))

    @admin.display(description=_("Event"))
    def event(self, row: Delivery) -> str:
        return link(reverse("admin:runs_run_change", args=[row.run_id]), row.type)

    @admin.display(description=_("Receiver"))
    def receiver(self, row: Delivery) -> str:
        return _host(row.subscription)

    @admin.display(description=_("State"))
    def progress(self, row: Delivery) -> str:
        return badge(*_STATES[row.state])

    @admin.display(description=_("Last answer"))
    def answer(self, row: Delivery) -> str:
        return f"HTTP {row.last_status}" if row.last_status else row.error

    @admin.display(description=_("Ended"))
    def ended(self, row: Delivery) -> str:
        return when(row.ended_at) if row.ended_at else ""

    @admin.display(description=_("Next attempt"))
    def again(self, row: Delivery) -> Any:
        if row.due_at is not None:
            return when(row.due_at) if row.due_at else _("Queued")
        if row.subscription.removed_at:
            return ""
        address = reverse("admin:webhooks_delivery_change", args=[row.pk])
        return row_button(address, _("Send again"))
