from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser

from identity import people_file, people_import, people_plan, spreadsheets
from identity.admin import hooks
from identity.management.base import MigratingCommand


class Command(MigratingCommand):
    help = "Add people, groups, roles and managers from a CSV or .xlsx file, all or nothing. Only --sync removes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="columns email,name,groups,roles,manager; list several with |")
        parser.add_argument("--dry-run", action="store_true", help="list the changes without making them")
        parser.add_argument("--sync", action="store_true", help="also remove what is no longer in the file")
        parser.add_argument(
            "--deactivate-many", action="store_true", help="let --sync deactivate over a quarter of everyone"
        )
        parser.add_argument(
            "--column",
            action="append",
            default=[],
            metavar="HEADING=MEANING",
            help=f"read a column as one of: {', '.join(people_file.MEANINGS)}, ignore",
        )

    def handle(self, *args: Any, file: Path, dry_run: bool, sync: bool, **options: Any) -> None:
        try:
            with file.open("rb") as stream:
                sheet = people_file.read_sheet(stream.read(spreadsheets.MAX_BYTES + 1))
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        people = people_file.interpret(sheet, _columns(sheet.header, options["column"]))
        if people.ignored_columns:
            self.stderr.write(f"Ignored columns: {', '.join(people.ignored_columns)}")
        impact = _impact_of(people_plan.plan(people)) if sync else None
        if dry_run:
            plan = people_plan.plan(people)
            lines = people_import.in_lines(plan.changes) or (
                [] if sync and plan.removals else ["Nothing would change."]
            )
        else:
            plan = self._apply(people, sync=sync, even_many=options["deactivate_many"])
            lines = people_import.summary(plan, sync=sync)
        if plan.removals:
            lines.append("Left as it is, without --sync:" if not sync else "To remove:" if dry_run else "Removed:")
            lines += people_import.in_lines(plan.removals.differences)
        if sync and plan.spared_admins:
            lines.append(f"Kept, or no admin would be left: {', '.join(plan.spared_admins)}")
        self.stdout.write("\n".join([f"Rows read: {len(people.rows)}", *lines]))
        if impact:
            self.stderr.write(f"Open requests that this leaves stuck: {impact.open_count}")
            for each in (*impact.open_steps, *impact.later_steps, *impact.workflows):
                self.stderr.write(f"{each.name}: {each.cause}")

    def _apply(self, people: people_file.PeopleFile, **how: bool) -> people_plan.Plan:
        try:
            return people_import.apply(actor=None, file=people, previewed=None, progress=self._show_progress, **how)
        except ValidationError as error:
            if getattr(error, "code", None) == "many":
                raise CommandError(f"{error.message} If that is right, add --deactivate-many.") from error
            raise

    def _show_progress(self, done: int, total: int) -> None:
        if total > people_import.STEP:
            ending = "\r" if self.stderr.isatty() and done < total else "\n"
            self.stderr.write(f"Stored {done} of {total} changes", style_func=str, ending=ending)


def _impact_of(plan: people_plan.Plan) -> hooks.Impact | None:
    return hooks.impact_of(hooks.Loss(*people_import.as_loss(plan))) if plan.removals else None


def _columns(header: list[str], choices: list[str]) -> list[str]:
    chosen = {}
    for choice in choices:
        heading, _, meaning = (part.strip().casefold() for part in choice.rpartition("="))
        if heading not in map(str.casefold, header) or meaning not in (*people_file.MEANINGS, "ignore"):
            raise CommandError(
                f"--column {choice}: give one of the headings {', '.join(header)}, then =, then one of "
                f"{', '.join(people_file.MEANINGS)}, ignore."
            )
        chosen[heading] = "" if meaning == "ignore" else meaning
    taken = set(chosen.values()) - set(people_file.LISTS)
    usual = ("" if meaning in taken else meaning for meaning in people_file.usual_columns(header))
    return [chosen.get(heading.casefold(), meaning) for heading, meaning in zip(header, usual, strict=True)]
