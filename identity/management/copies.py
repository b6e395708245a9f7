"""Encrypts the copy of a database from a version that stored its secrets as plain text."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from cryptography.fernet import InvalidToken
from django.core.management import CommandError

from identity import encryption

SUFFIX = ".encrypted"
_PART_BYTES = 1024 * 1024  # each is compressed, and is one Fernet token on a line of its own


def encrypt(plain: Path) -> Path:
    """The result takes the place of `plain`."""
    cipher, target = encryption.cipher(encryption.secret_keys()), plain.with_name(plain.name + SUFFIX)
    try:
        with plain.open("rb") as file:
            parts = iter(lambda: file.read(_PART_BYTES), b"")
            _write(target, (cipher.encrypt(zlib.compress(part, 1)) + b"\n" for part in parts))
    finally:
        plain.unlink()
    return target


def decrypt(source: Path) -> Path:
    cipher, target = encryption.cipher(encryption.secret_keys()), source.with_suffix("")
    if source.suffix != SUFFIX:
        raise CommandError(f"Give a file whose name ends in {SUFFIX}.")
    if target.exists():
        raise CommandError(f"{target} exists already.")
    try:
        with source.open("rb") as file:
            _write(target, (zlib.decompress(cipher.decrypt(line.strip())) for line in file))
    except InvalidToken:
        raise CommandError(f"{source} is damaged, or is from the time of another SECRET_KEY.") from None
    return target


def _write(target: Path, parts: Iterable[bytes]) -> None:
    draft = target.with_suffix(".partial")
    try:
        with draft.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise CommandError(f"Cannot write {target}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
