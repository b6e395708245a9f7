import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, connection
from django.utils import timezone

from identity.management import schema
from identity.models import Account, AuditEntry
from openwop_host.ops.backup import archive, postgres, revocations
from openwop_host.ops.backup.archive import ANCHOR, DATABASE, SECRET
from openwop_host.receipts.approval import ALL_EXPIRED
from openwop_host.retention.traces import ERASED_DOMAIN

END_SIGN_INS = "DELETE FROM django_session"  # some of them have been ended since the backup


@dataclass(frozen=True)
class Carried:
    """What works in the backup, and has been ended since."""

    accounts: int
    keys: int
    directories: int
    erased: list[str]  # addresses


@dataclass(frozen=True)
class Restored:
    taken_at: str
    kept_in: Path | None
    has_its_secret: bool
    carried: Carried | None  # None if nothing is known of the time since the backup


@dataclass(frozen=True)
class _Replaced:
    ended: revocations.Ended
    everyone: set[str]  # subject ids
    erased: set[str]
    last_entry_at: datetime | None


def restore(source: Path, *, replace: bool, keep_approvals: bool = False, undo_revocations: bool = False) -> Restored:
    data: Path = settings.INBOX_DATA_DIR
    with schema.alone_in_data_folder(), TemporaryDirectory(prefix=".restore-", dir=data) as name:
        unpacked = Path(name)
        manifest = archive.unpack(source, unpacked)
        if connection.vendor == "postgresql" and postgres.other_clients():
            raise CommandError("Others are connected to the database. Stop every server, worker and pooler first.")
        kept = None if _is_empty() else data / f"replaced-{schema.timestamp()}"
        if kept and not replace:
            raise CommandError("This installation is not empty. --replace sets its data aside and restores over it.")
        if kept:
            _keep(kept)
        replaced = _read_replaced() if kept and not undo_revocations else None
        # An approval that looks unused in the backup may have been redeemed or revoked since.
        actions = ["backup.restored"] if keep_approvals else ["backup.restored", ALL_EXPIRED]
        carrying = [revocations.job(replaced.ended)] if replaced else []
        afterwards = "; ".join([END_SIGN_INS, *map(_audit_entry, actions), *carrying])
        if connection.vendor == "sqlite":
            with closing(sqlite3.connect(unpacked / DATABASE, isolation_level=None)) as restored:
                restored.executescript(afterwards)
            database, *journals = _sqlite_files()
            for journal in journals:
                journal.unlink(missing_ok=True)
            shutil.move(unpacked / DATABASE, database)
        else:
            postgres.load(unpacked / DATABASE, then=afterwards)
        (data / ANCHOR).unlink(missing_ok=True)
        for file in {SECRET, ANCHOR} & set(manifest.files):
            (unpacked / file).replace(data / file)
        archive.sync(data)
        carried = _compare(replaced, manifest.taken_at) if replaced else None
    secret = settings.SECRET_KEY if archive.secret_is_from_environment() else (data / SECRET).read_text().strip()
    proofs = map(archive.fingerprint, [secret, *settings.SECRET_KEY_FALLBACKS])
    return Restored(manifest.taken_at, kept, manifest.secret_proof in proofs, carried)


def _read_replaced() -> _Replaced | None:
    try:
        people = dict(Account.objects.values_list("subject_id", "email"))
        erased = {subject_id for subject_id, email in people.items() if email == f"{subject_id}@{ERASED_DOMAIN}"}
        last_entry_at = AuditEntry.objects.values_list("at", flat=True).last()
        return _Replaced(revocations.read(), set(people), erased, last_entry_at)
    except DatabaseError:  # damage may be the reason for the restore
        return None
    finally:
        connection.close()


def _compare(replaced: _Replaced, taken_at: str) -> Carried | None:
    """With the restored store. Another installation, or a standby that is behind the backup, knows of no change."""
    try:
        people, ended = dict(Account.objects.values_list("subject_id", "email")), replaced.ended
        is_later = replaced.last_entry_at and replaced.last_entry_at > datetime.fromisoformat(taken_at)
        if not is_later or replaced.everyone.isdisjoint(people):
            return None
        erased = sorted(email for key in replaced.erased if (email := people.get(key)) and ERASED_DOMAIN not in email)
        accounts, keys, directories = ended.active_accounts(), ended.working_keys(), ended.working_directories()
        return Carried(len(accounts), len(keys), len(directories), erased)
    finally:
        connection.close()


def _audit_entry(action: str) -> str:
    """As SQL, to commit with the restore: the backup is not migrated yet, and only `psql` has it open."""
    at = connection.ops.adapt_datetimefield_value(timezone.now())
    values = f"'{at}', '{action}', 'backup', '{{}}'"
    return f"INSERT INTO identity_auditentry (at, action, target, details) VALUES ({values})"


def _is_empty() -> bool:
    """A server that was only started has tables, but nobody has done anything in it."""
    try:
        tables = set(connection.introspection.table_names())
        ours = {*connection.introspection.django_table_names(), "django_migrations", "identity_cache"}
        return not tables or (tables <= ours and not AuditEntry.objects.exists())
    except DatabaseError:  # a damaged database is kept too
        return False
    finally:
        connection.close()


def _sqlite_files() -> list[Path]:
    return [Path(f"{connection.settings_dict['NAME']}{suffix}") for suffix in ("", "-wal", "-shm")]


def _keep(folder: Path) -> None:
    """SQLite's files are copied as they lie, since damage may be the reason for the restore."""
    folder.mkdir()
    files = [settings.INBOX_DATA_DIR / SECRET, settings.INBOX_DATA_DIR / ANCHOR]
    try:
        if connection.vendor == "postgresql":
            archive.write(folder / "backup.zip")
            return
        for file in filter(Path.exists, files + _sqlite_files()):
            archive.sync(Path(shutil.copy(file, folder)))
        archive.sync(folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
