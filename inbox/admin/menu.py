"""Our entries in the admin's menu and on its front page."""

from typing import Any

from django.conf import settings
from django.urls import reverse_lazy
from django.utils.functional import lazy
from django.utils.translation import gettext_lazy as _

from identity.admin.site import SECTIONS


def _item(view: str, title: Any, icon: str, summary: Any) -> dict[str, Any]:
    return {"title": title, "icon": icon, "summary": summary, "link": reverse_lazy(view)}


def _list(model: str, title: Any, icon: str, summary: Any) -> dict[str, Any]:
    return _item(f"admin:{model}_changelist", title, icon, summary)


def _mail_summary() -> str:
    if settings.INBOX_MAIL_IS_ON:
        return str(_("See what is waiting or refused, and send a test."))
    return str(_("Mail is off, so nobody is told. See how to turn it on."))


PEOPLE = [
    _item(
        "admin:people_reach", _("Who would this reach?"), "person_search", _("Try refs before a workflow uses them.")
    ),
    _item("admin:people_import", _("Import people"), "upload_file", _("Preview and apply a spreadsheet of people.")),
]
REQUESTS = [
    _list("runs_gate", _("Approvals"), "task_alt", _("What is open, closed or stuck. Reassign an item.")),
    _item("audit:log", _("Audit log"), "verified_user", _("Who approved or changed what, and when.")),
    _list("runs_run", _("Runs"), "play_circle", _("Find a run, see where it stands, or cancel it.")),
    _list("runs_workflow", _("Workflows"), "account_tree", _("Upload definitions and see their graphs.")),
    _list("jobs_job", _("Failed jobs"), "sync_problem", _("Background work that went wrong.")),
]
PROGRAMS = [
    _item("api-reference", _("API reference"), "code", _("Every route that a program can call.")),
    _list("webhooks_subscription", _("Webhooks"), "webhook", _("Which programs are told of which events.")),
    _list("webhooks_delivery", _("Deliveries"), "outbox", _("What was sent or failed. Send one again.")),
]
NOTICES = [
    _list("notices_mailserver", _("Mail"), "mail", lazy(_mail_summary, str)()),
    _list("notices_chataddress", _("Chat"), "forum", _("Announce a group's requests in Slack or Teams.")),
    _list("identity_cover", _("Cover"), "swap_horiz", _("Who stands in for whom, and when.")),
]

SECTIONS[0]["items"][3:3] = PEOPLE
SECTIONS += [
    {"title": _("Requests"), "items": REQUESTS},
    {"title": _("Programs"), "items": PROGRAMS},
    {"title": _("Notices and cover"), "items": NOTICES},
]
