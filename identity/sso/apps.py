from django.apps import AppConfig


class SsoConfig(AppConfig):
    name = "identity.sso"
    verbose_name = "Single sign-on"
