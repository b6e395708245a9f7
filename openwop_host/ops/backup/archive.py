"""The backup file: a ZIP of a manifest, the database, and what the data folder holds beside it."""

import os
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.utils.crypto import salted_hmac

from identity.management import schema
from openwop_host.ops.backup import postgres

FORMAT = 1
MANIFEST, DATABASE, SECRET, ANCHOR = "manifest.json", "database", "secret-key", "audit-anchor"
_LONGEST_MANIFEST = 1024 * 1024


class Label(msgspec.Struct):
    """The part of a manifest that every format shares."""

    product: Literal["openwop-inbox"]
    format: int


class Manifest(Label):
    taken_at: str
    vendor: str
    migrations: list[schema.Migration]
    secret_proof: str
    files: list[Literal["database", "secret-key", "audit-anchor"]]


def secret_is_from_environment() -> bool:
    return bool(os.environ.get("SECRET_KEY"))


def fingerprint(secret: str) -> str:
    return salted_hmac("openwop_host.ops.backup", "", secret, algorithm="sha256").hexdigest()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(target: Path) -> None:
    if target.exists():
        raise CommandError(f"{target} exists already. Give a new name.")
    if not target.parent.is_dir():
        raise CommandError(f"There is no folder {target.parent}.")
    if not (migrations := schema.applied()):
        raise CommandError("There is nothing to back up. Check INBOX_DATA_DIR and DATABASE_URL.")
    with TemporaryDirectory(prefix=".backup-", dir=target.parent) as name:
        folder = Path(name)
        # The anchor goes first: one that is ahead of the copy would show the audit log as cut off.
        for file in [ANCHOR] if secret_is_from_environment() else [ANCHOR, SECRET]:
            if (settings.INBOX_DATA_DIR / file).exists():
                shutil.copyfile(settings.INBOX_DATA_DIR / file, folder / file)
        taken_at = schema.timestamp()
        (schema.copy_sqlite if connection.vendor == "sqlite" else postgres.dump)(folder / DATABASE)
        if schema.applied() != migrations:
            raise CommandError("The database was migrated during the backup. Try again.")
        files = [file for file in (DATABASE, SECRET, ANCHOR) if (folder / file).exists()]
        proof = fingerprint(settings.SECRET_KEY)
        manifest = Manifest("openwop-inbox", FORMAT, taken_at, connection.vendor, sorted(migrations), proof, files)  # type: ignore[arg-type]
        draft = folder / "archive"
        draft.touch(0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, msgspec.json.encode(manifest))
            for file in files:
                archive.write(folder / file, file)
        sync(draft)
        draft.replace(target)
    sync(target.parent)


def unpack(source: Path, folder: Path) -> Manifest:
    """Refuses a file that is not whole, or that this installation cannot use."""
    try:
        with ZipFile(source) as archive:
            with archive.open(MANIFEST) as member:
                manifest = _usable(member.read(_LONGEST_MANIFEST), source)
            for file in {DATABASE, *manifest.files}:
                archive.extract(file, folder)  # checks its CRC
                sync(folder / file)
    except (BadZipFile, EOFError, zlib.error, NotImplementedError) as error:
        raise CommandError(f"{source} is cut short, damaged or not a backup: {error}.") from error
    except (KeyError, RuntimeError, msgspec.DecodeError) as error:
        raise CommandError(f"{source} is not a backup of openwop-inbox: {error.args[0]}.") from error
    return manifest


def _usable(text: bytes, source: Path) -> Manifest:
    if msgspec.json.decode(text, type=Label).format > FORMAT:
        raise CommandError(f"{source} is from a newer version of openwop-inbox. Install that version.")
    manifest = msgspec.json.decode(text, type=Manifest)
    schema.pending(manifest.migrations, holder=str(source))
    if manifest.vendor != connection.vendor:
        advice = {"sqlite": "Restore it without DATABASE_URL, then run move_to_postgres."}
        raise CommandError(
            f"{source} holds a {manifest.vendor} database, and this installation uses {connection.vendor}. "
            + advice.get(manifest.vendor, "Set DATABASE_URL.")
        )
    return manifest
