"""Groups and roles. Their holders are added and removed, never listed whole in a form: there may be thousands."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from identity import actions, grants
from identity.admin import pickers
from identity.admin.base import ActionAdmin, actor, link, links, url
from identity.models import BUILT_IN_ROLES, Group, Role, RoleGroupGrant

SHOWN = 25


class KeyedForm(pickers.Form):
    add_accounts = pickers.Many("accounts", label=_("Add people or services"))
    remove_accounts = pickers.Many("accounts", label=_("Remove people or services"))

    class Meta:
        help_texts = {"key": _("What workflows call it, such as accounts-payable. It can never be changed.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["remove_accounts"].widget.query = {"holding": self.instance.ref}


class GroupForm(KeyedForm):
    roles = pickers.Many("roles", grants.roles_of, help_text=_("Every member holds these."))


class RoleForm(KeyedForm):
    groups = pickers.Many("groups", grants.groups_holding, help_text=_("Every member of these holds the role."))


class KeyedAdmin(ActionAdmin):
    ordering = ["key"]
    search_fields = ["key", "label"]
    readonly_fields = ["ref_to_copy", "holders", "history"]
    actions = ["delete_selected"]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        data = form.cleaned_data
        return actions.create_keyed(self.model, actor=actor(request), key=data["key"], label=data["label"])

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (isinstance(obj, Role) and obj.key in BUILT_IN_ROLES)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.row(request, object_id)
        if not self.has_delete_permission(request, row):
            raise PermissionDenied
        return self.delete_selected(request, self.model.objects.filter(pk=row.pk))

    @admin.action(description=_("Delete"))
    def delete_selected(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse:
        def delete() -> None:
            for row in rows.all():
                actions.delete_keyed(actor=actor(request), row=row)

        return self.confirm(
            request,
            delete,
            weakened=rows,
            title=_("Delete these %s?") % self.opts.verbose_name_plural,
            rows=rows,
            text=_("Nobody will hold them, and their keys can never be used again."),
            button=_("Delete"),
            variant="danger",
            done=_("Deleted."),
        )

    @admin.display(description=_("People and services"))
    def holders(self, row: Group | Role) -> str:
        accounts = grants.direct_holders(row).order_by("email", "service_name")
        shown, more = links(accounts[:SHOWN]), accounts.count() - SHOWN
        everyone = link(url("person", "changelist", **{row.ref_kind: row.key}), _("List all its people"))
        reach = link(f"{url('person', 'changelist')}reach/?refs={row.ref}", _("Who would this reach?"))
        return format_html("{}{}<br>{} · {}", shown, _(" and %d more") % more if more > 0 else "", everyone, reach)


@admin.register(Group)
class GroupAdmin(KeyedAdmin):
    form = GroupForm
    list_display = ["label", "ref_to_copy", "members", "role_links"]
    add_fieldsets = [(None, {"fields": ["key", "label", "roles", "add_accounts"]})]
    fieldsets = [
        (None, {"fields": ["ref_to_copy", "label", "roles", "history"]}),
        (_("Members"), {"fields": ["holders", "add_accounts", "remove_accounts"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        roles = Prefetch("rolegroupgrant_set", RoleGroupGrant.objects.select_related("content_object"))
        return super().get_queryset(request).annotate(size=Count("user")).prefetch_related(roles)

    def weakened(self, row: Group, form: forms.ModelForm) -> list[Any]:
        return [row] if form.cleaned_data["remove_accounts"] else pickers.changes(form, "roles")[1]

    def update(self, request: HttpRequest, row: Group, form: forms.ModelForm) -> None:
        actions.relabel(actor=actor(request), row=row, label=form.cleaned_data["label"])
        granted, withdrawn = pickers.changes(form, "roles")
        joining = form.cleaned_data["add_accounts"]
        actions.add_members(actor=actor(request), memberships=[(row, account) for account in joining])
        actions.grant_roles(actor=actor(request), grants=[(role, row) for role in granted])
        actions.remove_members(actor=actor(request), group=row, accounts=form.cleaned_data["remove_accounts"])
        for role in withdrawn:
            actions.withdraw_role(actor=actor(request), role=role, holder=row)

    @admin.display(description=_("Members"), ordering="size")
    def members(self, group: Any) -> int:
        return group.size

    @admin.display(description=_("Roles"))
    def role_links(self, group: Any) -> str:
        return links(grant.content_object for grant in group.rolegroupgrant_set.all())


@admin.register(Role)
class RoleAdmin(KeyedAdmin):
    form = RoleForm
    list_display = ["label", "ref_to_copy", "size", "group_links"]
    add_fieldsets = [(None, {"fields": ["key", "label", "groups", "add_accounts"]})]
    fieldsets = [
        (None, {"fields": ["ref_to_copy", "label", "history"]}),
        (_("Holders"), {"fields": ["groups", "holders", "add_accounts", "remove_accounts"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Role]:
        groups = Prefetch("group_grants", RoleGroupGrant.objects.select_related("group__details"))
        return super().get_queryset(request).annotate(size=Count("user_grants")).prefetch_related(groups)

    def weakened(self, row: Role, form: forms.ModelForm) -> list[Any]:
        return [row] if form.cleaned_data["remove_accounts"] or pickers.changes(form, "groups")[1] else []

    def update(self, request: HttpRequest, row: Role, form: forms.ModelForm) -> None:
        actions.relabel(actor=actor(request), row=row, label=form.cleaned_data["label"])
        added, removed = pickers.changes(form, "groups")
        for holder in [*added, *form.cleaned_data["add_accounts"]]:
            actions.grant_role(actor=actor(request), role=row, holder=holder)
        for holder in [*removed, *form.cleaned_data["remove_accounts"]]:
            actions.withdraw_role(actor=actor(request), role=row, holder=holder)

    @admin.display(description=_("Direct holders"), ordering="size")
    def size(self, role: Any) -> int:
        return role.size

    @admin.display(description=_("Groups"))
    def group_links(self, role: Any) -> str:
        return links(grant.group.details for grant in role.group_grants.all())
