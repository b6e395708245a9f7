"""SCIM connections: made, given a new secret and revoked, never edited."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from identity.admin.base import SecretAdmin, action, actor, show_secret
from identity.admin.display import badge, copyable
from identity.scim import connections
from identity.scim.models import Connection, ScimGroup, ScimUser


def _address() -> str:
    return f"{settings.INBOX_BASE_URL}/scim/v2/"


@admin.register(Connection)
class ConnectionAdmin(SecretAdmin):
    list_display = ["__str__", "provider", "status", "people", "groups", "last_used_at"]
    list_select_related = ["provider"]
    empty_text = _("Add an identity provider first, and then connect its directory here.")
    actions_detail = ["rotate", "revoke"]
    add_fieldsets = [(None, {"fields": ["provider", "label"]})]
    fields = ["label", "provider", "status", "address", "people", "groups", "created_at", "last_used_at", "history"]

    def issue(self, request: HttpRequest, data: dict[str, Any]) -> tuple[Connection, str]:
        return connections.create(actor=actor(request), **data)

    def secret_page(self, request: HttpRequest, row: Connection, secret: str) -> HttpResponse:
        text = _("Give it to the identity provider as the bearer token for %s") % _address()
        return show_secret(
            request, title=_("SCIM secret for %s") % row, secret=secret, text=text, back=self.url("change", row.pk)
        )

    @admin.display(description=_("Address"))
    def address(self, connection: Connection) -> str:
        return copyable(_address())

    @admin.display(description=_("People"))
    def people(self, connection: Connection) -> int:
        return ScimUser.objects.filter(connection=connection).count()

    @admin.display(description=_("Groups"))
    def groups(self, connection: Connection) -> int:
        return ScimGroup.objects.filter(connection=connection).count()

    @admin.display(description=_("Status"))
    def status(self, connection: Connection) -> str:
        return badge(_("Active"), "success") if connection.enabled else badge(_("Revoked"))

    @action(_("New secret"))
    def rotate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: self.secret_page(request, row, connections.rotate(actor=actor(request), connection=row)),
            title=_("Give this connection a new secret?"),
            rows=[row],
            text=_("The old secret stops working at once. A revoked connection becomes active again."),
            button=_("Make a new secret"),
        )

    def has_revoke_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self.row(request, object_id).enabled

    @action(_("Revoke"), permissions=["revoke"], tone="danger")
    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: connections.revoke(actor=actor(request), connection=row),
            title=_("Revoke this connection?"),
            rows=[row],
            text=_("Its people and groups stay as they are, so leavers will no longer be deactivated here."),
            button=_("Revoke"),
            tone="danger",
            done=_("Revoked."),
        )
