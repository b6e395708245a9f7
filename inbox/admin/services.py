"""Service accounts."""

from typing import Any

from anyascii import anyascii
from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from identity import actions
from identity.admin.base import action, actor
from identity.admin.display import url
from identity.models import Account, ServiceAccount
from inbox.admin.accounts import AccountAdmin, AccountForm
from inbox.admin.base import changes
from inbox.fields.picker import PickerField


class ServiceForm(AccountForm):
    requesters = PickerField(
        label=_("Standing requesters"),
        kinds=["user"],
        required=False,
        help_text=_("They count as requesters of all that this service asks, and so cannot approve it."),
    )
    key = forms.CharField(
        label=_("Key"), required=False, help_text=_("What workflows call it. Empty makes one from the name.")
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = self.instance.standing_requesters.filter(is_active=True) if self.instance.pk else []
        self.initial["requesters"] = list(stored)
        self.fields["name"].required = not self.instance.pk and not self.data.get("key")


@admin.register(ServiceAccount)
class ServiceAdmin(AccountAdmin):
    kind = Account.Kind.SERVICE
    form = ServiceForm
    ordering = ["service_name"]
    list_display = ["label", "ref_to_copy", "role_links", "status"]
    empty_text = _("A script or an agent needs a service account, and then a key, to ask for approval.")
    actions_detail = ["issue_key", *AccountAdmin.actions_detail]
    _requesters: Any = (_("Requesters"), {"fields": ["requesters", "must_name_requester"]})
    add_fieldsets = [(None, {"fields": ["name", "key", "in_groups", "roles"]}), _requesters]
    fieldsets = [(None, {"fields": ["name", "in_groups", "roles", *AccountAdmin.readonly_fields]}), _requesters]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Account:
        data = form.cleaned_data
        key = data["key"] or slugify(anyascii(data["name"]))[:100].strip("-_")
        return actions.create_service(actor=actor(request), service_name=key, name=data["name"])

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        added, removed = changes(form, "requesters")
        actions.update_service(
            actor=actor(request),
            service=row,
            name=form.cleaned_data["name"],
            must_name_requester=form.cleaned_data["must_name_requester"],
            standing_requesters={*row.standing_requesters.all(), *added} - set(removed),
        )
        super().update(request, row, form)

    @action(_("Issue a key"), permissions=["active"], tone="primary")
    def issue_key(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return HttpResponseRedirect(url("apikey", "add", owner=self.row(request, object_id).ref))
