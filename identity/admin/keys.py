"""API keys: issued, looked at and revoked, never edited."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.decorators import action, display

from identity import actions, callers
from identity.admin import pickers
from identity.admin.base import SecretAdmin, actor, links
from identity.models import ApiKey, Role


class IssueForm(forms.ModelForm):
    owner = pickers.One("accounts", help_text=_("The person or service that the key acts as."))
    scopes = forms.MultipleChoiceField(
        choices=[(scope, f"{scope} · {meaning}") for scope, meaning in callers.SCOPES.items()],
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
        required=False,
        help_text=_("With none ticked, a service gets %(service)s, and a person gets %(person)s.")
        % {"service": ", ".join(callers.SERVICE_SCOPES), "person": ", ".join(callers.PERSON_SCOPES)},
    )
    workflows = forms.CharField(
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        help_text=_("Limit the key to these workflow ids, separated by spaces. Empty means all."),
    )
    days = forms.IntegerField(
        label=_("Days until it expires"),
        min_value=1,
        max_value=3650,
        required=False,
        widget=widgets.UnfoldAdminIntegerFieldWidget,
        help_text=_("Empty means never."),
    )

    def _post_clean(self) -> None:
        """`issue_key` builds and validates the row."""


def _moment(at: datetime | None) -> Any:
    return format_html("<time>{}</time>", f"{timezone.localtime(at):%Y-%m-%d %H:%M %Z}") if at else _("Never")


@admin.register(ApiKey)
class KeyAdmin(SecretAdmin):
    form = IssueForm
    search_fields = ["prefix", "label", "owner__email", "owner__service_name", "owner__name"]
    list_display = ["__str__", "label", "owner_link", "status", "scopes", "last_use", "expiry"]
    list_select_related = ["owner"]
    actions = ["revoke_selected"]
    actions_detail = ["revoke"]
    add_fieldsets = [(None, {"fields": ["owner", "label", "scopes", "workflows", "days"]})]
    fields = ["ref_to_copy", "prefix", "label", "owner_link", "status", "scopes", "workflows"]
    fields += ["created_at", "last_use", "expiry", "revoked_at", "history"]

    def issue(self, request: HttpRequest, data: dict[str, Any]) -> tuple[ApiKey, str]:
        return actions.issue_key(
            actor=actor(request),
            owner=data["owner"],
            label=data["label"],
            scopes=data["scopes"],
            workflows=data["workflows"].replace(",", " ").split(),
            expires_at=timezone.now() + timedelta(days=data["days"]) if data["days"] else None,
        )

    def secret_page(self, request: HttpRequest, row: ApiKey, secret: str) -> HttpResponse:
        text = _("Clients send it in the Authorization header, after the word Bearer.")
        return self.page(request, "secret", title=_("API key for %s") % row.owner, secret=secret, text=text)

    @admin.display(description=_("Owner"))
    def owner_link(self, key: ApiKey) -> str:
        return links([key.owner])

    @display(description=_("Status"), label={"active": "success", "expired": "warning", "revoked": "danger"})
    def status(self, key: ApiKey) -> str:
        if key.revoked_at:
            return "revoked"
        return "expired" if key.expires_at and key.expires_at <= timezone.now() else "active"

    @admin.display(description=_("Last used"), ordering="last_used_at")
    def last_use(self, key: ApiKey) -> Any:
        return _moment(key.last_used_at)

    @admin.display(description=_("Expires"), ordering="expires_at")
    def expiry(self, key: ApiKey) -> Any:
        return _moment(key.expires_at)

    def has_revoke_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self.row(request, object_id).revoked_at

    @action(description=_("Revoke"), permissions=["revoke"], icon="block")
    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.revoke_selected(request, ApiKey.objects.filter(pk=object_id))

    @admin.action(description=_("Revoke"))
    def revoke_selected(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> HttpResponse:
        def revoke() -> None:
            for key in keys:
                actions.revoke_key(actor=actor(request), key=key)

        return self.confirm(
            request,
            revoke,
            weakened=Role.objects.filter(key="approver"),  # a service holds it through its key
            title=_("Revoke these keys?"),
            rows=keys,
            text=_("They are refused from the next request on. This cannot be undone."),
            button=_("Revoke"),
            variant="danger",
            done=_("Revoked."),
        )
