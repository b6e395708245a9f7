"""The admin's menu. An entry also gives its list's heading."""

from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from inbox.notifications.models import MailServer


class MenuItem(NamedTuple):
    url: str
    title: Any
    summary: Any
    note: Any = ""


_MAIL = "admin:notices_mailserver_changelist"
SECTIONS: dict[Any, list[tuple[str, Any, Any]]] = {
    "": [("admin:index", _("Overview"), "")],
    _("Approvals"): [
        ("admin:runs_gate_changelist", _("Requests"), _("Each step that asks somebody. Being an admin gives no vote.")),
        ("policies:list", _("Policies"), _("What staff can ask for, and who must approve it.")),
        ("admin:policies_table_changelist", _("Tables"), _("What staff choose from, and who owns each row.")),
        ("admin:runs_workflow_changelist", _("Workflows"), _("What can be asked for, and who may ask.")),
        ("admin:runs_run_changelist", _("Runs"), _("The workflow behind each request, and how far it has come.")),
        ("audit:log", _("Audit log"), ""),
    ],
    _("Organisation"): [
        ("admin:identity_person_changelist", _("People"), _("Who can sign in, with their groups and roles.")),
        ("admin:identity_group_changelist", _("Groups"), _("Teams that requests are addressed to.")),
        ("admin:identity_role_changelist", _("Roles"), _("Duties, held directly or through a group.")),
        ("admin:identity_cover_changelist", _("Cover"), _("Who stands in for whom, and when.")),
        ("admin:people_import", _("Import people"), _("Keep people and groups in step with a spreadsheet.")),
        ("admin:people_reach", _("Who would this reach?"), _("Try refs before a workflow uses them.")),
    ],
    _("Programs"): [
        ("admin:identity_serviceaccount_changelist", _("Service accounts"), _("Scripts and agents that ask.")),
        ("admin:identity_apikey_changelist", _("API keys"), _("What each program may do, and until when.")),
        ("admin:webhooks_subscription_changelist", _("Webhooks"), _("Which programs are told of which events.")),
        ("admin:webhooks_delivery_changelist", _("Deliveries"), _("What was sent to webhooks, and what failed.")),
        ("api-reference", _("API reference"), ""),
    ],
    _("Sign-on"): [
        ("admin:sso_provider_changelist", _("Identity providers"), _("Sign-in through SAML or OpenID Connect.")),
        ("admin:sso_identity_changelist", _("Identities"), _("Who is linked, and matches that wait for you.")),
        ("admin:scim_connection_changelist", _("SCIM connections"), _("Let a directory keep people and groups.")),
    ],
    _("Records"): [
        ("admin:retention_period_changelist", _("Retention"), _("How long ended requests keep their content.")),
        ("admin:retention_hold_changelist", _("Legal holds"), _("Requests that must stay whole.")),
    ],
    _("Service"): [
        (_MAIL, _("Mail"), _("What is waiting or was refused.")),
        ("admin:notices_chataddress_changelist", _("Chat"), _("Announce a group's requests in Slack or Teams.")),
        ("admin:jobs_job_changelist", _("Failed jobs"), _("Background work that went wrong.")),
    ],
}
_url = cache(reverse)


def _mail_note() -> Any:
    if not settings.INBOX_MAIL_IS_ON:
        return _("Mail is off")
    return _("Mail is delayed") if MailServer.objects.exclude(error="").exists() else ""


def menu(request: HttpRequest) -> dict[str, Any]:
    sections = [
        (
            heading,
            [MenuItem(_url(view), title, text, _mail_note() if view == _MAIL else "") for view, title, text in entries],
        )
        for heading, entries in SECTIONS.items()
    ]
    above = (entry for _heading, entries in sections for entry in entries if request.path.startswith(entry.url))
    return {"menu": sections, "here": max(above, key=lambda entry: len(entry.url))}
