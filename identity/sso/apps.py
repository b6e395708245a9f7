from django.apps import AppConfig


class SsoConfig(AppConfig):
    name = "identity.sso"
    verbose_name = "Single sign-on"

    def ready(self) -> None:
        from identity.sso import totp  # noqa: F401 (connects its signals)
