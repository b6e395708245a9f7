from importlib import import_module

from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "openwop_host.approvals"

    def ready(self) -> None:
        import_module("openwop_host.approvals.callbacks")  # registers its job handler
