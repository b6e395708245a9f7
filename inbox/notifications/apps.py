from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "inbox.notifications"
    label = "notices"  # names its tables and its migrations
    verbose_name = "Notices"
