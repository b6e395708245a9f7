"""An SMTP server on loopback that keeps what it is sent."""

import asyncio
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from tests.live import free_port


def text(mail):
    return mail.get_body(["plain"]).get_content()


def html(mail):
    return mail.get_body(["html"]).get_content()


class MailServer:
    def __init__(self):
        self.port, self._controller = free_port(), None
        self.mails, self.sent, self.refused = [], [], set()
        self.hangs = self.holding = self.loses_its_reply = False

    def start(self, **options):
        options |= {"hostname": "127.0.0.1", "port": self.port, "server_hostname": "mail.example.com"}
        self._controller = Controller(self, **options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    async def handle_RCPT(self, server, session, envelope, address, options):
        while self.hangs:
            self.holding = True
            await asyncio.sleep(0.02)
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.sent.append(envelope.original_content)
        self.mails.append(message_from_bytes(envelope.original_content, policy=policy.default))
        if self.loses_its_reply:
            server.transport.close()
        return "250 OK"

    def to(self, job):
        return [mail for mail in self.mails if mail["To"] == f"{job}@example.com"]

    def subjects(self, job):
        return [mail["Subject"] for mail in self.to(job)]

    def readers(self):
        return sorted(mail["To"].partition("@")[0] for mail in self.mails)
