from typing import Any

from django.core.management.commands import migrate

from identity.management import schema


class Command(migrate.Command):
    """Django's command, with the care that every other command takes before it migrates."""

    help = "Bring the database up to date, as serve does when it starts."

    def handle(self, *args: Any, **options: Any) -> None:
        only_looks = options["plan"] or options["check_unapplied"]
        with (
            schema.using_data_folder(),
            schema.migrating(self.stderr.write, keep_copy=not only_looks, going_back=bool(options["migration_name"])),
        ):
            super().handle(*args, **options)
