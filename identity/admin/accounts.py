"""People and service accounts."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from unfold.decorators import action

from identity import actions, grants, totp
from identity.admin import hooks, pickers
from identity.admin.base import ActionAdmin, actor, link, links, url
from identity.aliases import actions as aliases
from identity.aliases.forms import AliasesField
from identity.models import Account, Group, Person, Role, RoleUserGrant, ServiceAccount


class AccountForm(pickers.Form):
    in_groups = pickers.Many("groups", lambda account: account.groups, label=_("Groups"))
    roles = pickers.Many("roles", grants.roles_of, help_text=_("Held directly. Groups can bring more."))


class PersonForm(AccountForm):
    aliases = AliasesField()

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if field_name == "aliases" and self.instance.pk:
            return " ".join(self.instance.aliases.values_list("name", flat=True))
        return super().get_initial_for_field(field, field_name)


class ServiceForm(AccountForm):
    standing_requesters = pickers.Many(
        "people", help_text=_("They count as requesters of all this service's runs, and so cannot approve them.")
    )


class GroupFilter(admin.SimpleListFilter):
    title = _("group")
    parameter_name = "group"
    model: type[Group | Role] = Group
    paths = ["groups__name"]  # from an account to the key

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return self.model.objects.values_list("key", "label")

    def queryset(self, request: HttpRequest, queryset: QuerySet[Account]) -> QuerySet[Account]:
        ways = [Q(pk__in=Account.objects.filter(**{path: self.value()})) for path in self.paths]
        return queryset.filter(Q(*ways, _connector=Q.OR)) if self.value() else queryset


class RoleFilter(GroupFilter):
    title = _("role, direct or through a group")
    parameter_name = "role"
    model = Role
    paths = ["roleusergrant__content_object__key", "groups__rolegroupgrant__content_object__key"]


class AccountAdmin(ActionAdmin):
    kind: str
    form = AccountForm
    list_filter = ["is_active", GroupFilter, RoleFilter]
    actions = ["deactivate_selected", "reactivate_selected"]
    actions_detail: list[Any] = ["deactivate", "reactivate"]
    readonly_fields = ["ref_to_copy", "subject_id", "is_active", "last_login", "keys", "history"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        accounts = super().get_queryset(request).filter(kind=self.kind)
        return accounts.prefetch_related(
            "groups__details", Prefetch("roleusergrant_set", RoleUserGrant.objects.select_related("content_object"))
        )

    def weakened(self, row: Account, form: forms.ModelForm) -> list[Any]:
        lost = [*pickers.changes(form, "in_groups")[1], *pickers.changes(form, "roles")[1]]
        return [*lost, row] if "email" in form.changed_data else lost  # a workflow may name the old address

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        joined, left = pickers.changes(form, "in_groups")
        granted, withdrawn = pickers.changes(form, "roles")
        # Additions come first, so that the only admin can swap one way of holding the role for another.
        actions.add_members(actor=actor(request), memberships=[(group, row) for group in joined])
        actions.grant_roles(actor=actor(request), grants=[(role, row) for role in granted])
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
            weakened=accounts.prefetch_related(None),
            rehearse=lambda: accounts.all().update(is_active=False),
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
    form = PersonForm
    ordering = ["email"]
    search_fields = ["email", "name", "=subject_id"]
    list_display = ["label", "ref_to_copy", "group_links", "role_links", "is_active", "last_login"]
    actions = ["invite_selected", *AccountAdmin.actions]
    actions_detail = [
        "invite",
        {"title": _("Sign-in"), "icon": "key", "items": ["password_link", "reset_password", "reset_totp"]},
        *AccountAdmin.actions_detail,
    ]
    add_fieldsets = [(None, {"fields": ["email", "name", "in_groups", "roles"]})]
    fieldsets = [
        (None, {"fields": ["ref_to_copy", "email", "name", "in_groups", "roles", "aliases"]}),
        (_("Account"), {"fields": ["is_active", "last_login", "subject_id", "keys", "history"]}),
    ]

    def get_urls(self) -> list[Any]:
        return [*hooks.people_urls, *super().get_urls()]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Account:
        data = form.cleaned_data
        return actions.create_person(actor=actor(request), email=data["email"], name=data["name"])

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        data = form.cleaned_data
        actions.update_person(actor=actor(request), person=row, email=data["email"], name=data["name"])
        if "aliases" in form.changed_data:
            aliases.set_aliases(actor=actor(request), person=row, aliases=data["aliases"])
        super().update(request, row, form)

    def response_post_save_add(self, request: HttpRequest, obj: Account) -> HttpResponse:
        if not settings.INBOX_PASSWORD_SIGN_IN:
            return super().response_post_save_add(request, obj)
        return HttpResponseRedirect(url("person", "invite", obj.pk))

    def has_password_permission(self, request: HttpRequest, object_id: str) -> bool:
        return settings.INBOX_PASSWORD_SIGN_IN and self.has_active_permission(request, object_id)

    def has_invite_permission(self, request: HttpRequest, object_id: str) -> bool:
        return (
            self.has_password_permission(request, object_id) and not self.row(request, object_id).has_usable_password()
        )

    @action(description=_("Invite"), permissions=["invite"], icon="mail")
    def invite(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if not settings.INBOX_MAIL_IS_ON:
            return self.password_link(request, object_id=object_id)
        return self.invite_selected(request, Account.objects.filter(pk=object_id))

    @admin.action(description=_("Invite"))
    def invite_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        if not settings.INBOX_PASSWORD_SIGN_IN:
            messages.info(request, _("Password sign-in is off, so people need no invitation."))
            return HttpResponseRedirect(self.list_url)
        people, by_mail = grants.invitable(accounts.prefetch_related(None)), settings.INBOX_MAIL_IS_ON
        if not (count := people.count()):
            messages.info(request, _("Nobody to invite: each of them has a password or is deactivated."))
            return HttpResponseRedirect(self.list_url)

        how = (
            _("Each gets a mail with a link to choose a password.")
            if by_mail
            else _(
                "Mail is off, so you get a file with a set-password link for each. Send each link to its owner alone."
            )
        )
        rules = _("A link works once, for %d days, and replaces any earlier one. People with a password are left out.")
        return self.confirm(
            request,
            lambda: hooks.invite(actor(request), people),
            once=True,
            title=ngettext("Invite %d person?", "Invite %d people?", count) % count,
            rows=people,
            text=f"{how} {rules % actions.PASSWORD_LINK_LIFE.days}",
            button=_("Send invitations") if by_mail else _("Download links"),
            done=_("The invitations are on their way."),
        )

    @action(description=_("Reset password"), permissions=["password"], icon="lock_reset")
    def reset_password(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person, by_mail = self.row(request, object_id), settings.INBOX_MAIL_IS_ON

        def reset() -> HttpResponse | None:
            actions.reset_password(actor=actor(request), person=person)
            if by_mail:
                return hooks.invite(actor(request), Account.objects.filter(pk=person.pk))
            return self._new_link(request, person)

        how = _("They get a mail with a link to choose another.") if by_mail else _("You get a link to send them.")
        return self.confirm(
            request,
            reset,
            once=True,
            title=_("Reset the password of %s?") % person,
            text=f"{_('Their password and sign-ins end now. Their API keys keep working.')} {how}",
            button=_("Reset password"),
            variant="danger",
            done=_("The password is reset, and a link is on its way."),
        )

    def has_totp_permission(self, request: HttpRequest, object_id: str) -> bool:
        return totp.is_on(self.row(request, object_id))

    @action(description=_("Reset authenticator"), permissions=["totp"], icon="phonelink_erase")
    def reset_totp(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: totp.reset(actor=actor(request), person=person),
            title=_("Reset the authenticator of %s?") % person,
            text=_("Their authenticator app and recovery codes stop working. Make sure that it is they who asked."),
            button=_("Reset authenticator"),
            variant="danger",
            done=_("The authenticator is reset."),
        )

    def _new_link(self, request: HttpRequest, person: Account) -> HttpResponse:
        return self.page(
            request,
            "secret",
            title=_("Set-password link for %s") % person,
            secret=actions.issue_password_link(actor=actor(request), person=person),
            text=_("Send it to them alone: whoever opens it chooses their password."),
        )

    @action(description=_("Set-password link"), permissions=["password"], icon="link")
    def password_link(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.row(request, object_id)
        life = {"days": actions.PASSWORD_LINK_LIFE.days}
        return self.confirm(
            request,
            lambda: self._new_link(request, person),
            once=True,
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
