"""API keys: issued, looked at, rotated and revoked, never edited."""

import json
import shlex
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import actions, callers
from identity.admin.base import SecretAdmin, action, actor, answers_to, show_secret
from identity.admin.display import badge, joined, link, links, value_of
from identity.models import Account, ApiKey, Role
from inbox.admin.base import PickerFilter
from inbox.fields.picker import PickerField
from inbox.upkeep import key_rotation
from openwop_host.runs import catalogue
from openwop_host.runs.models import Workflow

_SAMPLES = {"string": "text", "number": 1, "integer": 1, "boolean": True, "array": [], "object": {}}


def _workflow_choices() -> list[tuple[str, str]]:
    stored = Workflow.objects.order_by("pk").values_list("pk", "current")
    return [(name, _with_note(catalogue.compiled(digest).document["name"], name)) for name, digest in stored]


def _with_note(words: str, note: str) -> str:
    return format_html('<span>{} <span class="muted small">{}</span></span>', words, note)


class IssueForm(forms.ModelForm):
    owner = PickerField(
        kinds=["service", "user"], multiple=False, help_text=_("The service or person that the key acts as.")
    )
    scopes = forms.MultipleChoiceField(
        label=_("It may"),
        choices=[(scope, _with_note(meaning, scope)) for scope, meaning in callers.SCOPES.items()],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text=_("With none ticked, a service may start, read and cancel its runs, and a person may decide."),
    )
    workflows = forms.MultipleChoiceField(
        label=_("Only these workflows"),
        choices=_workflow_choices,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text=_("With none ticked, it can use them all."),
    )
    days = forms.IntegerField(
        label=_("Days until it expires"), min_value=1, max_value=3650, required=False, help_text=_("Empty means never.")
    )

    def _post_clean(self) -> None:
        """`issue_key` builds and validates the row."""


class OverlapForm(forms.Form):
    hours = forms.TypedChoiceField(
        label=_("The old key keeps working"),
        coerce=int,
        initial=24,
        choices=[(1, _("For an hour")), (24, _("For a day")), (168, _("For a week")), (0, _("Not at all"))],
        widget=forms.RadioSelect,
    )


class OwnerFilter(PickerFilter):
    title = _("Owner")
    parameter_name = "owner"
    kinds = ("service", "user", "former")

    def matching(self, row: Account) -> Q:
        return Q(owner=row)


def webhook_cautions(keys: QuerySet[ApiKey]) -> list[str]:
    count = key_rotation.webhooks_of(keys.filter(revoked_at=None)).count()
    words = ngettext(
        "%d webhook stops with the key that registered it, and its receiver is told nothing more. "
        "To keep it, rotate the key instead.",
        "%d webhooks stop with the keys that registered them, and their receivers are told nothing more. "
        "To keep them, rotate the keys instead.",
        count,
    )
    return [words % count] if count else []


def _request_to_try(key: ApiKey, approver: Account) -> tuple[Any, str, Any]:
    """What it does, its path and its body."""
    scopes, limited = key.scopes.split(), key.workflows.split()
    if "runs:create" in scopes and (not limited or "approval" in limited):
        asked = {"approversList": [approver.email]} if approver != key.owner else {"approverRoleRefs": ["admin"]}
        body = {"workflowId": "approval", "inputs": {"title": "A request to try", **asked}}
        return (
            _("This asks %s for an approval.") % (approver if approver != key.owner else _("the other admins")),
            "/api/requests",
            body,
        )
    if "runs:create" in scopes and (stored := catalogue.current(limited[0])):
        needed = [each for each in stored.workflow.document.get("variables", []) if each.get("required")]
        body = {"workflowId": limited[0], "inputs": {each["name"]: _SAMPLES.get(each["type"]) for each in needed}}
        return _("This starts %s for real. Fill in its inputs first.") % limited[0], "/api/requests", body
    if "approvals:respond" in scopes:
        return _("This lists what waits for its owner."), "/api/approvals", None
    return (_("This lists requests."), "/api/requests", None) if "runs:read" in scopes else ("", "", None)


def _command(request: HttpRequest, key: ApiKey, secret: str = "$KEY") -> dict[str, Any] | None:
    purpose, address, body = _request_to_try(key, actor(request))
    lines = [f"curl {shlex.quote(settings.INBOX_BASE_URL + address)}", f'-H "Authorization: Bearer {secret}"']
    if body:
        lines += ["-H 'Content-Type: application/json'", f"-d {shlex.quote(json.dumps(body))}"]
    return {"purpose": purpose, "text": " \\\n  ".join(lines)} if address else None


def _has_expired(key: ApiKey) -> bool:
    return bool(key.expires_at and key.expires_at <= timezone.now())


@admin.register(ApiKey)
class KeyAdmin(SecretAdmin):
    form = IssueForm
    form_template = "key"
    add_title = add_button = _("Issue a key")
    empty_text = _("A program needs a key to use the API.")
    search_fields = ["prefix", "label", "owner__email", "owner__service_name", "owner__name"]
    list_display = ["beginning", "label", "owner_link", "status", "last_use", "expiry"]
    list_filter = [OwnerFilter]
    list_select_related = ["owner"]
    actions = ["revoke_selected"]
    actions_detail = ["rotate", "revoke"]
    add_fieldsets = [(None, {"fields": ["owner", "label", "scopes", "workflows", "days"]})]
    fields = ["label", "owner_link", "status", "replaced_by", "may", "limited_to", "webhooks"]
    fields += ["issued", "last_use", "expiry", "history"]

    def issue(self, request: HttpRequest, data: dict[str, Any]) -> tuple[ApiKey, str]:
        return actions.issue_key(
            actor=actor(request),
            owner=data["owner"].row(),
            label=data["label"],
            scopes=data["scopes"],
            workflows=data["workflows"],
            expires_at=timezone.now() + timedelta(days=data["days"]) if data["days"] else None,
        )

    def secret_page(self, request: HttpRequest, row: ApiKey, secret: str) -> HttpResponse:
        return show_secret(
            request,
            title=_("API key for %s") % row.owner,
            secret=secret,
            text=_("Programs send it in the Authorization header, after the word Bearer."),
            command=_command(request, row, secret),
            back=self.url("change", row.pk),
        )

    def form_page(self, request: HttpRequest, row: Any, form: Any = None, **context: Any) -> HttpResponse:
        works = row and not row.revoked_at and not _has_expired(row)
        return super().form_page(request, row, form, command=works and _command(request, row), **context)

    @admin.display(description=_("Key"))
    def beginning(self, key: ApiKey) -> str:
        return str(key)

    @admin.display(description=_("Owner"))
    def owner_link(self, key: ApiKey) -> str:
        return links([key.owner])

    @admin.display(description=_("Status"))
    def status(self, key: ApiKey) -> str:
        if key.revoked_at:
            return badge(_("Revoked"))
        return badge(_("Expired"), "warning") if _has_expired(key) else badge(_("Active"), "success")

    @admin.display(description=_("Replaced by"))
    def replaced_by(self, key: ApiKey) -> str | None:
        return links([new]) if (new := key_rotation.replacement(key)) else None

    @admin.display(description=_("It may"))
    def may(self, key: ApiKey) -> str:
        scopes = (_with_note(callers.SCOPES.get(scope, ""), scope) for scope in key.scopes.split())
        return format_html("<p>{}</p>" * len(key.scopes.split()), *scopes)

    @admin.display(description=_("Workflows"))
    def limited_to(self, key: ApiKey) -> Any:
        pages = (link(reverse("admin:runs_workflow_changelist", query={"q": n}), n) for n in key.workflows.split())
        return joined(pages) if key.workflows else _("All")

    @admin.display(description=_("Webhooks"))
    def webhooks(self, key: ApiKey) -> str | None:
        count = key_rotation.webhooks_of([key]).count()
        return link(reverse("admin:webhooks_subscription_changelist"), count) if count else None

    @admin.display(description=_("Issued"))
    def issued(self, key: ApiKey) -> Any:
        return key.created_at

    @admin.display(description=_("Last used"), ordering="last_used_at")
    def last_use(self, key: ApiKey) -> Any:
        return key.last_used_at or _("Never")

    @admin.display(description=_("Ends"), ordering="expires_at")
    def expiry(self, key: ApiKey) -> Any:
        return value_of(key.revoked_at or key.expires_at or _("Never"))

    def has_revoke_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self.row(request, object_id).revoked_at

    def has_rotate_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not key_rotation.replacement(self.row(request, object_id))

    @action(_("Rotate"), permissions=["revoke", "rotate"])
    def rotate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        key, form = self.row(request, object_id), OverlapForm(answers_to(request))

        def rotate() -> HttpResponse:
            overlap = timedelta(hours=form.cleaned_data["hours"])
            return self.secret_page(request, *key_rotation.rotate(actor=actor(request), key=key, overlap=overlap))

        return self.confirm(
            request,
            rotate,
            form=form,
            title=_("Rotate this key of %s?") % key.owner,
            text=_("You get a new key with the same scopes and workflows. It takes over this key's webhooks at once."),
            button=_("Rotate"),
        )

    @action(_("Revoke"), permissions=["revoke"], tone="danger")
    def revoke(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.revoke_selected(request, ApiKey.objects.filter(pk=object_id))

    @action(_("Revoke"), tone="danger")
    def revoke_selected(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> HttpResponse:
        def revoke() -> None:
            for key in keys:
                actions.revoke_key(actor=actor(request), key=key)

        votes = keys.filter(scopes__contains="approvals:respond").exists()  # a service holds the role through its key
        return self.confirm(
            request,
            revoke,
            weakened=Role.objects.filter(key="approver") if votes else (),
            title=ngettext("Revoke this key?", "Revoke these keys?", len(keys)),
            rows=keys,
            text=_("A revoked key is refused from the next request on. This cannot be undone."),
            cautions=webhook_cautions(keys),
            button=_("Revoke"),
            tone="danger",
            done=_("Revoked."),
        )
