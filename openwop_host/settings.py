"""Every setting comes from the environment; docs/settings.md lists them."""

import os
import secrets
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.files import locks

from identity.environment import HOST, choice, flag, listed, number, refuse, text, url
from identity.settings import *  # noqa: F403
from identity.settings import INBOX_BASE_URL, INBOX_PATH_PREFIX
from openwop_host import databases
from openwop_host.cli import data_dir, is_demo
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.joins import FAILURE_MODES, JOIN_MODES
from openwop_host.server.middleware import API_SEGMENTS, PAGE_SEGMENTS

django_stubs_ext.monkeypatch()  # lets annotations such as ModelAdmin[Person] be evaluated

os.umask(0o077)  # the database, its journal and the secret are for their owner alone
INBOX_DATA_DIR = data_dir()


def _stored_secret(path: Path) -> str:
    with path.open("a+") as file:
        locks.lock(file, locks.LOCK_EX)  # two first commands must agree on one secret
        if not path.stat().st_size:
            file.write(secrets.token_urlsafe(48))
        file.seek(0)
        return file.read().strip()


INBOX_KEY_FILE = None if text("SECRET_KEY") else INBOX_DATA_DIR / "secret-key"
try:
    INBOX_DATA_DIR.mkdir(parents=True, exist_ok=True)
    SECRET_KEY = _stored_secret(INBOX_KEY_FILE) if INBOX_KEY_FILE else text("SECRET_KEY")
except OSError as _error:
    refuse("INBOX_DATA_DIR", f"must be a folder that this user can write to: {_error}")
if len(SECRET_KEY) < 50 or len(set(SECRET_KEY)) < 5 or SECRET_KEY.startswith("django-insecure-"):
    refuse(
        "SECRET_KEY",
        "is weak. Give it 50 or more random characters, as from `openssl rand -hex 32`, and list a key that was in "
        "use in SECRET_KEY_FALLBACKS",
    )
SECRET_KEY_FALLBACKS = listed("SECRET_KEY_FALLBACKS", ".+", "earlier secrets")
DEBUG = False

_base = urlsplit(INBOX_BASE_URL)
# With a path of ours as the prefix, a request that a proxy has stripped could not be told from one that it has not.
if (_first := INBOX_PATH_PREFIX[1:].partition("/")[0]) in API_SEGMENTS | PAGE_SEGMENTS:
    refuse("INBOX_BASE_URL", f"cannot have a path that begins with /{_first}, which is in use. Try /approvals")
INBOX_TRUSTED_PROXIES = number("INBOX_TRUSTED_PROXIES", 0, 0, 9)
INBOX_STOP_SECONDS = number("INBOX_STOP_SECONDS", 20, 2, 3600)
INBOX_METRICS_TOKEN = text("INBOX_METRICS_TOKEN", "", "[!-~]{32,}", "32 or more random characters, with no spaces")
INBOX_LOG_FORMAT = choice("INBOX_LOG_FORMAT", "plain", "json")
INBOX_LOG_REQUESTS = flag("INBOX_LOG_REQUESTS", False)
INBOX_SERVE_V1 = flag("INBOX_SERVE_V1", False)
INBOX_TENANT = text(
    "INBOX_TENANT", "default", "[A-Za-z0-9._-]{1,128}", "1 to 128 letters, digits, dots, hyphens and underscores"
)
INBOX_EGRESS_ALLOW = listed("INBOX_EGRESS_ALLOW", HOST, "host or host:port, with no scheme")
INBOX_OUTBOUND_REQUESTS = number("INBOX_OUTBOUND_REQUESTS", 64)
CELERY_BROKER_URL = url(
    "CELERY_BROKER_URL", ("redis", "rediss", "redis+socket", "amqp", "amqps", "pyamqp"), "redis://queue.example.com/0"
)


def _modes(name: str, known: tuple[str, ...]) -> tuple[str, ...]:
    chosen = {mode.lower() for mode in listed(name, f"(?i){'|'.join(known)}", f"any of {', '.join(known)}", known)}
    return tuple(mode for mode in known if mode in chosen)


INBOX_REQUESTS_PER_MINUTE = number("INBOX_REQUESTS_PER_MINUTE", 300_000)
INBOX_FAN_OUT = FanOut(
    _modes("INBOX_JOIN_MODES", JOIN_MODES),
    _modes("INBOX_CHILD_FAILURE_MODES", FAILURE_MODES),
    number("INBOX_MAX_FAN_OUT", 1_000),
    flag("INBOX_PER_ITEM_INPUT", True),
)

ALLOWED_HOSTS = [_base.hostname, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"{_base.scheme}://{_base.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _base.scheme == "https"
if _base.scheme == "https":
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SILENCED_SYSTEM_CHECKS = [
        "security.W005",  # HSTS for subdomains: they may be other people's services
        "security.W021",  # HSTS preloading: it binds the whole domain, so it is for the domain's owner to choose
        "security.W008",  # the redirect to HTTPS: only the proxy sees how a request arrived
    ]
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # a form can have 500 line items
INBOX_MAX_UPLOAD_BYTES = 25 * 1024 * 1024  # a whole request that carries files

INBOX_MAIL_IS_KEPT = is_demo()
_mail = url("EMAIL_URL", tuple(environ.Env.EMAIL_SCHEMES), "smtp+tls://user:password@mail.example.com:587")
if _mail.startswith("smtp") and not urlsplit(_mail).hostname:
    refuse("EMAIL_URL", "needs a host, as in smtp+tls://mail.example.com:587")
INBOX_MAIL_IS_ON = INBOX_MAIL_IS_KEPT or bool(_mail)
if INBOX_MAIL_IS_KEPT:
    EMAIL_BACKEND = "inbox.notifications.demo_mail.Backend"
elif INBOX_MAIL_IS_ON:
    vars().update(environ.Env.email_url_config(_mail))
    if _mail.startswith("smtp"):
        EMAIL_BACKEND = "inbox.notifications.smtp.Backend"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = text(
    "INBOX_FROM_EMAIL",
    f"OpenWOP Inbox <inbox@{_base.hostname}>",
    r"[^\s<>@]+@[^\s<>@]+|[^<>\r\n]*<[^\s<>@]+@[^\s<>@]+>",
    "an address such as inbox@example.com or Approvals <inbox@example.com>",
)
INBOX_REMIND_AFTER_MS = number("INBOX_REMIND_AFTER_HOURS", 48, 0, 999) * 3_600_000

DATABASES = {"default": {**databases.default(INBOX_DATA_DIR), "CONN_MAX_AGE": None}}
INBOX_DIRECT_DATABASE = databases.direct()
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "inbox",
    "inbox.lists",
    "inbox.notifications",
    "inbox.reports",
    "inbox.upkeep",
    "openwop_host.api",
    "openwop_host.approvals",
    "openwop_host.effects",
    "openwop_host.receipts",
    "openwop_host.retention",
    "openwop_host.webhooks",
    "openwop_host.policies",
    "openwop_host.runs",
    "openwop_host.jobs",
    "identity",
    "identity.aliases",
    "identity.audit",
    "identity.scim",
    "identity.sso",
    "identity.admin_site.Config",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "guardian",
    "drf_spectacular_sidecar",
    "openwop_host.ops",  # last, because it wires the others together
]
MIDDLEWARE = [
    "openwop_host.server.middleware.api_shortcut",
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
if INBOX_METRICS_TOKEN:
    MIDDLEWARE.insert(1, "openwop_host.server.metrics.endpoint")
_origins = listed("INBOX_CORS_ORIGINS", f"https?://{HOST}/?", "origins such as https://app.example.com")
if CORS_ALLOWED_ORIGINS := [origin.rstrip("/") for origin in _origins]:
    MIDDLEWARE.insert(0, "corsheaders.middleware.CorsMiddleware")
    INSTALLED_APPS.append("corsheaders")  # for its check of the origins
CORS_URLS_REGEX = rf"^(?!{INBOX_PATH_PREFIX}/((inbox|admin|accounts|scim|static)/|$))"
_headers = "authorization content-type cache-control idempotency-key if-none-match last-event-id traceparent x-dedup"
CORS_ALLOW_HEADERS = [*_headers.split(), "openwop-version", "openwop-client-version", "openwop-dedup", "x-request-id"]
CORS_ALLOW_HEADERS += ["accept-language", "openwop-force-engine-version", "x-force-engine-version"]
CORS_EXPOSE_HEADERS = ["ETag", "Retry-After", "OpenWOP-Version", "OpenWOP-Idempotent-Replay", "X-Request-ID"]
ROOT_URLCONF = "openwop_host.urls"
API_URLCONF = "openwop_host.api_urls"
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["openwop_host.api.access.KeyAuthentication"],
    "DEFAULT_THROTTLE_CLASSES": ["openwop_host.api.rate_limit.KeyThrottle"],
    "DEFAULT_PERMISSION_CLASSES": ["openwop_host.api.access.HasScope"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "openwop_host.api.formats.Negotiation",
    "DEFAULT_PARSER_CLASSES": ["openwop_host.api.formats.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["openwop_host.api.formats.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "openwop_host.api.pagination.CursorPagination",
    "EXCEPTION_HANDLER": "openwop_host.api.exceptions.exception_handler",
    "DEFAULT_SCHEMA_CLASS": "openwop_host.api.openapi.AutoSchema",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "OAS_VERSION": "3.1.0",
    "TITLE": "OpenWOP Inbox",
    "VERSION": version("openwop-inbox"),
    "DESCRIPTION": "OpenWOP major 2, and this server's own routes under `/api/`. Send a key as "
    "`Authorization: Bearer <key>`; `openwop-inbox create_key` makes one.",
    "SERVERS": [{"url": INBOX_BASE_URL}],
    "TAGS": [{"name": tag} for tag in ("Runs", "Deciding", "Events", "Webhooks", "Forks", "The host", "The inbox")],
    "CAMELIZE_NAMES": True,
    "SORT_OPERATION_PARAMETERS": False,
    "PREPROCESSING_HOOKS": ["openwop_host.api.openapi.name_approvals"],
    "POSTPROCESSING_HOOKS": [],
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
}
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent  # the wheel carries them in the package
STATICFILES_DIRS = [_assets / "static"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "inbox.reports.access.roles",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
WHITENOISE_USE_FINDERS = True  # served from the installed packages, so there is no collectstatic step
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"ours": {"()": "openwop_host.logs.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Its warnings repeat the path of every refused request, and a path can hold a token.
    "loggers": {"django.request": {"level": "ERROR"}, "openwop_host.requests": {"level": "INFO"}},
}
