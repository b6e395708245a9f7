"""Gets set-password links to people: by mail, or as a download when mail is off."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from identity import actions, audit, grants
from identity.models import Account
from inbox import spreadsheets
from inbox.notifications import email, sending
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

GAP_MS = 100  # between two mails, so that other jobs get their turn during a large invitation
LEASE_MS = 180_000  # longer than a mail server can keep us waiting


def invite(actor: Account, people: QuerySet[Account]) -> HttpResponse | None:
    if not settings.INBOX_MAIL_IS_ON:
        return _download(actions.issue_password_links(actor=actor, people=people))
    invited, now = list(people), outbox.now_ms()
    for position, person in enumerate(invited):
        payload = {"actor": actor.pk, "person": person.pk, "deactivations": person.times_deactivated}
        outbox.schedule("invitation", str(person.pk), payload, due_at=now + position * GAP_MS, lease_ms=LEASE_MS)
    audit.record_many(actor.pk, "person.invited", [(person.ref, {}) for person in invited])
    return None


def _download(links: dict[Account, str]) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="invitations.csv"'}
    rows = [[person.email, person.name, link] for person, link in links.items()]
    content = "".join(spreadsheets.csv_lines(["email", "name", "link"], rows))
    return HttpResponse(content, content_type="text/csv; charset=utf-8", headers=headers)


def send(payload: Json) -> None:
    """The link is made only now, so no job row holds a token, and its days count from the mail."""
    # A deactivation voids an invitation for good, as it does a link.
    same = Account.objects.filter(pk=payload["person"], times_deactivated=payload["deactivations"])
    if not settings.INBOX_MAIL_IS_ON:
        raise outbox.TryAgain("Mail is off.")
    inviter = Account.objects.get(pk=payload["actor"])
    links = actions.issue_password_links(actor=inviter, people=grants.invitable(same))
    for person, link in links.items():
        context = {"by": inviter, "person": person, "link": link, "days": actions.PASSWORD_LINK_LIFE.days}
        text = render_to_string("people/invitation.txt", context)
        mail(person.email or "", _("Choose your password for OpenWOP Inbox"), text)


def mail(address: str, subject: Any, text: str) -> None:
    """From a job, which is tried again if the server does not take it."""
    headers = {"Message-ID": email.new_message_id(), "Auto-Submitted": "auto-generated"}
    try:
        email.Mail(str(subject), text, to=[address], headers=headers).send()
    except OSError as error:  # smtplib's errors are among these
        raise outbox.TryAgain(f"{address}: {sending.describe(error)}") from error
