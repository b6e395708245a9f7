"""Standing in for someone who is away. `directory.covers` says which arrangements hold now."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from identity import audit, authority
from identity.models import Account, Cover


@authority.change()
def arrange(*, actor: Account, absent: Account, deputy: Account, starts_at: datetime, ends_at: datetime) -> Cover:
    if actor.pk != absent.pk and not actor.is_staff:
        raise ValidationError(_("Only an admin can arrange cover for someone else."))
    if any(account.kind != Account.Kind.PERSON or not account.is_active for account in (absent, deputy)):
        raise ValidationError(_("Cover is between two active people."))
    if absent.pk == deputy.pk:
        raise ValidationError(_("Nobody can stand in for themselves."))
    if ends_at <= max(starts_at, timezone.now()):
        raise ValidationError(_("Cover must end after it starts, and in the future."))
    cover = Cover.objects.create(absent=absent, deputy=deputy, starts_at=starts_at, ends_at=ends_at)
    audit.record(actor.pk, "cover.arranged", absent.ref, deputy=deputy.ref, starts=starts_at, ends=ends_at)
    return cover


@authority.change()
def end(*, actor: Account | None, cover: Cover) -> None:
    if actor and actor.pk not in (cover.absent_id, cover.deputy_id) and not actor.is_staff:
        raise ValidationError(_("Only the two people concerned, or an admin, can end this cover."))
    if Cover.objects.filter(pk=cover.pk).delete()[0]:
        audit.record(actor, "cover.ended", cover.absent.ref, deputy=cover.deputy.ref)
