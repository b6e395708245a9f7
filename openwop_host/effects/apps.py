from importlib import import_module

from django.apps import AppConfig


class EffectsConfig(AppConfig):
    name = "openwop_host.effects"

    def ready(self) -> None:
        import_module("openwop_host.effects.ledger")  # registers its performer and its job handler
