"""Ties a provider's identities to accounts. Bad input raises Django's `ValidationError`."""

from typing import Any

from django.core.exceptions import ValidationError
from django.dispatch import Signal
from django.utils import timezone

from identity import actions, audit, authority, emails
from identity.models import Account
from identity.sso.models import Identity, Provider

# Sent with `identity`, inside the transaction that gives a pending identity its account.
confirmed = Signal()


def _log(actor: Account | None, action: str, identity: Identity, **details: Any) -> None:
    target = identity.account.ref if identity.account else identity.ref
    audit.record(actor, f"identity.{action}", target, provider=identity.provider.ref, key=identity.key, **details)


def _lock(identity: Identity) -> None:
    identity.refresh_from_db(from_queryset=Identity.objects.select_for_update())


def _new_person(identity: Identity) -> Account | None:
    """None if the email is taken: whoever can set an email at the provider must not get that account by it."""
    if Account.objects.with_email(identity.email):
        return None
    return actions.create_person(actor=None, email=identity.email, name=identity.name)


@authority.change()
def create(*, provider: Provider, key: str, email: str, name: str, provisioned: bool = False) -> Identity:
    identity = Identity(
        provider=provider, key=key, email=emails.tidy(email), name=name.strip(), provisioned=provisioned
    )
    identity.full_clean()
    if key.strip().lower() == identity.email:
        raise ValidationError({"key": "An email cannot be the link key. Send the directory's opaque id."})
    identity.account = _new_person(identity)
    identity.save()
    _log(None, "linked" if identity.account else "awaits_confirmation", identity, email=identity.email)
    return identity


@authority.change()
def provision(*, provider: Provider, key: str, email: str, name: str, active: bool) -> Identity:
    """Someone who signed in before SCIM was switched on has an identity with this key already, and keeps it."""
    identity = provider.identities.filter(key=key).first()
    if identity is None:
        identity = create(provider=provider, key=key, email=email, name=name, provisioned=True)
    else:
        if provider.identities.filter(key=key, provisioned=False).update(provisioned=True):
            _log(None, "provisioned", identity)
        update(identity, email=email, name=name)
    set_active(identity, active)
    return identity


@authority.change()
def update(identity: Identity, *, email: str, name: str) -> None:
    _lock(identity)
    email, name = emails.tidy(email), name.strip()
    before = {"email": identity.email, "name": identity.name}
    if before == {"email": email, "name": name}:
        return
    identity.email, identity.name = email, name
    identity.full_clean()
    identity.save(update_fields=["email", "name"])
    if identity.account:
        actions.update_person(actor=None, person=identity.account, email=email, name=name or identity.account.name)
        return
    _log(None, "changed", identity, before=before, after={"email": email, "name": name})
    if person := _new_person(identity):
        _attach(None, "linked", identity, person)


@authority.change()
def set_active(identity: Identity, active: bool) -> None:
    """The leaver contract. Repeating `active` does not undo a deactivation that an admin made here."""
    _lock(identity)
    if active != (identity.denied_at is None):
        identity.denied_at = None if active else timezone.now()
        identity.save(update_fields=["denied_at"])
        _log(None, "allowed" if active else "denied", identity)
        if active and identity.account:
            actions.reactivate(actor=None, accounts=[identity.account])
    if not active and identity.account:
        actions.deactivate(actor=None, accounts=[identity.account], even_the_last_admin=True)


@authority.change()
def confirm(*, actor: Account | None, identity: Identity) -> None:
    """Give a pending identity the account that has its email, with that account's groups, roles and history."""
    _lock(identity)
    if identity.account:
        return
    account = Account.objects.with_email(identity.email)
    if account and account.identities.filter(provider=identity.provider, denied_at=None).exists():
        raise ValidationError(f"{account.ref} is linked to someone else at {identity.provider}.")
    account = account or actions.create_person(actor=actor, email=identity.email, name=identity.name)
    _attach(actor, "confirmed", identity, account)


def _attach(actor: Account | None, action: str, identity: Identity, account: Account) -> None:
    identity.account = account
    identity.save(update_fields=["account"])
    _log(actor, action, identity, email=identity.email)
    if identity.denied_at:
        actions.deactivate(actor=actor, accounts=[account], even_the_last_admin=True)
    confirmed.send(sender=Identity, identity=identity)


def has_left(account: Account) -> bool:
    """Whether the directory has denied this person, which no reactivation here overrules."""
    denials = account.identities.filter(provisioned=True).values_list("denied_at", flat=True)
    return bool(denials) and all(denials)


def keep_leavers_out(account: Account, **signal: object) -> None:
    if has_left(account):
        raise ValidationError(f"Your directory has deactivated {account.ref}. Reactivate them there.")
