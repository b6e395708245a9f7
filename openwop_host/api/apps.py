from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ApiConfig(AppConfig):
    name = "openwop_host.api"

    def ready(self) -> None:
        for module in ("audit", "housekeeping"):  # they register job handlers
            import_module(f"{self.name}.{module}")
        import_module(f"{self.name}.v1.deliveries")  # a worker loads no URLs, and must know this dialect too
        post_migrate.connect(_start_recurring_jobs, sender=self)


def _start_recurring_jobs(**kwargs: Any) -> None:
    from openwop_host.api import audit, housekeeping

    housekeeping.schedule(housekeeping.FIRST_AFTER_MS)  # from then on each schedules itself
    audit.schedule_sealing()
