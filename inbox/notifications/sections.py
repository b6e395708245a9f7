"""The parts of a mail."""

from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urljoin

from django.conf import settings
from django.urls import reverse
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from identity import directory
from inbox import readable

LISTED = 10


def address(name: str, *args: str) -> str:
    return urljoin(settings.INBOX_BASE_URL, reverse(name, args=args))


def one_line(text: str) -> str:
    return readable.unmasked(" ".join(text.split()))


@dataclass
class MailItem:
    title: str
    url: str
    amount: str
    facts: list[str]
    due: datetime | None
    quotes: list[tuple[str, str]] = field(default_factory=list)  # who wrote it, and what


@dataclass
class Section:
    heading: str
    entries: list[MailItem] = field(default_factory=list)
    unlisted: int = 0
    note: str = ""
    prefix: str = ""  # goes before the title, in the subject of a mail about one item

    def __post_init__(self) -> None:
        """`subject` is that of a mail that has nothing else."""
        self.subject, self.action, self.url = self.heading, _("Open your inbox"), address("inbox:list")
        if len(self.entries) == 1:
            [entry] = self.entries
            about = ", ".join(filter(None, [Truncator(entry.title).chars(100), entry.amount]))
            self.subject = f"{self.prefix}: {about}" if self.prefix else self.heading
            self.action, self.url = _("Open the request"), entry.url


def name_of(account_id: int) -> str:
    return one_line(directory.members([account_id])[account_id].label)


def excerpt(text: str) -> str:
    return readable.unmasked("\n".join(Truncator(text).chars(2000).splitlines()))
