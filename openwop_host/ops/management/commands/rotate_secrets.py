from typing import Any

from identity.management.base import MigratingCommand
from openwop_host.ops import rotation


class Command(MigratingCommand):
    help = "Encrypt every stored secret anew under SECRET_KEY. First restart every server and worker with that key."

    def handle(self, **options: Any) -> None:
        self.stdout.write(f"Encrypted {rotation.rotate():,} values anew. No stored secret needs a fallback now.")
