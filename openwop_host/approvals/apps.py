from importlib import import_module

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "openwop_host.approvals"

    def ready(self) -> None:
        for module in ("attachments", "callbacks"):  # they register job handlers and performers
            import_module(f"{self.name}.{module}")
