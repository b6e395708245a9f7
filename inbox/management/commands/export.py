from typing import Any

from django.core.management import CommandError, CommandParser

from identity.management.base import MigratingCommand
from inbox import yaml_text
from inbox.configuration import exporting
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_yaml


class Command(MigratingCommand):
    help = "Print groups, roles, services, tables, policies and workflows as a file for apply. Secrets are left out."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--members", action="store_true", help="also list the people in each group and role")
        parser.add_argument("--json", action="store_true", help="write JSON, which may be larger than YAML")

    def handle(self, *, members: bool, json: bool, **options: Any) -> None:
        document = exporting.export(members=members)
        text = exporting.as_json(document) if json else yaml_text.write(document)
        try:
            if not json:
                parse_yaml(text.encode())
        except Refusal as refusal:
            raise CommandError(f"apply could not read this: it {refusal.problem}. Use --json.") from refusal
        self.stdout.write(text)
