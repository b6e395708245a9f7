from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class RunsConfig(AppConfig):
    name = "openwop_host.runs"
    verbose_name = "Requests"

    def ready(self) -> None:
        post_migrate.connect(_store_built_ins, sender=self)


def _store_built_ins(**kwargs: Any) -> None:
    from openwop_host.runs import catalogue

    catalogue.store_built_ins()
