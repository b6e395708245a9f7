from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from identity import people_file, people_import
from identity.management.base import MigratingCommand


class Command(MigratingCommand):
    help = "Add people, groups and roles from a CSV file, all or nothing. It never removes anything."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="columns email,name,groups,roles; a cell lists several with |")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            with file.open("rb") as stream:
                people = people_file.read(stream.read(people_file.MAX_BYTES + 1))
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        if people.ignored_columns:
            self.stderr.write(f"Ignored columns: {', '.join(people.ignored_columns)}")
        counts = people_import.apply(actor=None, file=people)
        lines = [f"{change.capitalize()}: {count}" for change, count in counts.items() if count]
        self.stdout.write("\n".join([f"Rows read: {len(people.rows)}", *(lines or ["Nothing changed."])]))
