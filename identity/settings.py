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
