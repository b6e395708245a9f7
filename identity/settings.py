"""Django settings for sign-in and the admin site, which the project's settings take in."""

from urllib.parse import urlsplit

from identity import environment

INBOX_BASE_URL = environment.base_url()
INBOX_PATH_PREFIX = urlsplit(INBOX_BASE_URL).path
STATIC_URL = f"{INBOX_PATH_PREFIX}/static/"

INBOX_PASSWORD_SIGN_IN = environment.flag("INBOX_PASSWORD_SIGN_IN", True)
INBOX_SUBJECT_LINK_KEY = environment.choice("INBOX_SUBJECT_LINK_KEY", "opaque-idp", "configured-immutable")
SESSION_COOKIE_AGE = 3600 * environment.number("INBOX_SIGN_IN_HOURS", 12, highest=999)
SESSION_ENGINE = "identity.sessions"

AUTH_USER_MODEL = "identity.Account"
ANONYMOUS_USER_NAME = None  # guardian would otherwise make an account whose grants reach every visitor
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator", "OPTIONS": {"user_attributes": ["email", "name"]}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = f"{INBOX_PATH_PREFIX}/inbox/"
LOGOUT_REDIRECT_URL = f"{INBOX_PATH_PREFIX}/accounts/login/"

ACCOUNT_ADAPTER = "identity.sign_in.Adapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]  # nobody signs up, but allauth derives the sign-in form from this
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# A whole office may share one address, so its limits are looser than an account's ("key").
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "30/5m/ip,5/5m/key", "reset_password": "30/5m/ip,3/h/key"}

MFA_ADAPTER = "identity.totp.Adapter"
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_PASSKEY_LOGIN_ENABLED = True
MFA_WEBAUTHN_USER_VERIFICATION = "required"  # a touch alone does not show who it is
MFA_TOTP_ISSUER = "OpenWOP Inbox"
MFA_TOTP_TOLERANCE = 1
MFA_ALLOW_UNVERIFIED_EMAIL = True  # admins set emails, so allauth has verified none
MFA_RECOVERY_CODES_SHOW_ONCE = True

# Holds the counts of sign-in attempts, so it is shared by all processes and outlives them.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "identity_cache",
        # Past this size Django drops expired rows, and then live ones. A count lives for five minutes.
        "OPTIONS": {"MAX_ENTRIES": 1_000_000},
    }
}

UNFOLD = {
    "SITE_TITLE": "OpenWOP Inbox",
    "SITE_HEADER": "OpenWOP Inbox",
    "SITE_SUBHEADER": "Admin",
    "SITE_URL": LOGIN_REDIRECT_URL,
    "SITE_ICON": f"{STATIC_URL}inbox/favicon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": f"{STATIC_URL}inbox/favicon.svg"}],
    "SHOW_HISTORY": False,  # the audit log is the history
    "STYLES": [f"{STATIC_URL}identity/admin.css"],
    "SCRIPTS": [f"{STATIC_URL}identity/admin.js"],
    "SIDEBAR": {"navigation": "identity.admin.site.navigation"},
    "COLORS": {
        "base": {  # the inbox's greys
            "50": "#f7f7f9",
            "100": "#f1f2f5",
            "200": "#e0e2e8",
            "300": "#d0d3db",
            "400": "#a0a6b5",
            "500": "#686e7e",
            "600": "#4d5362",
            "700": "#3b3f4b",
            "800": "#262932",
            "900": "#17191f",
            "950": "#0f1014",
        },
        "primary": {
            "50": "#eef2ff",
            "100": "#e0e7ff",
            "200": "#c7d2fe",
            "300": "#a5b4fc",
            "400": "#a5b4fc",
            "500": "#818cf8",
            "600": "#4f46e5",  # the inbox's --accent
            "700": "#4338ca",
            "800": "#3730a3",
            "900": "#312e81",
            "950": "#1e1b4b",
        },
    },
}
