"""The one job that talks to the mail server, so a server that hangs holds one thread."""

import logging
import time
from contextlib import suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction
from django.utils.translation import gettext as _

from identity.models import Account
from inbox.notifications import email, queue
from inbox.notifications.email_content import SectionBuilder
from inbox.notifications.models import MailServer, Notice, Pace
from inbox.notifications.sections import Section
from inbox.notifications.topics import TopicCache
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox

logger = logging.getLogger(__name__)

TURN_SECONDS = 2  # then what is cached is stale, and a server that is stopping has waited long enough
BUSY_MS = 5_000
GATHER_MS = 1_000
LONGEST_GATHER_MS = 120_000
MAX_ATTEMPTS = 10


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:500]


def send_due(payload: Json) -> None:
    if not settings.INBOX_MAIL_IS_ON:
        return
    now, failures, problem, pause = outbox.now_ms(), 0, "", 0
    with transaction.atomic():
        server = MailServer.objects.get_or_create(pk=1)[0]
        # The job can be scheduled again while it runs, and another worker would then pick it up.
        if not MailServer.objects.filter(free_at__lte=now).update(free_at=now + queue.SENDING_LEASE_MS):
            queue.wake_sender(BUSY_MS)
            return
    try:
        _take_a_turn()
    except Exception as error:
        failures, problem = server.failures + 1, describe(error)
        pause = min(BUSY_MS * 2 ** min(server.failures, 10), outbox.LONGEST_BACKOFF_MS)
        logger.warning("Mail is delayed: %s", problem, exc_info=not isinstance(error, OSError))
    with transaction.atomic():
        now = outbox.now_ms()
        MailServer.objects.update(free_at=now + pause, failures=failures, error=problem)
        waiting = Notice.objects.filter(due_at__isnull=False).order_by("due_at")
        if due_at := waiting.values_list("due_at", flat=True).first():
            queue.wake_sender(max(pause, due_at - now), "later")  # its own name, or it could put off a new notice


def _take_a_turn() -> None:
    cache, connection, until = TopicCache(), get_connection(), time.monotonic() + TURN_SECONDS
    due = Notice.objects.filter(due_at__lte=outbox.now_ms()).order_by("due_at", "pk")
    try:
        while first := due.select_related("person").first():
            notices = list(due.filter(person=first.person, message_id=first.message_id))
            try:
                _send(first.person, notices, cache, connection)
            except OSError as error:  # smtplib's errors are among these
                if not isinstance(error, SMTPRecipientsRefused | SMTPDataError):
                    _postpone(notices, GATHER_MS)  # to the back of the line, in case this mail is the cause
                    raise
                _failed(notices, error)
                connection.close()  # some servers hang up after a refusal
            except Exception as error:
                logger.exception("Could not make a mail for account %s", first.person_id)
                _failed(notices, error)
            if time.monotonic() > until:
                break
    finally:
        with suppress(OSError):
            connection.close()


def _send(person: Account, notices: list[Notice], cache: TopicCache, connection: BaseEmailBackend) -> None:
    young = outbox.now_ms() - LONGEST_GATHER_MS
    opened = (n for n in notices if n.kind in (Notice.Kind.ASKED, Notice.Kind.INFORMED) and n.created_at > young)
    if any(cache.is_opening(notice.about) for notice in opened):
        _postpone(notices, GATHER_MS)
        return
    builder = SectionBuilder(person, cache)
    sections = builder.sections(notices) if person.is_active and queue.pace_of(person) != Pace.NONE else []
    told, message_id = {notice.pk for notice in builder.told}, notices[0].message_id or email.new_message_id()
    # Deleted, so that a later item of the same batch is still announced.
    _change([notice for notice in notices if notice.pk not in told], delete=True)
    if sections:
        connection.open()
        _change(builder.told, message_id=message_id)  # first, so that a repeat after a crash is the same mail
        connection.send_messages([email.compose(person, sections, message_id)])
    _change(builder.told, due_at=None, sent_at=outbox.now_ms(), error="")


def _change(notices: list[Notice], *, delete: bool = False, **values: object) -> None:
    if notices:
        with transaction.atomic():
            stored = Notice.objects.filter(pk__in=[notice.pk for notice in notices])
            if delete:
                stored.delete()
            else:
                stored.update(**values)


def _postpone(notices: list[Notice], ms: int) -> None:
    _change(notices, due_at=outbox.now_ms() + ms)


def _failed(notices: list[Notice], error: Exception) -> None:
    """Even a refusal that calls itself permanent is tried again: it is often a relay that is set up wrongly."""
    attempts = notices[0].attempts + 1
    due_at = outbox.now_ms() + 30_000 * 2**attempts if attempts < MAX_ATTEMPTS else None
    _change(notices, due_at=due_at, attempts=attempts, error=describe(error))


def send_test(person: Account) -> None:
    """Sends at once, past the line, and raises whatever goes wrong."""
    if not queue.has_mailbox(person.email):
        raise OSError(_("Your account has no email that can take mail."))
    heading = _("Mail from OpenWOP Inbox works")
    note = _("You asked for this test. If the link below opens your inbox, links in mail work too.")
    email.compose(person, [Section(heading, note=note)], email.new_message_id()).send()
