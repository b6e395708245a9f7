"""Mail's state, groups' chat addresses, and everyone's cover."""

from datetime import date
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin
from unfold.decorators import action
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextInputWidget

from identity.admin import pickers
from identity.admin.base import EMPTY, ActionAdmin, actor
from identity.models import Cover
from inbox.notifications import chat, chat_services, covering, sending
from inbox.notifications.chat_services import ChatError
from inbox.notifications.models import ChatAddress, MailServer, Notice


def mail_warning(request: HttpRequest | None = None) -> list[str] | None:
    """Unfold shows this label at the top of every admin page."""
    if not settings.INBOX_MAIL_IS_ON:
        return [str(_("Mail is off")), "warning"]
    return [str(_("Mail is delayed")), "danger"] if MailServer.objects.exclude(error="").exists() else None


@admin.register(MailServer)
class MailAdmin(ModelAdmin):
    def get_urls(self) -> list[Any]:
        return [path("", self.admin_site.admin_view(self.overview), name="notices_mailserver_changelist")]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def overview(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST" and settings.INBOX_MAIL_IS_ON:
            try:
                sending.send_test(actor(request))
            except (OSError, ValueError) as error:
                messages.error(request, _("The test mail was not sent. %s") % sending.describe(error))
            else:
                messages.success(request, _("The mail server took a test mail for %s.") % actor(request).email)
            return redirect(request.path)
        context = {
            "title": _("Mail"),
            "state": (mail_warning() or [str(_("Mail is on"))])[0],
            "is_on": settings.INBOX_MAIL_IS_ON,
            "is_kept": settings.INBOX_MAIL_IS_KEPT,
            "sender": settings.DEFAULT_FROM_EMAIL,
            "server": MailServer.objects.first(),
            "waiting": Notice.objects.filter(due_at__isnull=False).count(),
            "refused": Notice.objects.exclude(error="").select_related("person").order_by("-created_at")[:20],
        }
        return TemplateResponse(
            request, "notifications/admin_mail.html", self.admin_site.each_context(request) | context
        )


class ChatForm(forms.ModelForm):
    group = pickers.One("groups", label=_("Group"))
    new_address = forms.CharField(
        label=_("Address"),
        max_length=2000,
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text=_(
            "The webhook URL from Slack, Microsoft Teams, Discord, Google Chat or Mattermost, or its apprise form. "
            "It is never shown again. Everyone in the channel will see the titles and amounts of the group's requests."
        ),
    )

    class Meta:
        model = ChatAddress
        fields = ["group"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["group"].disabled = bool(self.instance.pk)

    def clean_new_address(self) -> str:
        try:
            chat_services.service_of(self.cleaned_data["new_address"])
        except ChatError as error:
            raise forms.ValidationError(str(error)) from None
        return self.cleaned_data["new_address"]


@admin.register(ChatAddress)
class ChatAdmin(ActionAdmin):
    form = ChatForm
    fields = ["group", "new_address"]
    list_display = ["group", "service", "problem"]
    ordering = ["group__key"]
    actions_row = actions_detail = ["send_test", "remove"]

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        saved = chat.set_address(actor=actor(request), group=obj.group, address=form.cleaned_data["new_address"])
        obj.pk, obj.service = saved.pk, saved.service

    @admin.display(description=_("Last failure"))
    def problem(self, row: ChatAddress) -> str:
        return row.error or EMPTY

    @action(description=_("Send a test message"), url_path="test")
    def send_test(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        if request.method != "POST":  # not `confirm`, which would hold a transaction open while the service answers
            text = _("Everyone in the channel of %s will see it.") % row.group
            return self.page(request, "confirm", title=_("Send a test message?"), text=text, button=_("Send"))
        try:
            chat.send_test(row)
        except ChatError as error:
            messages.error(request, str(error))
        else:
            messages.success(request, _("%s took the test message.") % row.service)
        return redirect(self.list_url)

    @action(description=_("Remove"), url_path="remove")
    def remove(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: chat.remove_address(actor=actor(request), row=row),
            title=_("Remove the chat address?"),
            text=_("Requests for %s will no longer be announced in chat.") % row.group,
            button=_("Remove"),
            done=_("The chat address is removed."),
        )


class CoverForm(forms.ModelForm):
    absent = pickers.One("people", label=_("Who is away"))
    deputy = pickers.One("people", label=_("Stand-in"))
    first_day = forms.DateField(label=_("First day"), widget=UnfoldAdminTextInputWidget({"type": "date"}))
    last_day = forms.DateField(
        label=_("Last day"),
        widget=UnfoldAdminTextInputWidget({"type": "date"}),
        help_text=_("Whole days, in the time zone of the person who is away."),
    )

    class Meta:
        model = Cover
        fields = ["absent", "deputy"]


@admin.register(Cover)
class CoverAdmin(ActionAdmin):
    form = CoverForm
    fields = ["absent", "deputy", "first_day", "last_day"]
    list_display = ["away", "stand_in", "first", "last", "zone", "state"]
    list_display_links = None
    search_fields = ["absent__email", "absent__name", "deputy__email", "deputy__name"]
    actions = ["end"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Cover]:
        return covering.not_over()

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Cover:
        return covering.arrange(actor=actor(request), **form.cleaned_data)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(self.list_url)  # cover is ended and arranged anew, so that the log shows both

    def response_add(self, request: HttpRequest, obj: Cover, *args: Any, **kwargs: Any) -> HttpResponse:
        words = {"deputy": obj.deputy, "absent": obj.absent}
        messages.success(request, _("%(deputy)s will stand in for %(absent)s.") % words)
        return redirect(request.path if "_addanother" in request.POST else self.list_url)

    @admin.action(description=_("End the selected cover"))
    def end(self, request: HttpRequest, selected: QuerySet[Cover]) -> HttpResponse:
        def end_them() -> None:
            for arranged in selected:
                covering.end(actor=actor(request), arranged=arranged)

        pairs = [_("%(deputy)s for %(absent)s") % {"deputy": each.deputy, "absent": each.absent} for each in selected]
        told = _("Both people are told by mail.") if settings.INBOX_MAIL_IS_ON else _("Mail is off, so tell them.")
        wording: dict[str, Any] = {
            "title": _("End this cover?"),
            "button": _("End cover"),
            "done": _("The cover has ended."),
        }
        return self.confirm(request, end_them, text=f"{'; '.join(pairs)}. {told}", **wording)

    @admin.display(description=_("Away"), ordering="absent__name")
    def away(self, arranged: Cover) -> str:
        return str(arranged.absent)

    @admin.display(description=_("Stand-in"), ordering="deputy__name")
    def stand_in(self, arranged: Cover) -> str:
        return str(arranged.deputy)

    @admin.display(description=_("First day"), ordering="starts_at")
    def first(self, arranged: Cover) -> date:
        return covering.days(arranged)[0]

    @admin.display(description=_("Last day"), ordering="ends_at")
    def last(self, arranged: Cover) -> date:
        return covering.days(arranged)[1]

    @admin.display(description=_("Time zone"))
    def zone(self, arranged: Cover) -> str:
        return covering.zone_of(arranged).key

    @admin.display(description=_("State"))
    def state(self, arranged: Cover) -> Any:
        return _("Now") if covering.has_begun(arranged) else _("Planned")
