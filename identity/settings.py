"""Django settings for sign-in and the admin site, which the project's settings take in."""

AUTH_USER_MODEL = "identity.Account"
ANONYMOUS_USER_NAME = None  # guardian would otherwise make an account whose grants reach every visitor
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
