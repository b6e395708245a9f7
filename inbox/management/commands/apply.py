from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from identity.admin.hooks import Loss
from identity.management.base import MigratingCommand
from identity.models import Account, Group, Role
from inbox.configuration.applying import apply
from inbox.people.impact import impact_of
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_json, parse_yaml


class Command(MigratingCommand):
    help = "Make groups, roles, services, tables, policies and workflows match a file. It is all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="YAML or JSON, as export writes it")
        parser.add_argument("--dry-run", action="store_true", help="list the changes without making them")
        parser.add_argument("--prune", action="store_true", help="also remove what the file's sections do not list")

    def handle(self, *, file: Path, dry_run: bool, prune: bool, **options: Any) -> None:
        try:
            document = (parse_json if file.suffix.lower() == ".json" else parse_yaml)(file.read_bytes())
            holders: list[Any] = [
                *Group.objects.all(),
                *Role.objects.all(),
                *Account.objects.filter(kind=Account.Kind.SERVICE),
            ]
            impact = impact_of(Loss(holders, lambda: apply(document, prune=prune)))
            changes, notes = apply(document, prune=prune, dry_run=dry_run)
        except Refusal as refusal:
            faults = [fault.problem if fault.field == "body" else str(fault) for fault in refusal.faults]
            lines = [f"{file}: {fault}" for fault in faults or [refusal.message]]
            raise CommandError("\n".join(["Nothing was changed.", *lines])) from refusal
        except OSError as error:
            raise CommandError(f"{file}: {error.strerror}") from error
        ending = "No changes." if not changes else "That was a dry run, so nothing was changed." if dry_run else ""
        self.stdout.write("\n".join(filter(None, [*changes, ending])))
        if impact:
            if count := impact.open_count + impact.later_count:
                notes.append(f"Requests that this leaves stuck, now or at a later step: {count}")
            notes += [
                f"{each.name}: {each.cause}" for each in (*impact.open_steps, *impact.later_steps, *impact.workflows)
            ]
        for note in notes:
            self.stderr.write(f"warning: {note}", self.style.WARNING)
