from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "identity.audit"
    label = "proof"  # names its tables and its migrations
