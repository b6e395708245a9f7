"""Every column that holds ciphertext, and what is done to them all when SECRET_KEY changes or is lost."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken
from django.apps import apps
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Model, QuerySet, TextField, Value
from django.db.models.functions import Cast

from identity import audit, encryption, totp
from identity.audit import keys
from identity.audit.models import SigningKey
from identity.encryption import CIPHERTEXT, PREFIX, SEALED, EncryptedField, Unreadable
from openwop_host.api.models import IdempotencyRecord
from openwop_host.effects.models import Effect
from openwop_host.engine.state import TERMINAL
from openwop_host.jobs.models import Job
from openwop_host.runs import tree
from openwop_host.runs.models import Child, Definition, Dispatch, Event, Run, Workflow
from openwop_host.webhooks import actions as webhooks
from openwop_host.webhooks.models import Subscription

ROWS_AT_ONCE = 100


class Column(NamedTuple):
    model: type[Model]
    name: str

    def rows(self) -> QuerySet[Any]:
        """With the column as `stored`, past the field's own decrypting."""
        return self.model._base_manager.annotate(stored=Cast(self.name, TextField()))


# Besides every `EncryptedField`. These hold JSON with ciphertext inside it, and can be read without that.
PARTLY_ENCRYPTED = [
    Column(Definition, "document"),
    Column(Run, "origin"),
    Column(Run, "state"),
    Column(Dispatch, "brief"),
    Column(Job, "payload"),
    Column(Authenticator, "data"),
]
# These are ciphertext from end to end, in the rows that hold a secret.
WHOLLY_ENCRYPTED = [
    Column(Event, "private"),
    Column(Child, "item"),
    Column(Child, "report"),
    Column(Effect, "request"),
    Column(IdempotencyRecord, "body"),
    Column(Session, "session_data"),
]


def encrypted_fields() -> list[Column]:
    fields = ((model, field) for model in apps.get_models() for field in model._meta.local_fields)
    return [Column(model, field.name) for model, field in fields if isinstance(field, EncryptedField)]


def rotate() -> int:
    """Encrypts everything anew under SECRET_KEY, while servers run. Returns how many values it changed."""
    keys.check_secret()
    present, total = encryption.cipher(encryption.secret_keys()[:1]), 0

    def renew(stored: str) -> str:
        try:
            text = encryption.decrypt(stored)
        except Unreadable:  # a caller's own text that looks like ours, or what a lost key left behind
            return stored
        renewed = CIPHERTEXT.sub(lambda match: renew(match[0]), text)  # an encrypted brief holds a callback URL
        with suppress(InvalidToken):
            if present.decrypt(stored.removeprefix(PREFIX).encode()).decode() == renewed:
                return stored
        return encryption.encrypt(renewed)

    # Again until nothing is left, because a run may meanwhile copy its callback URL to a row that was passed.
    columns = [*encrypted_fields(), *PARTLY_ENCRYPTED, *WHOLLY_ENCRYPTED]
    while changed := sum(len(list(_rewrite(column, renew))) for column in columns):
        total += changed
    with transaction.atomic():
        keys.reseal()
        audit.record(None, "secrets.rotated", "secret-key", values=total)
    return total


def _rewrite(column: Column, change: Callable[[str], str]) -> Iterator[Any]:
    """Yields the key of each row that needed it. One that somebody else changed in between is left as they wrote it."""
    rows, field = column.rows(), column.model._meta.get_field(column.name)
    found = list(rows.filter(stored__contains=PREFIX).values_list("pk", flat=True))
    for start in range(0, len(found), ROWS_AT_ONCE):
        for key, stored in rows.filter(pk__in=found[start : start + ROWS_AT_ONCE]).values_list("pk", "stored"):
            if (new := CIPHERTEXT.sub(lambda match: change(match[0]), stored)) != stored:
                rows.filter(pk=key, stored=stored).update(**{column.name: Cast(Value(new), field)})  # type: ignore[arg-type]
                yield key


@transaction.atomic
def forget() -> list[str]:
    """After SECRET_KEY is lost: ends whatever would go on with a secret missing. Returns what admins must put back."""

    def blank(stored: str) -> str:
        try:
            encryption.decrypt(stored)
        except Unreadable:
            return ""
        return stored

    lost = {column: list(_rewrite(column, blank)) for column in [*encrypted_fields(), *PARTLY_ENCRYPTED]}
    SigningKey.objects.all().delete()
    audit.record(None, "audit.key_replaced", "audit-log", publicKey=keys.public_key_text())
    IdempotencyRecord.objects.all().delete()  # no request could be matched with one
    Job.objects.filter(kind="callback", payload__contains='"url":""').delete()
    for subscription in list(Subscription.objects.filter(secret="", removed_at=None)):
        webhooks.remove(None, subscription)
    seeds = set(lost[Column(Authenticator, "data")])
    people = {row.user for row in Authenticator.objects.select_related("user") if row.pk in seeds}
    for person in people:
        totp.reset(actor=None, person=person)

    emptied = f'{SEALED}"'
    workflows = Workflow.objects.filter(current__document__startswith=emptied)
    workflows.update(switched_off=True)
    runs = set(Run.objects.filter(state__startswith=emptied).exclude(status__in=TERMINAL).values_list("id", flat=True))
    waiting = Dispatch.objects.filter(closed=False, children__item__startswith=PREFIX)
    runs |= set(waiting.values_list("run", flat=True))
    reported = Dispatch.objects.filter(closed=False, children__report__startswith=PREFIX)
    runs |= set(reported.values_list("run", flat=True))
    for run_id in sorted(runs):  # a parent sorts before its children
        with tree.drive(run_id) as driven:
            if not (machine := driven.load(run_id).machine).state.outcome:
                machine.cancel(reason="Its sensitive values were lost with the server's secret.")

    emptied_fields = [(column, len(lost[column])) for column in encrypted_fields() if lost[column]]
    return [
        *(f"Lost: {column.model._meta.verbose_name}, {column.name} ({n})." for column, n in emptied_fields),
        *(f"Reset the authenticator of {person.email}." for person in people),
        *(f"Switched off {workflow.id}. Load it again, then switch it on." for workflow in workflows),
        *(f"Cancelled the run {run_id}." for run_id in sorted(runs)),
    ]
