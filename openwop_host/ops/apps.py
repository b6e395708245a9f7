from django.apps import AppConfig


class OpsConfig(AppConfig):
    name = "openwop_host.ops"

    def ready(self) -> None:
        from openwop_host import wiring

        wiring.connect()
