from django.apps import AppConfig


class ScimConfig(AppConfig):
    name = "identity.scim"
    verbose_name = "SCIM"
