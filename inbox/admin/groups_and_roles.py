"""Groups and roles."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import actions, grants
from identity.admin import lists
from identity.admin.base import ActionAdmin, action, actor, answers_to
from identity.admin.display import link, links, url
from identity.models import BUILT_IN_ROLES, Group, Role, RoleGroupGrant
from identity.scim.models import ScimGroup
from inbox.admin import members
from inbox.admin.base import changes
from inbox.fields import names
from inbox.fields.picker import PickerField


class KeyedForm(forms.ModelForm):
    class Meta:
        labels = {"label": _("Name")}
        help_texts = {"key": _("What workflows call it. It can never be changed. Empty makes one from the name.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "key" in self.fields:
            self.fields["key"].required = False

    def clean_label(self) -> str:
        label = " ".join(self.cleaned_data["label"].split())
        alike = names.Index([self.instance.ref_kind]).exactly(label) if "label" in self.changed_data else []
        if other := next((each for each in alike if each.id != self.instance.pk), None):
            raise forms.ValidationError(_("That would look like %s in a picker. Choose another name.") % other.label)
        return label


class GroupForm(KeyedForm):
    roles = PickerField(kinds=["role"], required=False, help_text=_("Every member holds these."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["roles"] = list(grants.roles_of(self.instance)) if self.instance.pk else []


class RoleForm(KeyedForm):
    groups = PickerField(kinds=["group"], required=False, help_text=_("Every member of these holds the role."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["groups"] = list(grants.groups_holding(self.instance)) if self.instance.pk else []


def _directories(rows: Any) -> list[ScimGroup]:
    groups = [row.pk for row in rows if isinstance(row, Group)]
    return list(ScimGroup.objects.filter(group__in=groups).select_related("group", "connection__provider"))


class KeyedAdmin(ActionAdmin):
    ordering = ["label", "key"]
    search_fields = ["key", "label"]
    readonly_fields = ["ref_to_copy", "see_also", "history"]
    actions = ["delete_selected"]
    actions_detail = ["delete"]
    members_title: Any

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Any:
        label = form.cleaned_data["label"]
        key = form.cleaned_data["key"] or actions.free_key(self.model, label)
        return actions.create_keyed(self.model, actor=actor(request), key=key, label=label)

    def form_page(self, request: HttpRequest, row: Any, form: Any = None, **context: Any) -> HttpResponse:
        response: Any = super().form_page(request, row, form, **{"add_form": members.AddForm(), **context})
        if row:
            response.template_name = "admin/members.html"
            response.context_data |= members.table(request, row) | {"directories": _directories([row])}
            response.context_data["members_title"] = self.members_title
        return response

    def detail(self, request: HttpRequest, row: Group | Role) -> HttpResponse:
        match request.POST.get("members"):
            case "add":
                return self._add_members(request, row)
            case "remove" | "move" as how:
                return self._remove_members(request, row, moving=how == "move" and isinstance(row, Group))
        return super().detail(request, row)

    def _add_members(self, request: HttpRequest, row: Group | Role) -> HttpResponse:
        if not (form := members.AddForm(request.POST)).is_valid():
            return self.form_page(request, row, add_form=form)
        before = grants.direct_holders(row).count()
        members.add(actor(request), row, accounts := form.accounts)
        added = grants.direct_holders(row).count() - before
        already = " " + _("Already there: %d.") % (len(accounts) - added) if added < len(accounts) else ""
        messages.success(request, _("Added: %d.") % added + already)
        return redirect(request.path)

    def _remove_members(self, request: HttpRequest, row: Any, *, moving: bool) -> HttpResponse:
        ticked = lists.selection(request, members.matching(request, row))
        if not (count := ticked.count()):
            messages.warning(request, _("Tick at least one row first."))
            return redirect(request.get_full_path())
        form = members.MoveForm(row, answers_to(request)) if moving else None

        def remove() -> None:
            target = form.cleaned_data["target"].row() if form and form.is_valid() else None
            members.remove(actor(request), row, list(ticked.all()), target)

        words = {"who": ngettext("%d person", "%d people", count) % count, "from": row}
        return self.confirm(
            request,
            remove,
            weakened=[row] if not form or form.is_valid() else [],
            form=form,
            title=(_("Move %(who)s out of %(from)s?") if moving else _("Remove %(who)s from %(from)s?")) % words,
            rows=ticked,
            text=_("They can no longer decide what is addressed to %s. Their past votes stand.") % row,
            button=_("Move") if moving else _("Remove"),
            tone="primary" if moving else "danger",
            done=(_("Moved: %d.") if moving else _("Removed: %d.")) % count,
            after=request.path,
        )

    def has_deletable_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not (self.model is Role and self.row(request, object_id).key in BUILT_IN_ROLES)

    @action(_("Delete"), permissions=["deletable"], tone="danger")
    def delete(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.delete_selected(request, self.model.objects.filter(pk=object_id))

    @action(_("Delete"), tone="danger")
    def delete_selected(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse:
        def delete() -> None:
            for row in rows.all():
                actions.delete_keyed(actor=actor(request), row=row)

        kept_elsewhere = _(
            "The directory %(directory)s keeps %(group)s. Its next change to the group will fail, or it will make the "
            "group again under a new key that no workflow names. Delete it in the directory instead."
        )
        one = len(rows) == 1
        return self.confirm(
            request,
            delete,
            weakened=rows,
            title=_("Delete %s?") % (rows[0] if one else _("these %d") % len(rows)),
            rows=None if one else rows,
            text=ngettext(
                "Nobody will hold it, and its key can never be used again.",
                "Nobody will hold them, and their keys can never be used again.",
                len(rows),
            ),
            cautions=[kept_elsewhere % {"directory": g.connection, "group": g.group} for g in _directories(rows)[:10]],
            button=_("Delete"),
            tone="danger",
            done=_("Deleted."),
            after=self.list_url,
        )

    @admin.display(description=_("Name"), ordering="label")
    def called(self, row: Group | Role) -> str:
        return row.label

    @admin.display(description=_("See also"))
    def see_also(self, row: Group | Role) -> str:
        return format_html(
            "<p>{}</p><p>{}</p><p>{}</p>",
            link(reverse("admin:runs_gate_changelist", query={"approver": row.ref}), _("Its open requests")),
            link(url("person", "changelist", holding=row.ref), _("All its people")),
            link(reverse("admin:people_reach", query={"refs": row.ref}), _("Who would this reach?")),
        )


@admin.register(Group)
class GroupAdmin(KeyedAdmin):
    form = GroupForm
    members_title = _("Members")
    empty_text = _("A group is a team that requests are addressed to, such as Finance.")
    list_display = ["called", "ref_to_copy", "size", "role_links"]
    add_fieldsets = [(None, {"fields": ["label", "key", "roles"]})]
    fieldsets = [(None, {"fields": ["label", "roles", *KeyedAdmin.readonly_fields]})]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        roles = Prefetch("rolegroupgrant_set", RoleGroupGrant.objects.select_related("content_object"))
        size = Count("user", filter=Q(user__is_active=True))
        groups = super().get_queryset(request)
        return groups.annotate(size=size).prefetch_related(roles) if request.path == self.list_url else groups

    def weakened(self, row: Group, form: forms.ModelForm) -> list[Any]:
        return changes(form, "roles")[1]

    def update(self, request: HttpRequest, row: Group, form: forms.ModelForm) -> None:
        actions.relabel(actor=actor(request), row=row, label=form.cleaned_data["label"])
        granted, withdrawn = changes(form, "roles")
        for role in granted:
            actions.grant_role(actor=actor(request), role=role, holder=row)
        for role in withdrawn:
            actions.withdraw_role(actor=actor(request), role=role, holder=row)

    @admin.display(description=_("Active members"), ordering="size")
    def size(self, group: Any) -> int:
        return group.size

    @admin.display(description=_("Roles"))
    def role_links(self, group: Any) -> str:
        return links(grant.content_object for grant in group.rolegroupgrant_set.all())


@admin.register(Role)
class RoleAdmin(KeyedAdmin):
    form = RoleForm
    members_title = _("Direct holders")
    list_display = ["called", "ref_to_copy", "size", "group_links"]
    add_fieldsets = [(None, {"fields": ["label", "key", "groups"]})]
    fieldsets = [(None, {"fields": ["label", "groups", *KeyedAdmin.readonly_fields]})]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Role]:
        groups = Prefetch("group_grants", RoleGroupGrant.objects.select_related("group__details"))
        size = Count("user_grants", filter=Q(user_grants__user__is_active=True))
        roles = super().get_queryset(request)
        return roles.annotate(size=size).prefetch_related(groups) if request.path == self.list_url else roles

    def weakened(self, row: Role, form: forms.ModelForm) -> list[Any]:
        return [row] if changes(form, "groups")[1] else []

    def update(self, request: HttpRequest, row: Role, form: forms.ModelForm) -> None:
        actions.relabel(actor=actor(request), row=row, label=form.cleaned_data["label"])
        added, removed = changes(form, "groups")
        for group in added:
            actions.grant_role(actor=actor(request), role=row, holder=group)
        for group in removed:
            actions.withdraw_role(actor=actor(request), role=row, holder=group)

    @admin.display(description=_("Active direct holders"), ordering="size")
    def size(self, role: Any) -> int:
        return role.size

    @admin.display(description=_("Groups"))
    def group_links(self, role: Any) -> str:
        return links(grant.group.details for grant in role.group_grants.all())
