"""An SQLite database with every migration applied and no rows, to copy in place of migrating again.

It is kept in pytest's cache until a migration changes. What `migrate` does afterwards, such as storing the built-in
workflows, is not in it, and so is done to each copy by today's code.
"""

import hashlib
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

import django
from django.core.files import locks
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / ".pytest_cache" / "d" / "schema"
PACKAGES = ("identity", "inbox", "openwop_host")
LIBRARIES = ("django", "django-allauth", "django-guardian")


def copy_to(path):
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(_migrated(), path)


def _fingerprint():
    """Of the migrations, the modules of ours that they import, the list of apps and the libraries that have tables."""
    files = {file for package in PACKAGES for file in (ROOT / package).rglob("migrations/*.py")}
    imports = re.compile(rf"(?m)^\s*(?:from|import) ((?:{'|'.join(PACKAGES)})[\w.]*)")
    for module in {module for file in files for module in imports.findall(file.read_text())}:
        path = ROOT / module.replace(".", "/")
        files.update(path.glob("*.py") if path.is_dir() else [path.with_suffix(".py")])
    files |= {ROOT / "openwop_host" / "settings.py", ROOT / "openwop_host" / "sqlite" / "base.py"}
    sources = [(str(file.relative_to(ROOT)), file.read_bytes()) for file in sorted(files)]
    return hashlib.sha256(repr([sources, sqlite3.sqlite_version, *map(version, LIBRARIES)]).encode()).hexdigest()


@cache
def _migrated():
    FOLDER.mkdir(parents=True, exist_ok=True)
    kept = FOLDER / f"{_fingerprint()}.sqlite3"
    with (FOLDER / "lock").open("w") as lock:
        locks.lock(lock, locks.LOCK_EX)  # one worker migrates, and the others wait for it
        if not kept.exists():
            for outdated in FOLDER.glob("*.sqlite3"):
                outdated.unlink()
            with tempfile.TemporaryDirectory(dir=FOLDER) as data:
                env = {"DJANGO_SETTINGS_MODULE": "openwop_host.settings", "INBOX_DATA_DIR": data, "DATABASE_URL": ""}
                subprocess.run([sys.executable, "-m", __name__], env=os.environ | env, cwd=ROOT, check=True)
                Path(data, "inbox.sqlite3").replace(kept)
    return kept


if __name__ == "__main__":
    django.setup()
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    connection.close()
