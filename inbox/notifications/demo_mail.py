"""The demo's mail server: a Maildir for each address, in the data folder."""

from collections.abc import Sequence
from email import message_from_bytes, policy
from email.message import EmailMessage as StoredMail
from hashlib import sha256
from mailbox import Maildir

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend


def _mailbox(address: str) -> Maildir:
    folder = settings.INBOX_DATA_DIR / "mail"
    folder.mkdir(exist_ok=True)
    return Maildir(folder / sha256(address.encode()).hexdigest()[:16])


class Backend(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            for address in message.recipients():
                _mailbox(address).add(message.message().as_bytes())
        return len(email_messages)


def mails_to(address: str, limit: int = 50) -> dict[str, StoredMail]:
    """The newest first, each under its key."""
    box = _mailbox(address)
    keys = sorted(box.keys(), key=lambda key: box[key].get_date(), reverse=True)[:limit]
    return {key: message_from_bytes(box.get_bytes(key), policy=policy.default) for key in keys}
