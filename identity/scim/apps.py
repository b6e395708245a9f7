from django.apps import AppConfig


class ScimConfig(AppConfig):
    name = "identity.scim"
    verbose_name = "SCIM"

    def ready(self) -> None:
        from identity.scim import groups
        from identity.sso import links

        links.confirmed.connect(groups.apply_waiting_memberships)
