from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class IdentityConfig(AppConfig):
    name = "identity"
    verbose_name = "People and access"

    def ready(self) -> None:
        post_migrate.connect(_create_built_in_roles, sender=self)


def _create_built_in_roles(**kwargs: Any) -> None:
    from identity.models import BUILT_IN_ROLES, Role

    for key, label in BUILT_IN_ROLES.items():
        Role.objects.get_or_create(key=key, defaults={"label": label})
