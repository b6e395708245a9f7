"""What the pages of people and of service accounts share."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Prefetch, Q, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import actions, grants
from identity.admin.base import ActionAdmin, action, actor, answers_to
from identity.admin.display import badge, link, links, url
from identity.models import Account, ApiKey, Group, Role, RoleUserGrant
from inbox.admin.base import PickerFilter, changes
from inbox.admin.keys import webhook_cautions
from inbox.admin.successor import MOST_LEAVERS, SuccessorForm, table_cautions
from inbox.fields import names
from inbox.fields.picker import PickerField
from inbox.people.impact import with_what_they_bring
from inbox.upkeep import open_steps


class AccountForm(forms.ModelForm):
    in_groups = PickerField(label=_("Groups"), kinds=["group"], required=False)
    roles = PickerField(kinds=["role"], required=False, help_text=_("Held directly. Groups can bring more."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            groups, roles = Group.objects.filter(user=self.instance.pk), grants.roles_of(self.instance)
            self.initial.update(in_groups=list(groups), roles=list(roles))
        else:  # in place of any in the page's address
            self.initial.update(in_groups=[], roles=[])


class HoldingFilter(PickerFilter):
    title = _("Group or role")
    parameter_name = "holding"
    kinds = ("group", "role")

    def matching(self, row: Group | Role) -> Q:
        directly = Q(pk__in=grants.direct_holders(row))
        if isinstance(row, Group):
            return directly
        return directly | Q(pk__in=Account.objects.filter(groups__rolegroupgrant__content_object=row))


class StatusFilter(admin.SimpleListFilter):
    title = _("Status")
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("active", _("Active")), ("deactivated", _("Deactivated"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Account]) -> QuerySet[Account]:
        return queryset.filter(is_active=self.value() == "active") if self.value() else queryset


def status_badge(account: Account) -> str:
    return badge(_("Active"), "success") if account.is_active else badge(_("Deactivated"))


class AccountAdmin(ActionAdmin):
    kind: str
    search_fields = ["folded"]
    list_filter = [HoldingFilter, StatusFilter]
    actions = ["reactivate_selected", "deactivate_selected"]
    actions_detail: list[Any] = ["deactivate", "reactivate"]
    readonly_fields = ["status", "ref_to_copy", "open_requests", "subject_id", "keys", "history"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        return super().get_queryset(request).filter(kind=self.kind)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        by_id = queryset.filter(subject_id=search_term.strip().lower())
        return by_id if search_term and by_id.exists() else names.holding(queryset, search_term.split()[:10]), False

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed: Any = super().get_changelist_instance(request)
        listed.result_list = list(listed.result_list)
        roles = Prefetch("roleusergrant_set", RoleUserGrant.objects.select_related("content_object"))
        prefetch_related_objects(listed.result_list, "groups__details", roles)
        return listed

    def weakened(self, row: Account, form: forms.ModelForm) -> list[Any]:
        lost = [*changes(form, "in_groups")[1], *changes(form, "roles")[1]]
        return [*lost, row] if "email" in form.changed_data else lost  # a workflow may name the old address

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        joined, left = changes(form, "in_groups")
        granted, withdrawn = changes(form, "roles")
        # Additions come first, so that the only admin can swap one way of holding the role for another.
        if joined:
            actions.add_members(actor=actor(request), memberships=[(group, row) for group in joined])
        if granted:
            actions.grant_roles(actor=actor(request), grants=[(role, row) for role in granted])
        for group in left:
            actions.remove_member(actor=actor(request), group=group, account=row)
        for role in withdrawn:
            actions.withdraw_role(actor=actor(request), role=role, holder=row)

    @admin.display(description=_("Name"), ordering="name")
    def label(self, account: Account) -> str:
        return str(account)

    @admin.display(description=_("Status"), ordering="is_active")
    def status(self, account: Account) -> str:
        return status_badge(account)

    @admin.display(description=_("Groups"))
    def group_links(self, account: Any) -> str:
        return links(group.details for group in account.groups.all())

    @admin.display(description=_("Direct roles"))
    def role_links(self, account: Any) -> str:
        return links(grant.content_object for grant in account.roleusergrant_set.all())

    @admin.display(description=_("Open requests"))
    def open_requests(self, account: Account) -> Any:
        if not (count := open_steps.asking(with_what_they_bring(account)).count()):
            return _("None")
        words = ngettext("%s is addressed to them", "%s are addressed to them", count) % f"{count:,}"
        return link(reverse("admin:runs_gate_changelist", query={"approver": account.ref}), words)

    @admin.display(description=_("API keys"))
    def keys(self, account: Account) -> Any:
        count = account.api_keys.filter(revoked_at=None).count()
        words = ngettext("%d key", "%d keys", count) % count
        return link(url("apikey", "changelist", owner=account.ref), words) if count else _("None")

    def has_active_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self.row(request, object_id).is_active

    def has_inactive_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self.row(request, object_id).is_active

    @action(_("Deactivate"), permissions=["active"], tone="danger")
    def deactivate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.deactivate_selected(request, Account.objects.filter(pk=object_id))

    @action(_("Reactivate"), permissions=["inactive"])
    def reactivate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.reactivate_selected(request, Account.objects.filter(pk=object_id))

    @action(_("Deactivate"), tone="danger")
    def deactivate_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        leavers = list(accounts)
        form = SuccessorForm(leavers, answers_to(request)) if len(leavers) <= MOST_LEAVERS else None
        if form and not form.has_something_to_pass_on:
            form = None

        def deactivate() -> None:
            if form and form.is_valid():
                form.hand_over(actor(request))
            actions.deactivate(actor=actor(request), accounts=leavers)

        def switch_off() -> None:
            Account.objects.filter(pk__in=accounts.values("pk")).update(is_active=False)

        one = len(leavers) == 1
        return self.confirm(
            request,
            deactivate,
            weakened=leavers,
            rehearse=switch_off if len(leavers) > MOST_LEAVERS else None,
            form=form,
            title=_("Deactivate %s?") % (leavers[0] if one else _("these %d") % len(leavers)),
            rows=None if one else accounts,
            text=_("Their sign-ins end and their API keys are revoked for good. Their past votes stand."),
            cautions=[
                *webhook_cautions(ApiKey.objects.filter(owner__in=accounts.values("pk"))),
                *table_cautions(leavers),
            ],
            button=_("Deactivate"),
            tone="danger",
            done=_("Deactivated."),
        )

    @action(_("Reactivate"))
    def reactivate_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        return self.confirm(
            request,
            lambda: actions.reactivate(actor=actor(request), accounts=accounts),
            title=_("Reactivate?"),
            rows=accounts,
            text=_("Their groups, roles and passwords count again. Their old sign-ins and API keys do not."),
            button=_("Reactivate"),
            done=_("Reactivated."),
        )
