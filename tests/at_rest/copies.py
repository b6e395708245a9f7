"""What someone gets who copies a live site's database."""

import base64
import re
import zlib

_RELATION_FILES = """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
    WHERE relnamespace IN ('public'::regnamespace, 'pg_toast'::regnamespace) AND relkind IN ('r', 'i', 't')"""


def files_of(site):
    """Freed pages and dead rows included. On SQLite, also the journal and any copy that a migration made."""
    if not site.env.get("DATABASE_URL"):
        return b"".join(file.read_bytes() for file in (site.folder / "data").glob("*.sqlite3*"))
    site.sql("CHECKPOINT")
    return b"".join(content for (content,) in site.sql(_RELATION_FILES))


def rows_of(site):
    """Each table as text. In the files a long value is split over pages, or compressed."""
    if site.env.get("DATABASE_URL"):
        tables = site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    else:
        tables = site.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name: repr(site.sql(f'SELECT * FROM "{name}"')) for (name,) in tables}


def _signed_data(text):
    """Django's sessions are signed and perhaps compressed, which hides nothing."""
    for packed, data in re.findall(r"'(\.?)([\w-]+):[\w-]+:[\w-]{43}'", text):
        content = base64.urlsafe_b64decode(data + "==")
        yield zlib.decompress(content) if packed else content


def leaks(site, secrets, **others):
    """The name of each secret that can be read, with where."""
    places = {name: text.encode() for name, text in (rows_of(site) | others).items()}
    places["session data"] = b"".join(_signed_data(places["django_session"].decode()))
    places["files"] = files_of(site)
    return {(name, place) for name, secret in secrets.items() for place in places if secret.encode() in places[place]}
