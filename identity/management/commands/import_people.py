from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from identity import people_file, people_import
from identity.management.base import MigratingCommand


class Command(MigratingCommand):
    help = "Add people, groups and roles from a CSV file, all or nothing. It never removes anything."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="columns email,name,groups,roles; a cell lists several with |")
        parser.add_argument("--dry-run", action="store_true", help="list the changes without making them")

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        try:
            with file.open("rb") as stream:
                people = people_file.read(stream.read(people_file.MAX_BYTES + 1))
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        if people.ignored_columns:
            self.stderr.write(f"Ignored columns: {', '.join(people.ignored_columns)}")
        if dry_run:
            plan = people_import.plan(people)
            lines = [f"{ref}: {'; '.join(changes)}" for ref, changes in plan.changes] or ["Nothing would change."]
        else:
            lines = people_import.summary(people_import.apply(actor=None, file=people, progress=self._show_progress))
        self.stdout.write("\n".join([f"Rows read: {len(people.rows)}", *lines]))

    def _show_progress(self, done: int, total: int) -> None:
        if total > people_import.STEP:
            ending = "\r" if self.stderr.isatty() and done < total else "\n"
            self.stderr.write(f"Stored {done} of {total} changes", style_func=str, ending=ending)
