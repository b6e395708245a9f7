"""Replaces an API key while the programs that use it keep working."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from identity import actions, audit, authority
from identity.models import Account, ApiKey
from inbox.upkeep.models import Rotation
from openwop_host.webhooks.models import Subscription


def webhooks_of(keys: QuerySet[ApiKey] | list[ApiKey]) -> QuerySet[Subscription]:
    return Subscription.objects.filter(key__in=keys, removed_at=None)


def replacement(key: ApiKey) -> ApiKey | None:
    return ApiKey.objects.filter(pk__in=Rotation.objects.filter(old=key).values("new")).first()


@authority.change()
def rotate(*, actor: Account | None, key: ApiKey, overlap: timedelta) -> tuple[ApiKey, str]:
    """The new key can do what the old one could, lives as long as that was given, and has its webhooks."""
    old, now = ApiKey.objects.get(pk=key.pk), timezone.now()
    if old.revoked_at or replacement(old):
        raise ValidationError(_("This key is already revoked or rotated."))
    new, secret = actions.issue_key(
        actor=actor,
        owner=old.owner,
        scopes=old.scopes.split(),
        workflows=old.workflows.split(),
        label=old.label,
        expires_at=old.expires_at and now + (old.expires_at - old.created_at),
    )
    Rotation.objects.create(old=old, new=new)
    moved, ends_at = webhooks_of([old]).update(key=new), min(now + overlap, old.expires_at or now + overlap)
    ApiKey.objects.filter(pk=old.pk).update(expires_at=ends_at)
    audit.record(actor, "key.rotated", old.ref, replacedBy=new.ref, expiresAt=ends_at, webhooks=moved)
    if not overlap:
        actions.revoke_key(actor=actor, key=old)
    return new, secret
