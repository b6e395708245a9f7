"""Django's SMTP backend, which can also write to a mailbox such as jörg@ (RFC 6531)."""

from email import message_from_bytes, policy
from email.utils import parseaddr

from django.core.mail import EmailMessage
from django.core.mail.backends import smtp
from django.core.mail.message import sanitize_address


class Backend(smtp.EmailBackend):
    def _send(self, message: EmailMessage) -> bool:
        if all(address.rpartition("@")[0].isascii() for address in message.recipients()):
            return bool(super()._send(message))  # type: ignore[misc]
        # Django would write the mailbox as an encoded word, which names another one.
        mail = message_from_bytes(message.message().as_bytes(), policy=policy.SMTPUTF8)
        mail.replace_header("To", ", ".join(message.to))
        sender = parseaddr(sanitize_address(message.from_email, "utf-8"))[1]
        assert self.connection
        self.connection.send_message(mail, sender, message.recipients())
        return True
