"""What must hold before a database is migrated: one process at a time, a known schema, and a copy to go back to."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files import locks
from django.core.management import CommandError
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from identity.audit import chain, keys
from identity.management import copies

MIGRATION_LOCK = int.from_bytes(b"inboxmig")  # PostgreSQL names an advisory lock by a number
Migration = tuple[str, str]
SECRETS_ENCRYPTED = ("ops", "0002_rewrite_files")
LOCK_RETRY_SECONDS = 0.2


def applied() -> set[Migration]:
    return set(MigrationRecorder(connection).applied_migrations())


def pending(done: Iterable[Migration], holder: str = "The database") -> set[Migration]:
    """The migrations that are still to come after `done`. Refuses those that this version does not have."""
    known = MigrationLoader(None).disk_migrations
    squashed = {(app, name) for migration in known.values() for app, name in migration.replaces}
    if unknown := sorted(set(done) - set(known) - squashed):
        raise CommandError(
            f"{holder} is from a newer version of openwop-inbox: this one does not know the migration "
            f"{'.'.join(unknown[0])}. Install that version, or restore a backup from before the upgrade."
        )
    return set(known) - set(done)


def timestamp() -> str:
    return timezone.now().strftime("%Y%m%dT%H%M%S.%fZ")


def read_sqlite(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=30, isolation_level=None)


def copy_sqlite(target: Path) -> None:
    """Copies in one step, which reads one snapshot. Copying in several would start again after every write."""
    draft = target.with_suffix(".partial")
    try:
        live = Path(connection.settings_dict["NAME"])
        with closing(read_sqlite(live)) as source, closing(sqlite3.connect(draft)) as copy:
            source.backup(copy)
        draft.replace(target)
    except sqlite3.Error as error:
        raise CommandError(f"Cannot copy the database to {target}: {error}.") from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (settings.INBOX_DATA_DIR / "migrate.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
        return
    # Behind a pooler only a transaction can hold a lock, and migrations commit as they go. So one on a connection of
    # its own holds it. Whoever waits does so outside a transaction, or the waiters could take up the whole pool.
    with closing(connection.copy()) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            while True:
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK])
                if cursor.fetchone()[0]:
                    break
                holder.rollback()
                time.sleep(LOCK_RETRY_SECONDS)
        yield
        holder.rollback()


@contextmanager
def migrating(
    say: Callable[[str], None], *, keep_copy: bool = True, going_back: bool = False, needs_its_secret: bool = True
) -> Iterator[bool]:
    """Wraps a migration. Yields whether any is pending."""
    with _one_at_a_time():
        done = applied()
        to_come = pending(done)
        if not done and chain.anchor():
            raise CommandError(
                f"The database is empty, but the file audit-anchor in {settings.INBOX_DATA_DIR} shows that this "
                "installation had one. Check DATABASE_URL, or restore a backup. To start afresh, delete that file."
            )
        if needs_its_secret:  # or whatever is encrypted from here on would be under a stray one
            keys.check_secret()
        if keep_copy and done and (to_come or going_back) and connection.vendor == "sqlite":
            copy = settings.INBOX_DATA_DIR / f"before-migration-{timestamp()}.sqlite3"
            copy_sqlite(copy)
            if SECRETS_ENCRYPTED not in done:
                copy = copies.encrypt(copy)
            say(f"Before migrating, the database was copied to {copy}")
        yield bool(to_come)


@contextmanager
def using_data_folder() -> Iterator[None]:
    """Any number of processes can; each waits for one that has it alone."""
    with (settings.INBOX_DATA_DIR / "in-use.lock").open("w") as file:
        locks.lock(file, locks.LOCK_SH)
        yield


@contextmanager
def alone_in_data_folder() -> Iterator[None]:
    with (settings.INBOX_DATA_DIR / "in-use.lock").open("w") as file:
        if not locks.lock(file, locks.LOCK_EX | locks.LOCK_NB):
            raise CommandError(f"A server or another command is running on {settings.INBOX_DATA_DIR}. Stop it first.")
        yield
