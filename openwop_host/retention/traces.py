"""The names and addresses that one person has had, and JSON with a pseudonym where we recorded them."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from identity import emails
from identity.audit.addresses import Addresses
from identity.models import Account, AuditEntry
from identity.sso.models import Identity
from openwop_host.engine.values import Json, dumps, loads

# What people wrote and what was approved. Votes and receipts hold digests of it, so it is never changed.
ERASED_DOMAIN = "erased.invalid"
_OWN_TEXT = {
    "artifactData",
    "editedArtifactData",
    "title",
    "titleFormat",
    "requestTitle",
    "description",
    "questions",
    "attachments",
}
_OWN_TEXT |= {"comment", "refineFeedback", "answers"}
_NAMES_PEOPLE = {"requestedBy", "approversList", "subjects"}  # where a bare address is a ref
_OUR_WORDS = {"notes", "fallback", "because", "missing"}
_LOOKUPS = "lookups"  # what a policy read from the directory and from tables
_FROM_SIGN_ON = {"address", "key", "externalId", "restRefused"}


def pseudonym(person: Account) -> tuple[str, str]:
    """A name and an address. No mail reaches the domain `invalid`."""
    return f"Former person {person.subject_id[:6]}", f"{person.subject_id}@{ERASED_DOMAIN}"


def _any_of(texts: Iterable[str], edge: str, flags: int = 0) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![{edge}])(?:{choices})(?![\w@-]|\.\w+@)", flags)


def _addresses(texts: Iterable[str]) -> re.Pattern[str]:
    spelt = {spelling for text in texts for spelling in (text, *emails.spellings(text))}
    return re.compile(_any_of(spelt, r"\w.+-").pattern + r"(?!\.\w)", re.IGNORECASE)


class Traces:
    def __init__(self, person: Account) -> None:
        assert person.email
        self.person, self._log = person, Addresses(AuditEntry.objects.all())
        self.name, self.address = pseudonym(person)
        self.identities = list(Identity.objects.filter(Q(account=person) | Q(account=None, email=person.email)))
        held = {address: {self._log.today(to, at) for at, to in moves} for address, moves in self._log.moves.items()}
        self._logged = {person.email, *(address for address, by in held.items() if person.email in by)}
        self.addresses = (self._logged | {each.email for each in self.identities}) - {self.address}
        others = Account.objects.filter(email__in=self.addresses).exclude(pk=person.pk).values_list("email", flat=True)
        # Where one of these stands alone in a run, it may mean somebody else.
        self._shared = {*others, *(address for address in self.addresses if held.get(address, set()) - {person.email})}
        self.names = {person.name, *(each.name for each in self.identities)}
        self.aliases = set(person.aliases.values_list("name", flat=True))
        self._learn_from_the_log()
        self._sole = _addresses(self.addresses - self._shared | self.aliases)
        self._every = _addresses(self.addresses | self.aliases)
        self._named, self._mention = _any_of(self.names, r"\w"), _any_of(self.names, r"\w", re.IGNORECASE)

    def _learn_from_the_log(self) -> None:
        targets = [*(f"user:{address}" for address in self.addresses), *(each.ref for each in self.identities)]
        kinds = ("person.created", "person.changed", "person.aliases_changed", "identity.changed")
        for entry in AuditEntry.objects.filter(target__in=targets, action__in=kinds):
            if self._is_about_them(entry):
                details = loads(entry.details)
                for part in (details, details.get("before", {}), details.get("after", {})):
                    self.names.add(part.get("name", ""))
                    if (address := part.get("email")) and not Account.objects.filter(email=address).exists():
                        self.addresses.add(address)
                self.aliases.update(details.get("removed", ()))
        self.aliases -= set(Account.objects.exclude(pk=self.person.pk).values_list("aliases__name", flat=True))
        self.names -= {"", self.name}
        self.addresses -= {self.address}

    def in_column(self, column: str) -> Q:
        """Finds at least the rows in which they are written out. The column may be JSON."""
        texts = {
            *self.names,
            *self.aliases,
            *(each for one in self.addresses for each in (one, *emails.spellings(one))),
        }
        # SQLite ignores the case of ASCII letters alone.
        texts |= {case for text in texts if not text.isascii() for case in (text.lower(), text.upper(), text.title())}
        forms = {form for text in texts for form in (text, dumps(text)[1:-1])}
        return Q(*((f"{column}__icontains", form) for form in forms), _connector=Q.OR)

    def are_in(self, value: Any) -> bool:
        if isinstance(value, dict | list):
            return any(map(self.are_in, [*value, *value.values()] if isinstance(value, dict) else value))
        return isinstance(value, str) and bool(self._every.search(value) or self._mention.search(value))

    def replaced(self, value: Any, under: str = "") -> Any:
        """Part of a run, a gate or a vote. `under` is the member that it is in."""
        if isinstance(value, str):
            return self._in_text(value, under)
        if isinstance(value, list):
            if value[:2] == ["user", self.person.pk] and len(value) == 3:  # a `Bound`
                return [*value[:2], f"user:{self.address}"]
            return [self.replaced(each, under) for each in value]
        if not isinstance(value, dict):
            return value
        inner = under if under in (*_OUR_WORDS, _LOOKUPS) else ""
        new = {
            self._in_text(key, inner): each if key in _OWN_TEXT and not inner else self.replaced(each, inner or key)
            for key, each in value.items()
        }
        if self._is_them(value):
            ours = {"ref": f"user:{self.address}", "name": self.name, "email": self.address}
            new |= {key: ours[key] for key in ours if key in value}
        if self._is_them(value.get("onBehalfOf", value.get("voter"))) and str(value.get("through")).startswith("user:"):
            new["through"] = f"user:{self.address}"
        return new

    def table_row(self, cells: list[str]) -> list[str]:
        """Or each new request that the row routes would name them again. Stored requests find a row by its key."""
        return [cells[0], *(self._in_text(cell, _LOOKUPS) for cell in cells[1:])]

    def _is_them(self, value: Any) -> bool:
        ids = (self.person.subject_id, f"user:{self.person.subject_id}")
        return isinstance(value, dict) and any(value.get(name) in ids for name in ("subjectId", "subject", "key"))

    def _in_text(self, text: str, under: str) -> str:
        if under in _OUR_WORDS:
            return self._named.sub(self.name, self._sole.sub(self.address, text))
        if under == _LOOKUPS:
            return self._sole.sub(self.address, text)
        if text[:5].lower() == "user:" and self._sole.fullmatch(text[5:].strip()):
            return f"user:{self.address}"
        return self.address if under in _NAMES_PEOPLE and self._sole.fullmatch(text.strip()) else text

    def _had(self, address: str, entry: AuditEntry) -> bool:
        if address in self._logged:
            return self._log.today(address, entry.id) == self.person.email
        return address in self.addresses - self._shared

    def _is_about_them(self, entry: AuditEntry) -> bool:
        is_identity = any(entry.target == each.ref for each in self.identities)
        return is_identity or (entry.target.startswith("user:") and self._had(entry.target[5:], entry))

    def entry(self, entry: AuditEntry) -> tuple[str, str]:
        """Its new target and details."""
        details, is_about = loads(entry.details), self._is_about_them(entry)
        if "vote" in details:
            new = self.replaced(details)  # so that it stays equal to the vote's own record
        elif entry.target.startswith(("gate:", "run:")) and entry.action != "gate.fell_back":
            typed = {"reason": details["reason"]} if "reason" in details else {}
            new = self._throughout(details, self._then(entry), False) | typed
        elif is_about:
            known = {key: value for key, value in details.items() if key not in _FROM_SIGN_ON}
            new = self._throughout(known, self._every, True)
        else:
            then = self._then(entry)
            new = self._throughout(details, then, bool(then.search(entry.details)))  # a name alone may be another's
        target = f"user:{self.address}" if is_about and entry.target.startswith("user:") else entry.target
        return target, entry.details if new == details else dumps(new)

    def _then(self, entry: AuditEntry) -> re.Pattern[str]:
        return _addresses(address for address in self.addresses if self._had(address, entry))

    def _throughout(self, value: Any, addresses: re.Pattern[str], names: bool) -> Any:
        if isinstance(value, dict):
            return {key: self._throughout(each, addresses, names) for key, each in value.items()}
        if isinstance(value, list):
            return [self._throughout(each, addresses, names) for each in value]
        if not isinstance(value, str):
            return value
        text = addresses.sub(self.address, value)
        return self._named.sub(self.name, text) if names else text

    def document(self, members: Json) -> Json:
        return dict(self._throughout(members, self._every, True))
