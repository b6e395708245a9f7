from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from django.core.management import CommandError


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Writes beside it first, so that a failure leaves an earlier export whole."""
    draft = file.with_name(f".{file.name}.part")
    try:
        with draft.open("wb") as written:
            yield written
        draft.replace(file)
    except OSError as error:
        raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)
