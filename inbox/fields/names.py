"""Finds people, groups, roles and services by what someone typed."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Collate
from django.utils.translation import gettext as _

from identity import emails
from identity.folding import fold
from identity.models import Account, Group, Role, folded_name

KINDS = ("user", "group", "role", "service", "former")  # the last is for people who were deactivated
FOR_ADMINS = ("service", "former")
SHOWN = 8
LIKELIEST = 100  # accounts that are read for one typed text
_KEYED: dict[str, type[Group | Role]] = {"group": Group, "role": Role}


class Named(NamedTuple):
    kind: str
    id: int
    key: str  # an email, a service's name, or the key of a group or role
    name: str

    @property
    def ref(self) -> str:
        return f"{self.kind}:{self.key}"

    @property
    def label(self) -> str:
        return self.name or self.key

    @property
    def detail(self) -> str:
        """What tells two of one name apart."""
        if self.kind == "user":
            return self.key if self.name else ""
        kind = {"group": _("Group"), "role": _("Role"), "service": _("Service")}[self.kind]
        return kind if self.key == self.label.lower().replace(" ", "-") else f"{kind} {self.key}"

    def row(self) -> Any:
        """The Account, Group or Role."""
        return _KEYED.get(self.kind, Account).objects.get(pk=self.id)


def _words(typed: str) -> list[str]:
    return fold(typed).replace(",", " ").split()[:8]


def holding(accounts: QuerySet[Account], words: Iterable[str]) -> QuerySet[Account]:
    """Those with each of the words in their name or email, in any case and with any accents."""
    return accounts.filter(*(Q(folded__contains=fold(word)) for word in words))


def _likeliest(accounts: QuerySet[Account], typed: str) -> QuerySet[Account]:
    """The first of those that `Index.like` would find, in its order, after any that `Index.exactly` would."""
    if not (words := _words(typed)):
        return accounts.none()
    whole, first = _whole(typed), words[0]
    tests = [
        Q(folded__startswith=f"{whole}\n") | Q(folded__endswith=f"\n{whole}"),
        Q(folded__startswith=first),
        Q(folded__contains=f" {first}"),
    ]
    rank = Case(*(When(test, then=place) for place, test in enumerate(tests)), default=len(tests))
    by_letter = Collate("folded", "BINARY" if connection.vendor == "sqlite" else "C")
    return holding(accounts, words).order_by(rank, by_letter)[:LIKELIEST]


def _whole(typed: str) -> str:
    return " ".join(fold(typed).split())


def _rows(kind: str, keys: Collection[str] | None = None, typed: str | None = None) -> Iterator[Named]:
    if kind in _KEYED:
        found: Any = _KEYED[kind].objects.values_list("pk", "key", "label")
        column = "key"
    else:
        column = "service_name" if kind == "service" else "email"
        found = Account.objects.filter(Q((f"{column}__isnull", False)), is_active=kind != "former")
        found = found.values_list("pk", column, "name")
    if keys is not None:
        found = found.filter(Q((f"{column}__in", keys)))
    former = _("%s (deactivated)")
    if kind not in _KEYED and typed is not None:
        found = _likeliest(found, typed.removesuffix(former % "") if kind == "former" else typed)
    if kind == "former":
        return (Named("user", pk, email, former % (name or email)) for pk, email, name in found)
    return (Named(kind, *row) for row in found)


def by_ref(refs: Iterable[str], kinds: Collection[str]) -> dict[str, Named]:
    """Those of `refs` that name something active. An email counts as a ref."""
    wanted = {}
    for ref in refs:
        kind, colon, key = emails.tidy(ref).partition(":")
        if colon or "@" in kind:
            wanted[ref] = (kind, key) if colon else ("user", kind)
    found = {
        (named.kind, named.key): named
        for kind in kinds
        if (keys := [key for of, key in wanted.values() if of == kind.replace("former", "user") and "\0" not in key])
        for named in _rows(kind, keys)
    }
    return {ref: found[pair] for ref, pair in wanted.items() if pair in found}


class Index:
    """Names are compared here, since SQLite and PostgreSQL disagree about case and neither ignores accents."""

    def __init__(self, kinds: Collection[str], without: Collection[str] = (), *, only_for: str | None = None) -> None:
        """An index that is `only_for` one typed text reads only the likeliest people."""
        rows = (named for kind in kinds for named in _rows(kind, typed=only_for))
        everyone = (named for named in rows if not without or named.ref not in without)
        self._entries = [(folded_name(named.name, named.key), named) for named in everyone]

    def exactly(self, typed: str) -> list[Named]:
        wanted = _whole(typed)
        return [named for text, named in self._entries if wanted in text and wanted in text.split("\n")]

    def like(self, typed: str, limit: int = SHOWN) -> list[Named]:
        """Those that hold every typed word, in any order. Names that start with them come first."""
        if not (words := _words(typed)):
            return []
        found = self._entries
        for word in words:
            found = [entry for entry in found if word in entry[0]]

        def rank(entry: tuple[str, Named]) -> tuple[bool, bool, bool, str]:
            text, named = entry
            starts = text.startswith(words[0])
            return not (starts or f" {words[0]}" in text), named.kind == "user", not starts, text

        return [named for _text, named in heapq.nsmallest(limit, found, key=rank)]
