"""Access that was ended after a backup stays ended when that backup is restored.

A restore cannot change accounts itself, because the backup may still need migrating. It leaves a job, in the
transaction that restores, and `serve` carries that out before it listens.
"""

from datetime import datetime

import msgspec
from django.db.models import Q

from identity import actions, authority
from identity.models import Account, ApiKey
from identity.scim import connections
from identity.scim.models import Connection
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job

KIND = "carry-revocations"


class Ended(msgspec.Struct):
    """By names that are the same in every copy of a store. It reads only columns that every release has."""

    accounts: dict[str, int] = {}  # by subject id: how often it has been deactivated
    keys: set[str] = set()  # digests
    expiries: dict[str, datetime] = {}  # by digest, since a rotation ends the old key this way
    directories: dict[str, str] = {}  # by a SCIM connection's key: the digest of the secret that works, if any

    def active_accounts(self) -> list[int]:
        """One that has been deactivated as often here was reactivated later than we knew."""
        active = Account.objects.filter(is_active=True).values_list("pk", "subject_id", "times_deactivated")
        return [pk for pk, subject_id, times in active if self.accounts.get(subject_id, 0) > times]

    def working_keys(self) -> list[int]:
        working = ApiKey.objects.filter(revoked_at=None).values_list("pk", "digest")
        return [key for key, digest in working if digest in self.keys]

    def working_directories(self) -> list[int]:
        working = Connection.objects.filter(enabled=True).values_list("pk", "key", "digest")
        return [pk for pk, key, digest in working if self.directories.get(key, digest) != digest]


def read() -> Ended:
    """With what an earlier restore has left to do."""
    secrets = Connection.objects.values_list("key", "digest", "enabled")
    expiring = ApiKey.objects.filter(revoked_at=None).values_list("digest", "expires_at")
    ended = Ended(
        dict(Account.objects.filter(is_active=False).values_list("subject_id", "times_deactivated")),
        set(ApiKey.objects.exclude(revoked_at=None).values_list("digest", flat=True)),
        {digest: at for digest, at in expiring if at},
        {key: digest if enabled else "" for key, digest, enabled in secrets},
    )
    for payload in Job.objects.filter(kind=KIND).order_by("key").values_list("payload", flat=True):
        waiting = msgspec.json.decode(payload, type=Ended)
        ended.accounts |= waiting.accounts
        ended.keys |= waiting.keys
        ended.expiries |= waiting.expiries
        ended.directories |= waiting.directories
    return ended


def job(ended: Ended) -> str:
    """As SQL, for a database that only `psql` may have open."""
    payload, now = msgspec.json.encode(ended).decode().replace("'", "''"), outbox.now_ms()
    return f"""INSERT INTO jobs_job (key, kind, payload, due_at, lease_ms, claim, attempts, error)
        VALUES ('{KIND}:{now}', '{KIND}', '{payload}', {now}, 120000, '', 0, '')"""


def catch_up() -> None:
    for waiting in Job.objects.filter(kind=KIND):
        with authority.change():
            carry_over(msgspec.json.decode(waiting.payload))
            waiting.delete()


@authority.change()
def carry_over(payload: Json) -> None:
    ended = msgspec.convert(payload, Ended)
    leavers = Account.objects.in_bulk(ended.active_accounts()).values()
    actions.deactivate(actor=None, accounts=leavers, even_the_last_admin=True)
    for account in leavers:  # so that the restore of a later backup can compare with it
        Account.objects.filter(pk=account.pk).update(times_deactivated=ended.accounts[account.subject_id])
    for key in ApiKey.objects.in_bulk(ended.working_keys()).values():
        actions.revoke_key(actor=None, key=key)
    for digest, at in ended.expiries.items():
        ApiKey.objects.filter(Q(expires_at=None) | Q(expires_at__gt=at), digest=digest).update(expires_at=at)
    for directory in Connection.objects.filter(pk__in=ended.working_directories()):
        connections.revoke(actor=None, connection=directory)
