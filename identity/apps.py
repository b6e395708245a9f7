from typing import Any

from django.apps import AppConfig
from django.db.models import CharField
from django.db.models.signals import post_migrate

from identity import lookups


class IdentityConfig(AppConfig):
    name = "identity"
    verbose_name = "People and access"

    def ready(self) -> None:
        CharField.register_lookup(lookups.IContains)
        CharField.register_lookup(lookups.IStartsWith)
        post_migrate.connect(_create_built_in_roles, sender=self)


def _create_built_in_roles(**kwargs: Any) -> None:
    from identity.models import BUILT_IN_ROLES, Role

    for key, label in BUILT_IN_ROLES.items():
        Role.objects.get_or_create(key=key, defaults={"label": label})
