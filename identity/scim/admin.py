"""SCIM connections: made, given a new secret and revoked, never edited."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action, display

from identity.admin.base import ActionAdmin, actor
from identity.admin.site import SECTIONS
from identity.scim import connections
from identity.scim.models import Connection, ScimGroup, ScimUser

SECTIONS[0]["items"].append(
    {
        "title": _("SCIM connections"),
        "icon": "sync",
        "summary": _("Let a directory add and remove people and groups."),
        "link": reverse_lazy("admin:scim_connection_changelist"),
    }
)


@admin.register(Connection)
class ConnectionAdmin(ActionAdmin):
    ordering = ["-pk"]
    list_display = ["__str__", "provider", "status", "people", "groups", "last_used_at"]
    list_select_related = ["provider"]
    actions_detail = ["rotate", "revoke"]
    add_fieldsets = [(None, {"fields": ["provider", "label"]})]
    fields = ["label", "provider", "status", "address", "people", "groups", "created_at", "last_used_at", "history"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_form(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        return super().get_form(request, obj, **({**kwargs, "fields": []} if obj else kwargs))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # Saving always leads to the page with the secret.
        context |= {"show_save_and_continue": False, "show_save_and_add_another": False}
        return super().render_change_form(request, context, *args, **kwargs)

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Connection:
        connection, secret = connections.create(actor=actor(request), **form.cleaned_data)
        request.issued_secret = secret  # type: ignore[attr-defined]
        return connection

    def response_add(self, request: HttpRequest, obj: Connection, post_url_continue: str | None = None) -> HttpResponse:
        return self._secret_page(request, obj, request.issued_secret)  # type: ignore[attr-defined]

    def _secret_page(self, request: HttpRequest, connection: Connection, secret: str) -> HttpResponse:
        text = _("Give it to the identity provider as the bearer token for %s") % self.address(connection)
        return self.page(request, "secret", title=_("SCIM secret for %s") % connection, secret=secret, text=text)

    @admin.display(description=_("Address"))
    def address(self, connection: Connection) -> str:
        return f"{settings.INBOX_BASE_URL}/scim/v2/"

    @admin.display(description=_("People"))
    def people(self, connection: Connection) -> int:
        return ScimUser.objects.filter(connection=connection).count()

    @admin.display(description=_("Groups"))
    def groups(self, connection: Connection) -> int:
        return ScimGroup.objects.filter(connection=connection).count()

    @display(description=_("Status"), label={"active": "success", "revoked": "danger"})
    def status(self, connection: Connection) -> str:
        return "active" if connection.enabled else "revoked"

    def has_rotate_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self.has_add_permission(request)

    @action(description=_("New secret"), permissions=["rotate"], icon="key")
    def rotate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: self._secret_page(request, row, connections.rotate(actor=actor(request), connection=row)),
            title=_("Give this connection a new secret?"),
            rows=[row],
            text=_("The old secret stops working at once. A revoked connection becomes active again."),
            button=_("Make a new secret"),
        )

    def has_revoke_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self.has_add_permission(request) and self.row(request, object_id).enabled

    @action(description=_("Revoke"), permissions=["revoke"], icon="block")
    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: connections.revoke(actor=actor(request), connection=row),
            title=_("Revoke this connection?"),
            rows=[row],
            text=_("Its people and groups stay as they are, so leavers will no longer be deactivated here."),
            button=_("Revoke"),
            variant="danger",
            done=_("Revoked."),
        )
