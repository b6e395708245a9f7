from django.apps import AppConfig


class SsoConfig(AppConfig):
    name = "identity.sso"
    verbose_name = "Single sign-on"

    def ready(self) -> None:
        from identity import actions
        from identity.sso import links, totp  # noqa: F401 (totp connects its own signals)

        actions.reactivating.connect(links.keep_leavers_out)
