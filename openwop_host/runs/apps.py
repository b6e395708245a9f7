from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class RunsConfig(AppConfig):
    name = "openwop_host.runs"
    verbose_name = "Requests"

    def ready(self) -> None:
        post_migrate.connect(_after_migrating, sender=self)


def _after_migrating(**kwargs: Any) -> None:
    from openwop_host.runs import catalogue, upgrading

    catalogue.store_built_ins()
    upgrading.judge_old_requests()
