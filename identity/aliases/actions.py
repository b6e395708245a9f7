"""Giving people their aliases, and finding a person by one."""

import re
from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from identity import audit
from identity.aliases.models import Alias
from identity.directory import Bound
from identity.models import Account

MOST = 50
_SHAPE = re.compile(r"(?!(user|service|group|grp|role):)[a-z][a-z0-9.-]{0,39}:\S{1,200}")


def bind(alias: str) -> Bound | None:
    found = Alias.objects.select_related("person").filter(pk=alias.strip().lower()).first()
    return Bound("user", found.person_id, found.person.ref) if found else None


def checked(person: Account, aliases: Iterable[str]) -> set[str]:
    """In their stored spelling."""
    names = {alias.strip().lower() for alias in aliases}
    if len(names) > MOST:
        raise ValidationError(_("A person can have %(most)d aliases at most."), params={"most": MOST})
    for name in sorted(names):
        if not (_SHAPE.fullmatch(name) and name.isprintable()):
            problem = _("“%(name)s” is not an alias. Write another system and the name there, such as github:octocat.")
            raise ValidationError(problem, params={"name": name[:100]})
    if taken := Alias.objects.filter(pk__in=names).exclude(person=person.pk).first():
        problem = _("%(name)s is already an alias of %(person)s.")
        raise ValidationError(problem, params={"name": taken.name, "person": taken.person})
    return names


@transaction.atomic
def set_aliases(*, actor: Account | None, person: Account, aliases: Iterable[str]) -> None:
    wanted, held = checked(person, aliases), set(person.aliases.values_list("name", flat=True))
    if wanted != held:
        added, removed = sorted(wanted - held), sorted(held - wanted)
        person.aliases.filter(pk__in=removed).delete()
        Alias.objects.bulk_create(Alias(name=name, person=person) for name in added)
        audit.record(actor, "person.aliases_changed", person.ref, added=added, removed=removed)
