from importlib import import_module

from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "openwop_host.webhooks"

    def ready(self) -> None:
        import_module("openwop_host.webhooks.queueing")  # registers its observer
        import_module("openwop_host.webhooks.sending")  # registers its job handlers
