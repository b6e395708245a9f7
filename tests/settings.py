"""The real settings, on a throwaway data folder. Set DATABASE_URL to run the suite on PostgreSQL."""

import atexit
import gc
import os
import shutil
import tempfile

from openwop_host.cli import COLLECT_AFTER_OBJECTS

gc.set_threshold(COLLECT_AFTER_OBJECTS)
os.environ["INBOX_DATA_DIR"] = tempfile.mkdtemp(prefix="inbox-test-")
atexit.register(shutil.rmtree, os.environ["INBOX_DATA_DIR"], ignore_errors=True)

from openwop_host.settings import *  # noqa: E402, F403
from openwop_host.settings import DATABASES, INBOX_DATA_DIR  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or every new test client would first index all the static files
if DATABASES["default"]["ENGINE"] == "openwop_host.sqlite":
    # A file, so that threads have real connections of their own.
    DATABASES["default"]["TEST"] = {"NAME": INBOX_DATA_DIR / "test.sqlite3"}
