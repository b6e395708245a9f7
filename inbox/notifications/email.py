"""Makes a mail, in text and HTML, out of sections."""

from email.charset import QP, Charset
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from identity.models import Account
from inbox.notifications import queue
from inbox.notifications.sections import Section, address

_SEVEN_BIT = Charset("utf-8")
_SEVEN_BIT.body_encoding = QP


class Mail(EmailMultiAlternatives):
    """Django would send 8-bit text without asking whether the server offers 8BITMIME."""

    encoding = _SEVEN_BIT

    def recipients(self) -> list[str]:
        return [to for to in super().recipients() if queue.has_mailbox(to)]


def new_message_id() -> str:
    return make_msgid(domain=urlsplit(settings.INBOX_BASE_URL).hostname)


def compose(person: Account, sections: list[Section], message_id: str) -> Mail:
    subject = Truncator(sections[0].subject).chars(200)
    if len(sections) > 1:
        subject = _("%(subject)s (and more)") % {"subject": subject}
    subject = subject.replace("=?", "= ?")  # or a mail program would decode it as an encoded word
    context = {"subject": subject, "sections": sections, "settings_url": address("notices:settings")}
    with timezone.override(queue.zone_of(person)):
        text, html = (render_to_string(f"notifications/mail.{ending}", context) for ending in ("txt", "html"))
    headers = {"Message-ID": message_id, "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "All"}
    mail = Mail(subject, text.strip() + "\n", to=[person.email or ""], headers=headers)
    mail.attach_alternative(html, "text/html")
    return mail
