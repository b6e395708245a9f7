"""The audit log, read-only for everyone."""

import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from identity.admin.base import ActionAdmin, links
from identity.models import AuditEntry


@admin.register(AuditEntry)
class AuditAdmin(ActionAdmin):
    ordering = ["-pk"]
    search_fields = ["action", "target", "details", "actor__email", "actor__name", "actor__service_name"]
    list_display = ["when", "who", "action", "target", "summary"]
    list_filter = ["at"]
    list_select_related = ["actor"]
    fields = ["when", "who", "action", "target", "all_details"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    @admin.display(description=_("When (UTC)"), ordering="pk")
    def when(self, entry: AuditEntry) -> str:
        return format_html('<time datetime="{}">{}</time>', entry.at.isoformat(), f"{entry.at:%Y-%m-%d %H:%M:%S}")

    @admin.display(description=_("Who"))
    def who(self, entry: AuditEntry) -> Any:
        return links([entry.actor]) if entry.actor else _("The server")

    @admin.display(description=_("Details"))
    def summary(self, entry: AuditEntry) -> str:
        details = json.loads(entry.details).items()
        return Truncator(", ".join(f"{name}: {value}" for name, value in details if value)).chars(90)

    @admin.display(description=_("Details"))
    def all_details(self, entry: AuditEntry) -> str:
        return format_html(
            '<pre class="details">{}</pre>', json.dumps(json.loads(entry.details), indent=2, ensure_ascii=False)
        )
