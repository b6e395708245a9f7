from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Any

from django.core.management import CommandError

from identity.management.base import MigratingCommand
from inbox.reports import index
from inbox.reports.filters import Filters


class ExportCommand(MigratingCommand):
    """Writes the requests of some days to a file."""

    suffixes: tuple[str, ...]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help=f"its name ends in {' or '.join(self.suffixes)}")
        parser.add_argument("--since", type=date.fromisoformat, metavar="DATE", help="the first day, in UTC")
        parser.add_argument("--until", type=date.fromisoformat, metavar="DATE", help="the last day, in UTC")
        parser.add_argument("--decided", action="store_true", help="the days are those of the outcome, not of asking")

    def filters_of(self, file: Path, options: dict[str, Any]) -> Filters:
        """Checks the arguments, and brings the register up to date."""
        if file.suffix.lower() not in self.suffixes:
            raise CommandError(f"{file}: the name must end in {' or '.join(self.suffixes)}.")
        asked = {name: options.get(name) for name in ("since", "until", "workflow")}
        filters = Filters(asked | {"dated": "decided" if options["decided"] else ""}, None)
        if "workflow" in filters.errors:
            raise CommandError(f"There is no workflow {options['workflow']}.")
        if filters.errors:
            raise CommandError("--until is before --since.")
        index.catch_up()
        return filters

    @contextmanager
    def writing(self, file: Path, total: int) -> Iterator[tuple[IO[bytes], Callable[[int], None]]]:
        """Gives a draft beside the file, so that a failure leaves an earlier export whole, and what shows progress."""

        def progress(done: int) -> None:
            if self.stderr.isatty():
                self.stderr.write(f"{done:,} of {total:,}", ending="\r")

        draft = file.with_name(f".{file.name}.part")
        try:
            with draft.open("wb") as written:
                yield written, progress
            draft.replace(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
        finally:
            draft.unlink(missing_ok=True)
        self.stdout.write(f"Requests written to {file}: {total:,}")
