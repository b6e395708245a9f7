"""Every setting comes from the environment; docs/settings.md lists them."""

import os
import re
import secrets
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured
from django.core.files import locks

from identity.settings import *  # noqa: F403
from openwop_host.cli import data_dir, is_demo
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.joins import FAILURE_MODES, JOIN_MODES

django_stubs_ext.monkeypatch()  # lets annotations such as ModelAdmin[Person] be evaluated
env = environ.Env()

os.umask(0o077)  # the database, its journal and the secret are for their owner alone
INBOX_DATA_DIR = data_dir()
INBOX_DATA_DIR.mkdir(parents=True, exist_ok=True)


def _stored_secret(path: Path) -> str:
    with path.open("a+") as file:
        locks.lock(file, locks.LOCK_EX)  # two first commands must agree on one secret
        if not path.stat().st_size:
            file.write(secrets.token_urlsafe(48))
        file.seek(0)
        return file.read().strip()


SECRET_KEY = os.environ.get("SECRET_KEY") or _stored_secret(INBOX_DATA_DIR / "secret-key")
SECRET_KEY_FALLBACKS = env.list("SECRET_KEY_FALLBACKS", default=[])
DEBUG = False

INBOX_BASE_URL = env.str("INBOX_BASE_URL", default="http://127.0.0.1:8000").rstrip("/")
_base = urlsplit(INBOX_BASE_URL)
if _base.scheme not in ("http", "https") or not _base.hostname:
    raise ImproperlyConfigured("INBOX_BASE_URL must look like https://approvals.example.com")
INBOX_SERVE_V1 = env.bool("INBOX_SERVE_V1", default=False)
INBOX_TENANT = env.str("INBOX_TENANT", default="default")
if not re.fullmatch(r"[A-Za-z0-9._-]{1,128}", INBOX_TENANT):
    raise ImproperlyConfigured("INBOX_TENANT takes 1 to 128 letters, digits, dots, hyphens and underscores")
INBOX_EGRESS_ALLOW = [host.strip() for host in env.list("INBOX_EGRESS_ALLOW", default=[]) if host.strip()]
for _host in INBOX_EGRESS_ALLOW:
    if not re.fullmatch(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?", _host):
        raise ImproperlyConfigured("INBOX_EGRESS_ALLOW takes host or host:port, separated by commas, with no scheme")
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", default="")


def _modes(name: str, known: tuple[str, ...]) -> tuple[str, ...]:
    listed = {mode.strip().lower() for mode in env.list(name, default=known)} - {""}
    if not listed <= set(known):
        raise ImproperlyConfigured(f"{name} takes any of {', '.join(known)}, separated by commas")
    return tuple(mode for mode in known if mode in listed)


def _count(name: str, default: int) -> int:
    text = env.str(name, default=str(default)).strip()
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(f"{name} takes a whole number, 1 or more")
    return int(text)


INBOX_REQUESTS_PER_MINUTE = _count("INBOX_REQUESTS_PER_MINUTE", 300_000)
INBOX_FAN_OUT = FanOut(
    _modes("INBOX_JOIN_MODES", JOIN_MODES),
    _modes("INBOX_CHILD_FAILURE_MODES", FAILURE_MODES),
    _count("INBOX_MAX_FAN_OUT", 1_000),
    env.bool("INBOX_PER_ITEM_INPUT", default=True),
)

ALLOWED_HOSTS = [_base.hostname, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"{_base.scheme}://{_base.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _base.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
INBOX_MAX_UPLOAD_BYTES = 25 * 1024 * 1024  # a whole request that carries files

INBOX_MAIL_IS_KEPT = is_demo()
INBOX_MAIL_IS_ON = INBOX_MAIL_IS_KEPT or bool(env.str("EMAIL_URL", default=""))
if INBOX_MAIL_IS_KEPT:
    EMAIL_BACKEND = "inbox.notices.demo_mail.Backend"
elif INBOX_MAIL_IS_ON:
    vars().update(env.email("EMAIL_URL"))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("INBOX_FROM_EMAIL", default=f"OpenWOP Inbox <inbox@{_base.hostname}>")
_remind_after = env.str("INBOX_REMIND_AFTER_HOURS", default="48")
if not re.fullmatch(r"[0-9]{1,3}", _remind_after):
    raise ImproperlyConfigured("INBOX_REMIND_AFTER_HOURS takes a whole number up to 999; 0 turns reminders off")
INBOX_REMIND_AFTER_MS = int(_remind_after) * 3_600_000
UNFOLD["ENVIRONMENT"] = "inbox.notices.admin.mail_warning"  # noqa: F405
UNFOLD["DASHBOARD_CALLBACK"] = "inbox.admin.front_page.overview"  # noqa: F405

if env.str("DATABASE_URL", default=""):
    _database = env.db("DATABASE_URL")
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": INBOX_DATA_DIR / "inbox.sqlite3"}
if _database["ENGINE"] == "django.db.backends.sqlite3":
    _database["ENGINE"] = "openwop_host.sqlite"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
elif _database["ENGINE"] != "django.db.backends.postgresql":
    raise ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://")
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "inbox",
    "inbox.notices",
    "openwop_host.api",
    "openwop_host.approvals",
    "openwop_host.effects",
    "openwop_host.webhooks",
    "openwop_host.runs",
    "openwop_host.jobs",
    "identity",
    "identity.proof",
    "identity.scim",
    "identity.sso",
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "guardian",
]
MIDDLEWARE = [
    "openwop_host.api.middleware.api_shortcut",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "inbox.content_policy.content_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "inbox.time_zones.time_zone",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
if CORS_ALLOWED_ORIGINS := [origin.strip().rstrip("/") for origin in env.list("INBOX_CORS_ORIGINS", default=[])]:
    MIDDLEWARE.insert(0, "corsheaders.middleware.CorsMiddleware")
    INSTALLED_APPS.append("corsheaders")  # for its check of the origins
CORS_URLS_REGEX = r"^/(?!(inbox|admin|accounts|scim|static)/|$)"
_headers = "authorization content-type cache-control idempotency-key if-none-match last-event-id traceparent x-dedup"
CORS_ALLOW_HEADERS = [*_headers.split(), "openwop-version", "openwop-client-version", "openwop-dedup"]
CORS_EXPOSE_HEADERS = ["ETag", "Retry-After", "OpenWOP-Version", "OpenWOP-Idempotent-Replay"]
ROOT_URLCONF = "openwop_host.urls"
API_URLCONF = "openwop_host.api_urls"
REST_FRAMEWORK = {"UNAUTHENTICATED_USER": None}
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "inbox.auditing.log.roles",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the installed packages, so there is no collectstatic step
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Its warnings repeat the path of every refused request, and a path can hold a token.
    "loggers": {"django.request": {"level": "ERROR"}},
}
