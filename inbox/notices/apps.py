from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "inbox.notices"

    def ready(self) -> None:
        from inbox.notices import hooks, recipients, sending  # noqa: F401 (they register themselves)
