"""Mail's state, groups' chat addresses, and everyone's cover."""

from datetime import date
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _

from identity.admin.base import ActionAdmin, Pages, action, actor
from identity.admin.display import EMPTY
from identity.models import Cover
from inbox.fields.picker import PickerField
from inbox.notifications import chat, chat_services, covering, sending
from inbox.notifications.chat_services import ChatError
from inbox.notifications.models import ChatAddress, MailServer, Notice


@admin.register(MailServer)
class MailAdmin(Pages):
    def get_urls(self) -> list[Any]:
        return [path("", self.admin_site.admin_view(self.overview), name="notices_mailserver_changelist")]

    def overview(self, request: HttpRequest) -> HttpResponse:
        if request.method == "POST" and settings.INBOX_MAIL_IS_ON:
            try:
                sending.send_test(actor(request))
            except (OSError, ValueError) as error:
                messages.error(request, _("The test mail was not sent. %s") % sending.describe(error))
            else:
                messages.success(request, _("The mail server took a test mail for %s.") % actor(request).email)
            return redirect(request.path)
        server = MailServer.objects.first()
        working = _("Mail is delayed") if server and server.error else _("Mail is on")
        context = {
            "title": _("Mail"),
            "state": working if settings.INBOX_MAIL_IS_ON else _("Mail is off"),
            "is_on": settings.INBOX_MAIL_IS_ON,
            "is_kept": settings.INBOX_MAIL_IS_KEPT,
            "sender": settings.DEFAULT_FROM_EMAIL,
            "server": server,
            "waiting": Notice.objects.filter(due_at__isnull=False).count(),
            "refused": Notice.objects.exclude(error="").select_related("person").order_by("-created_at")[:20],
        }
        return self.page(request, "admin_mail", "notifications", **context)


class ChatForm(forms.ModelForm):
    group = PickerField(label=_("Group"), kinds=["group"], multiple=False)
    new_address = forms.CharField(
        label=_("Address"),
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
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
        if self.instance.pk:
            del self.fields["group"]

    def clean_group(self) -> Any:
        return self.cleaned_data["group"].row()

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
    empty_text = _("No group has a chat address yet.")
    actions_detail = ["send_test", "remove"]

    def save_model(self, request: HttpRequest, obj: Any, form: forms.ModelForm, change: bool) -> None:
        saved = chat.set_address(actor=actor(request), group=obj.group, address=form.cleaned_data["new_address"])
        obj.pk, obj.service = saved.pk, saved.service

    @admin.display(description=_("Last failure"))
    def problem(self, row: ChatAddress) -> str:
        return row.error or EMPTY

    @action(_("Send a test message"), url_path="test")
    def send_test(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        if request.method != "POST":  # not `confirm`, which would hold a transaction open while the service answers
            text = _("Everyone in the channel of %s will see it.") % row.group
            return self.question(request, title=_("Send a test message?"), text=text, button=_("Send"))
        try:
            chat.send_test(row)
        except ChatError as error:
            messages.error(request, str(error))
        else:
            messages.success(request, _("%s took the test message.") % row.service)
        return redirect(self.list_url)

    @action(_("Remove"), tone="danger")
    def remove(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.row(request, object_id)
        return self.confirm(
            request,
            lambda: chat.remove_address(actor=actor(request), row=row),
            title=_("Remove the chat address?"),
            text=_("Requests for %s will no longer be announced in chat.") % row.group,
            button=_("Remove"),
            done=_("The chat address is removed."),
            after=self.list_url,
        )


class CoverForm(forms.ModelForm):
    absent = PickerField(label=_("Who is away"), kinds=["user"], multiple=False)
    deputy = PickerField(label=_("Stand-in"), kinds=["user"], multiple=False)
    first_day = forms.DateField(label=_("First day"), widget=forms.TextInput({"type": "date"}))
    last_day = forms.DateField(
        label=_("Last day"),
        widget=forms.TextInput({"type": "date"}),
        help_text=_("Whole days, in the time zone of the person who is away."),
    )

    class Meta:
        model = Cover
        fields = ["absent", "deputy"]

    def clean_absent(self) -> Any:
        return self.cleaned_data["absent"].row()

    def clean_deputy(self) -> Any:
        return self.cleaned_data["deputy"].row()


@admin.register(Cover)
class CoverAdmin(ActionAdmin):
    form = CoverForm
    fields = ["absent", "deputy", "first_day", "last_day"]
    list_display = ["away", "stand_in", "first", "last", "zone", "state"]
    list_display_links = None
    search_fields = ["absent__email", "absent__name", "deputy__email", "deputy__name"]
    actions = ["end"]
    add_title = add_button = _("Arrange cover")
    empty_text = _("Nobody is standing in for anyone.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Cover]:
        return covering.not_over()

    def create(self, request: HttpRequest, form: forms.ModelForm) -> Cover:
        return covering.arrange(actor=actor(request), **form.cleaned_data)

    def detail(self, request: HttpRequest, row: Cover) -> HttpResponse:
        return redirect(self.list_url)  # cover is ended and arranged anew, so that the log shows both

    def response_add(self, request: HttpRequest, obj: Cover, *args: Any, **kwargs: Any) -> HttpResponse:
        words = {"deputy": obj.deputy, "absent": obj.absent}
        messages.success(request, _("%(deputy)s will stand in for %(absent)s.") % words)
        return redirect(self.list_url)

    @action(_("End the cover"))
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
