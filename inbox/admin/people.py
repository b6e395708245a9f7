"""People, and letting them in."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import actions, grants, totp
from identity.admin import resending
from identity.admin.base import Button, action, actor, show_secret
from identity.admin.display import badge, joined, link, links, url, when
from identity.aliases import actions as aliases
from identity.aliases.forms import AliasesField
from identity.models import Account, PasswordLink, Person
from identity.scim.models import ScimUser
from inbox.admin.accounts import AccountAdmin, AccountForm
from inbox.admin.base import PickerFilter
from inbox.fields.picker import PickerField
from inbox.people import invitations
from inbox.retention import erasure_page
from openwop_host.jobs.models import Job
from openwop_host.retention.models import Erasure

_CONNECTION = "admin:scim_connection_change"


class PersonForm(AccountForm):
    reports_to = PickerField(label=_("Manager"), kinds=["user"], multiple=False, required=False)
    aliases = AliasesField()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        manager = self.instance.manager
        self.initial["reports_to"] = manager if manager and manager.is_active else None
        if manager and not manager.is_active:
            self.fields["reports_to"].help_text = _("Their manager, %s, was deactivated.") % manager
        if self.instance.pk:
            self.initial["aliases"] = " ".join(self.instance.aliases.values_list("name", flat=True))


class ManagerFilter(PickerFilter):
    title = _("Manager")
    parameter_name = "manager"
    kinds = ("user", "former")

    def matching(self, row: Account) -> Q:
        return Q(manager=row)


def _invite(request: HttpRequest, people: QuerySet[Account]) -> HttpResponse | None:
    download = invitations.invite(actor(request), people)
    return download and resending.holds_secret(download)


@admin.register(Person)
class PersonAdmin(AccountAdmin):
    kind = Account.Kind.PERSON
    form = PersonForm
    ordering = ["email"]
    search_help_text = _("Name or email")
    list_display = ["label", "email", "group_links", "role_links", "status"]
    list_filter = [*AccountAdmin.list_filter, ManagerFilter]
    actions = ["invite_selected", *AccountAdmin.actions]
    actions_detail = [
        "invite",
        {"title": _("Sign-in"), "items": ["password_link", "reset_password", "reset_totp"]},
        *AccountAdmin.actions_detail,
        "erase",
    ]
    readonly_fields = ["status", "invitation", "last_sign_in", "source", "open_requests", "reports_link"]
    readonly_fields += ["keys", "ref_to_copy", "subject_id", "history"]
    add_fieldsets = [(None, {"fields": ["email", "name", "reports_to", "in_groups", "roles"]})]
    fieldsets = [(None, {"fields": ["email", "name", "reports_to", "in_groups", "roles", "aliases", *readonly_fields]})]

    def get_urls(self) -> list[Any]:
        from inbox.people import pages  # they are shown through this class

        return [*pages.URLS, *super().get_urls()]

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Account:
        data = form.cleaned_data
        return actions.create_person(actor=actor(request), email=data["email"], name=data["name"])

    def update(self, request: HttpRequest, row: Account, form: forms.ModelForm) -> None:
        data = form.cleaned_data
        actions.update_person(actor=actor(request), person=row, email=data["email"], name=data["name"])
        if data["aliases"] != form.initial.get("aliases", "").split():
            aliases.set_aliases(actor=actor(request), person=row, aliases=data["aliases"])
        if (manager := data["reports_to"] and data["reports_to"].row()) != form.initial["reports_to"]:
            actions.set_manager(actor=actor(request), person=row, manager=manager)
        super().update(request, row, form)

    def response_add(self, request: HttpRequest, obj: Account, *args: Any, **kwargs: Any) -> HttpResponse:
        added = super().response_add(request, obj)
        return HttpResponseRedirect(url("person", "invite", obj.pk)) if settings.INBOX_PASSWORD_SIGN_IN else added

    @admin.display(description=_("Invitation"))
    def invitation(self, person: Account) -> Any:
        if not settings.INBOX_PASSWORD_SIGN_IN or not person.is_active:
            return None
        if person.has_usable_password():
            return _("Accepted: they have a password")
        if mail := Job.objects.filter(pk=f"invitation:{person.pk}").first():
            failing = link(reverse("admin:jobs_job_changelist"), _("The mail could not be sent"))
            return failing if mail.error else _("The mail is on its way")
        if not (sent := PasswordLink.objects.filter(person=person).first()):
            return _("Not needed: they use single sign-on") if person.identities.exists() else _("Not invited yet")
        if sent.expires_at <= timezone.now():
            return format_html("{} {}", badge(_("Expired"), "warning"), when(sent.expires_at))
        return format_html("{} {}", _("Their link works until"), when(sent.expires_at))

    @admin.display(description=_("Last sign-in"))
    def last_sign_in(self, person: Account) -> Any:
        return person.last_login or _("Never")

    @admin.display(description=_("Source"))
    def source(self, person: Account) -> Any:
        kept = ScimUser.objects.filter(identity__account=person).select_related("connection__provider")
        if connections := [user.connection for user in kept]:
            words = _("The directory {}, which may undo what you change here")
            return format_html(str(words), joined(link(reverse(_CONNECTION, args=[c.pk]), c) for c in connections))
        if providers := [each.provider for each in person.identities.select_related("provider")]:
            return _("Kept here, and signs in through %s") % ", ".join(map(str, providers))
        return format_html(str(_("Added here or from a file, {}")), when(person.created_at))

    @admin.display(description=_("Reports"))
    def reports_link(self, person: Account) -> Any:
        reports = person.reports.filter(is_active=True).order_by("email")
        if len(first := reports[:6]) > 5:
            everyone = url("person", "changelist", manager=person.ref, status="active")
            return link(everyone, _("%d people") % reports.count())
        return links(first) if first else None

    def has_password_permission(self, request: HttpRequest, object_id: str) -> bool:
        return settings.INBOX_PASSWORD_SIGN_IN and self.has_active_permission(request, object_id)

    def has_invite_permission(self, request: HttpRequest, object_id: str) -> bool:
        return (
            self.has_password_permission(request, object_id) and not self.row(request, object_id).has_usable_password()
        )

    @action(_("Invite"), permissions=["invite"])
    def invite(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if not settings.INBOX_MAIL_IS_ON:
            return self.password_link(request, object_id=object_id)
        return self.invite_selected(request, Account.objects.filter(pk=object_id))

    @action(_("Invite"))
    def invite_selected(self, request: HttpRequest, accounts: QuerySet[Account]) -> HttpResponse:
        if not settings.INBOX_PASSWORD_SIGN_IN:
            messages.info(request, _("Password sign-in is off, so people need no invitation."))
            return HttpResponseRedirect(self.list_url)
        people, by_mail = grants.invitable(accounts), settings.INBOX_MAIL_IS_ON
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
            lambda: _invite(request, people),
            title=ngettext("Invite %d person?", "Invite %d people?", count) % count,
            rows=people,
            text=f"{how} {rules % actions.PASSWORD_LINK_LIFE.days}",
            button=_("Send invitations") if by_mail else _("Download links"),
            done=_("The invitations are on their way."),
        )

    @action(_("Reset password"), permissions=["password"])
    def reset_password(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person, by_mail = self.row(request, object_id), settings.INBOX_MAIL_IS_ON

        def reset() -> HttpResponse | None:
            actions.reset_password(actor=actor(request), person=person)
            if by_mail:
                return _invite(request, Account.objects.filter(pk=person.pk))
            return self._new_link(request, person)

        how = _("They get a mail with a link to choose another.") if by_mail else _("You get a link to send them.")
        return self.confirm(
            request,
            reset,
            title=_("Reset the password of %s?") % person,
            text=f"{_('Their password, passkeys, sign-ins and API keys end now.')} {how}",
            button=_("Reset password"),
            tone="danger",
            done=_("The password is reset, and a link is on its way."),
        )

    def has_totp_permission(self, request: HttpRequest, object_id: str) -> bool:
        return totp.is_on(self.row(request, object_id))

    @action(_("Reset authenticator"), permissions=["totp"])
    def reset_totp(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: totp.reset(actor=actor(request), person=person),
            title=_("Reset the authenticator of %s?") % person,
            text=_("Their authenticator app, passkeys and recovery codes stop working. Be sure that they asked."),
            button=_("Reset authenticator"),
            tone="danger",
            done=_("The authenticator is reset."),
        )

    def _is_erased(self, object_id: Any) -> bool:
        return Erasure.objects.filter(person=object_id).exclude(state=Erasure.State.REFUSED).exists()

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and self._is_erased(obj.pk)) and super().has_change_permission(request, obj)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj and self._is_erased(obj.pk):
            return [(None, {"fields": ["status", "subject_id", "history"]})]
        return super().get_fieldsets(request, obj)

    def row_buttons(self, request: HttpRequest, row: Account) -> list[Button]:
        if self._is_erased(row.pk):
            return [Button(_("About the erasure"), self.url("erase", row.pk))]
        return super().row_buttons(request, row)

    @action(_("Erase"), permissions=["inactive"], tone="danger")
    def erase(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return erasure_page.show(self, request, self.row(request, object_id))

    def _new_link(self, request: HttpRequest, person: Account) -> HttpResponse:
        return show_secret(
            request,
            back=self.way_back(request),
            title=_("Set-password link for %s") % person,
            secret=actions.issue_password_link(actor=actor(request), person=person),
            text=_("Send it to them alone: whoever opens it chooses their password."),
        )

    @action(_("Set-password link"), permissions=["password"])
    def password_link(self, request: HttpRequest, object_id: str) -> HttpResponse:
        person = self.row(request, object_id)
        life = {"days": actions.PASSWORD_LINK_LIFE.days}
        return self.confirm(
            request,
            lambda: self._new_link(request, person),
            title=_("Make a set-password link for %s?") % person,
            text=_("The link works once, for %(days)d days, and replaces any earlier link.") % life,
            button=_("Make link"),
        )
