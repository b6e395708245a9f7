from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openwop_host.ops.backup.command import StorageCommand
from openwop_host.ops.backup.restore import Carried, restore


class Command(StorageCommand):
    help = "Restore a backup into an empty installation. Stop the server first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a file that backup wrote")
        parser.add_argument("--replace", action="store_true", help="set aside the data that is there now")
        parser.add_argument(
            "--keep-approvals",
            action="store_true",
            help="let unused approvals be redeemed; only if no server has run since the backup",
        )
        parser.add_argument(
            "--undo-revocations",
            action="store_true",
            help="bring back the people and keys that were deactivated or revoked since the backup",
        )

    def handle(
        self, *, file: Path, replace: bool, keep_approvals: bool, undo_revocations: bool, **options: Any
    ) -> None:
        restored = restore(file, replace=replace, keep_approvals=keep_approvals, undo_revocations=undo_revocations)
        self.stdout.write(f"Restored the backup taken at {restored.taken_at}. Everyone must sign in again.")
        if not keep_approvals:
            self.stdout.write("Approvals in it can no longer be redeemed, since they may have been used meanwhile.")
        self.stdout.write("\n".join(_to_review(restored.carried)))
        if restored.kept_in:
            self.stdout.write(f"What was here before is kept in {restored.kept_in}")
        if not restored.has_its_secret:
            self.stderr.write("This backup was taken with another SECRET_KEY. Set that one before you serve.")


def _to_review(carried: Carried | None) -> Iterator[str]:
    if carried:
        yield (
            f"What was deactivated or revoked since stays so. Accounts: {carried.accounts}. API keys: {carried.keys}. "
            f"SCIM secrets: {carried.directories}. If no admin is left, run recover_admin with --make-admin."
        )
    yield "All other changes since the backup are undone." if carried else "Any change since the backup is undone."
    yield "Before you let anyone in, review these in the admin:"
    if not carried:
        yield "- People and service accounts: deactivate those who have left since, and erase those who were erased."
        yield "- API keys and SCIM connections: revoke those that were revoked or replaced since."
    elif carried.erased:
        yield f"- People who were erased since, and must be erased again: {', '.join(carried.erased)}"
    yield "- Groups, roles, cover and webhooks: take away those that were taken away since."
    yield "- Passwords and authenticators: reset those that were changed or reset since."
