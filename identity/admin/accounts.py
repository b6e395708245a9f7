"""People and service accounts."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action

from identity import actions, grants
from identity.admin import pickers
from identity.admin.base import ActionAdmin, actor, link, links, url
from identity.models import Account, Group, Person, Role, RoleUserGrant, ServiceAccount


class AccountForm(forms.ModelForm):
    in_groups = pickers.Many("groups", label=_("Groups"))
    roles = pickers.Many("roles", label=_("Roles"), help_text=_("Held directly. Groups can bring more."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["in_groups"] = list(self.instance.groups.values_list("pk", flat=True))
            self.initial["roles"] = list(grants.roles_of(self.instance))


class ServiceForm(AccountForm):
    standing_requesters = pickers.Many(
        "people", help_text=_("They count as requesters of all this service's runs, and so cannot approve them.")
    )


class GroupFilter(admin.SimpleListFilter):
    title = _("group")
    parameter_name = "group"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Group.objects.values_list("key", "label")

    def queryset(self, request: HttpRequest, queryset: QuerySet[Account]) -> QuerySet[Account]:
        return queryset.filter(groups__name=self.value()) if self.value() else queryset


class RoleFilter(admin.SimpleListFilter):
    title = _("role, direct or through a group")
    parameter_name = "role"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Role.objects.values_list("key", "label")

    def queryset(self, request: HttpRequest, queryset: QuerySet[Account]) -> QuerySet[Account]:
        if not self.value():
            return queryset
        direct = Account.objects.filter(roleusergrant__content_object__key=self.value())
        by_group = Account.objects.filter(groups__rolegroupgrant__content_object__key=self.value())
        return queryset.filter(Q(pk__in=direct) | Q(pk__in=by_group))


class AccountAdmin(ActionAdmin):
    kind: str
    form = AccountForm
    list_filter = ["is_active", GroupFilter, RoleFilter]
    actions = ["deactivate_selected", "reactivate_selected"]
    actions_detail = ["deactivate", "reactivate"]
    readonly_fields = ["ref_to_copy", "subject_id", "is_active", "last_login", "keys", "history"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        accounts = super().get_queryset(request).filter(kind=self.kind)
        return accounts.prefetch_related(
            "groups__details", Prefetch("roleusergrant_set", RoleUserGrant.objects.select_related("content_object"))
        )

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        joined, left = pickers.changes(form, "in_groups")
        granted, withdrawn = pickers.changes(form, "roles")
        # Additions come first, so that the only admin can swap one way of holding the role for another.
        for group in joined:
            actions.add_member(actor=actor(request), group=group, account=row)
        for role in granted:
            actions.grant_role(actor=actor(request), role=role, holder=row)
        for group in left:
            actions.remove_member(actor=actor(request), group=group, account=row)
        for role in withdrawn:
            actions.withdraw_role(actor=actor(request), role=role, holder=row)

    @admin.display(description=_("Name"), ordering="name")
    def label(self, account: Account) -> str:
        return str(account)

    @admin.display(description=_("Groups"))
    def group_links(self, account: Any) -> str:
        return links(group.details for group in account.groups.all())

    @admin.display(description=_("Direct roles"))
    def role_links(self, account: Any) -> str:
        return links(grant.content_object for grant in account.roleusergrant_set.all())

    @admin.display(description=_("API keys"))
    def keys(self, account: Account) -> str:
        return link(url("apikey", "changelist", owner__id__exact=account.pk), _("Show keys"))

    def has_active_permission(self, request: HttpRequest, object_id: str) -> bool:
        return self.row(request, object_id).is_active

    def has_inactive_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self.row(request, object_id).is_active

    @action(description=_("Deactivate"), permissions=["active"], icon="block")
    def deactivate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.deactivate_selected(request, self.get_queryset(request).filter(pk=object_id))

    @action(description=_("Reactivate"), permissions=["inactive"], icon="undo")
    def reactivate(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.reactivate_selected(request, self.get_queryset(request).filter(pk=object_id))

    @admin.action(description=_("Deactivate"))
    def deactivate_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        return self.confirm(
            request,
            lambda: actions.deactivate(actor=actor(request), accounts=accounts.prefetch_related(None)),
            title=_("Deactivate these accounts?"),
            rows=accounts,
            text=_("Their sign-ins end and their API keys are revoked for good. Their past votes stand."),
            button=_("Deactivate"),
            variant="danger",
            done=_("Deactivated."),
        )

    @admin.action(description=_("Reactivate"))
    def reactivate_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        return self.confirm(
            request,
            lambda: actions.reactivate(actor=actor(request), accounts=accounts.prefetch_related(None)),
            title=_("Reactivate these accounts?"),
            rows=accounts,
            text=_("Their groups, roles and passwords count again. Their old sign-ins and API keys do not."),
            button=_("Reactivate"),
            done=_("Reactivated."),
        )


@admin.register(Person)
class PersonAdmin(AccountAdmin):
    kind = Account.Kind.PERSON
    ordering = ["email"]
    search_fields = ["email", "name", "=subject_id"]
    list_display = ["label", "ref_to_copy", "group_links", "role_links", "is_active", "last_login"]
    actions_detail = ["password_link", *AccountAdmin.actions_detail]
    add_fieldsets = [(None, {"fields": ["email", "name", "in_groups", "roles"]})]
    fieldsets = [
        (None, {"fields": ["ref_to_copy", "email", "name", "in_groups", "roles"]}),
        (_("Account"), {"fields": ["is_active", "last_login", "subject_id", "keys", "history"]}),
    ]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Account:
        data = form.cleaned_data
        return actions.create_person(actor=actor(request), email=data["email"], name=data["name"])

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        data = form.cleaned_data
        actions.update_person(actor=actor(request), person=row, email=data["email"], name=data["name"])
        super().update(request, row, form)

    def response_post_save_add(self, request: HttpRequest, obj: Account) -> HttpResponse:
        return HttpResponseRedirect(url("person", "password_link", obj.pk))

    @action(description=_("Set-password link"), permissions=["active"], icon="link")
    def password_link(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.row(request, object_id)
        life = {"days": actions.PASSWORD_LINK_LIFE.days}

        def issue() -> HttpResponse:
            return self.page(
                request,
                "secret",
                title=_("Set-password link for %s") % person,
                secret=actions.issue_password_link(actor=actor(request), person=person),
                text=_("Send it to them alone: whoever opens it chooses their password."),
            )

        return self.confirm(
            request,
            issue,
            title=_("Make a set-password link for %s?") % person,
            text=_("The link works once, for %(days)d days, and replaces any earlier link.") % life,
            button=_("Make link"),
        )


@admin.register(ServiceAccount)
class ServiceAdmin(AccountAdmin):
    kind = Account.Kind.SERVICE
    form = ServiceForm
    ordering = ["service_name"]
    search_fields = ["service_name", "name", "=subject_id"]
    list_display = ["label", "ref_to_copy", "role_links", "must_name_requester", "is_active"]
    actions_detail = ["issue_key", *AccountAdmin.actions_detail]
    _requesters = (_("Requesters"), {"fields": ["standing_requesters", "must_name_requester"]})
    add_fieldsets = [(None, {"fields": ["service_name", "name", "in_groups", "roles"]}), _requesters]
    fieldsets = [
        (None, {"fields": ["ref_to_copy", "name", "in_groups", "roles"]}),
        _requesters,
        (_("Account"), {"fields": ["is_active", "subject_id", "keys", "history"]}),
    ]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Account:
        data = form.cleaned_data
        return actions.create_service(actor=actor(request), service_name=data["service_name"], name=data["name"])

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        added, removed = pickers.changes(form, "standing_requesters")
        actions.update_service(
            actor=actor(request),
            service=row,
            name=form.cleaned_data["name"],
            must_name_requester=form.cleaned_data["must_name_requester"],
            standing_requesters={*row.standing_requesters.all(), *added} - set(removed),
        )
        super().update(request, row, form)

    @action(description=_("Issue a key"), permissions=["active"], icon="key")
    def issue_key(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return HttpResponseRedirect(url("apikey", "add", owner=object_id))
