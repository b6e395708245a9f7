from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from identity.management.base import MigratingCommand, person_with
from openwop_host.retention import erasing
from openwop_host.retention.traces import Traces, pseudonym


def _links(request_ids: Iterable[str]) -> str:
    return "".join(f"\n  {settings.INBOX_BASE_URL}/inbox/requests/{key}/" for key in sorted(request_ids))


def _refusal(request_ids: Iterable[str]) -> CommandError:
    return CommandError(f"They cannot be erased while these requests are open or on legal hold:{_links(request_ids)}")


class Command(MigratingCommand):
    help = "Replace a deactivated person's name and address with a pseudonym, for good. Without --yes, only look."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument("--yes", action="store_true", help="Do it. It cannot be undone.")

    def handle(self, *, email: str, yes: bool, **options: Any) -> None:
        person = person_with(email)
        erasing.check(person)
        name = pseudonym(person)[0]
        if yes:
            erasing.order(actor=None, person=person)
            done = erasing.carry_out(person.pk)
            if done.state != erasing.State.DONE:
                raise _refusal(done.requests)
            self.stdout.write(f"They are now {name}.")
            self._list_mentions(done.requests, done.workflows, done.tables)
            return
        found = erasing.survey(Traces(person))
        if found.obstacles:
            raise _refusal(found.obstacles)
        self.stdout.write(f"{person} would become {name}, in the audit log and in {len(found.runs):,} requests.")
        self._list_mentions(found.mentions, found.workflows, found.tables)
        self.stdout.write("Nothing has changed. To erase them, add --yes.")

    def _list_mentions(self, requests: Iterable[str], workflows: list[str], tables: list[str]) -> None:
        links = _links(requests)
        self.stdout.write(
            f"The own text of these requests mentions them:{links}" if links else "No request's own text mentions them."
        )
        for kind, names in (("workflows", workflows), ("tables", tables)):
            if names:
                self.stdout.write(f"These {kind} mention them, and are yours to edit: {', '.join(names)}")
