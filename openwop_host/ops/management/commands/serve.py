import ipaddress
import os
import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import connection

from identity.audit import keys
from identity.management.base import MigratingCommand
from inbox import demo
from openwop_host.ops import serving
from openwop_host.ops.backup import revocations


class Command(MigratingCommand):
    help = "Migrate, then serve the pages and the API and run jobs."

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        # The data folder is chosen by looking for --demo, spelt in full, before the settings load.
        return super().create_parser(prog_name, subcommand, allow_abbrev=False, **kwargs)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", default=8000, type=int, help="default: %(default)s")
        parser.add_argument("--demo", action="store_true", help="use sample data, in a data folder of its own")

    def execute(self, *args: Any, **options: Any) -> Any:
        serving.load_rest_framework()  # before the system checks do
        return super().execute(*args, **options)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        try:
            keys.private_key()
        except ImproperlyConfigured as error:
            raise CommandError(str(error)) from error
        revocations.catch_up()
        listener = _listen(host, port)
        address = ipaddress.ip_address(listener.getsockname()[0])
        if options["demo"] and not address.is_loopback:
            raise CommandError("The demo listens on loopback only. Leave out --host.")
        if not os.environ.get("INBOX_BASE_URL"):
            name = "127.0.0.1" if address.is_unspecified else f"[{address}]" if address.version == 6 else str(address)
            settings.INBOX_BASE_URL = f"http://{name}:{port}"
            settings.ALLOWED_HOSTS.append(name)
            if address.is_unspecified:
                self.stderr.write("Set INBOX_BASE_URL to the address that people use; pages refuse other host names.")
        lines = [f"Serving at {settings.INBOX_BASE_URL}/inbox/ with data in {settings.INBOX_DATA_DIR}"]
        if options["demo"]:
            lines.append(demo.prepare())
        connection.close()

        def announce() -> None:
            self.stdout.write("\n".join(lines))
            self.stdout.flush()

        serving.serve(listener, announce)


def _listen(host: str, port: int) -> socket.socket:
    if not 0 < port < 65536:
        raise CommandError("--port takes a number from 1 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
