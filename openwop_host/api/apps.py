from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ApiConfig(AppConfig):
    name = "openwop_host.api"

    def ready(self) -> None:
        import_module("openwop_host.api.housekeeping")  # registers its job handler
        post_migrate.connect(_start_housekeeping, sender=self)


def _start_housekeeping(**kwargs: Any) -> None:
    from openwop_host.api import housekeeping

    housekeeping.schedule(housekeeping.FIRST_AFTER_MS)  # from then on it schedules itself
