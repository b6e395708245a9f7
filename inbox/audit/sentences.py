"""The log's entries in words, and the kinds that they fall into."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from identity.models import AuditEntry
from inbox import readable, wording
from inbox.audit.names import Names
from inbox.item import timeline
from openwop_host.engine.values import Json, dumps, loads

Named = Callable[[str], str]
LONGEST_VALUE, MOST_NAMES = 300, 10
# An action is of the kind that has the longest beginning of it.
KINDS = {
    "votes": (_("Votes and questions"), ("vote.", "question.", "answer.", "interrupt.", "gate.approved_by_rule")),
    "routing": (_("Reassignments and escalations"), ("gate.",)),
    "requests": (_("Withdrawals, corrections and use"), ("run.", "request.", "approval.")),
    "people": (_("People and services"), ("person.", "service.", "identity.", "scim.user_")),
    "rights": (_("Groups, roles and cover"), ("group.", "role.", "cover.", "scim.group_", "scim.members_")),
    "sign-in": (
        _("Sign-ins and passwords"),
        (
            *("person.sign", "person.password", "person.totp", "person.webauthn", "person.recovery"),
            "identity.refused",
        ),
    ),
    "keys": (_("API keys"), ("key.",)),
    "rules": (_("Policies, workflows and tables"), ("workflow.", "table.")),
    "retention": (
        _("Retention, holds and erasure"),
        ("retention.", "request.content_deleted", "request.held", "request.released", "person.erased"),
    ),
    "exports": (_("Exports"), ("register.", "pack.")),
    "settings": (_("Other settings"), ("",)),
}
# What follows the actor's name. `it` is the target, and the other places are filled from the details.
_SAID = {
    "vote.carried": _("counted an earlier approval by %(voter)s at %(it)s"),
    "question.posted": _("asked a question about %(it)s"),
    "answer.posted": _("replied to a question about %(it)s"),
    "interrupt.answered": _("sent what %(it)s was waiting for"),
    "gate.approved_by_rule": _("approved %(it)s by the policy's rule"),
    "gate.reassigned": _("reassigned %(it)s from %(before)s to %(after)s"),
    "gate.fell_back": _("passed %(it)s on from %(before)s to %(after)s"),
    "gate.escalated": _("escalated %(it)s to %(added)s"),
    "run.cancelled": _("cancelled %(it)s"),
    "run.paused": _("paused %(it)s"),
    "run.resumed": _("resumed %(it)s"),
    "run.forked": _("forked %(it)s"),
    "run.retried": _("retried the failed call of %(it)s"),
    "run.hurried": _("brought forward the next call of %(it)s"),
    "run.failure_dismissed": _("dismissed the failure of %(it)s"),
    "request.withdrawn": _("withdrew %(it)s"),
    "request.corrected": _("corrected %(it)s"),
    "request.content_deleted": _("had the content of %(it)s deleted, by a retention period"),
    "request.held": _("put %(it)s on legal hold"),
    "request.released": _("released %(it)s from legal hold"),
    "retention.set": _("set the retention period for %(it)s"),
    "retention.removed": _("removed the retention period for %(it)s"),
    "person.erased": _("erased the name and address of %(it)s"),
    "approval.redeemed": _("used the approval of %(it)s"),
    "approval.revoked": _("revoked the approval of %(it)s"),
    "person.created": _("added %(it)s"),
    "person.invited": _("invited %(it)s"),
    "person.changed": _("changed the details of %(it)s"),
    "person.manager_changed": _("changed the manager of %(it)s from %(before)s to %(after)s"),
    "person.aliases_changed": _("changed the aliases of %(it)s"),
    "person.deactivated": _("deactivated %(it)s"),
    "person.reactivated": _("reactivated %(it)s"),
    "person.signed_in": _("signed in"),
    "person.sign_in_failed": _("refused a sign-in as %(it)s"),
    "person.password_changed": _("set the password of %(it)s"),
    "person.password_reset": _("reset the password of %(it)s"),
    "person.password_link_issued": _("issued a link for %(it)s to set a password"),
    "person.recovery_link_issued": _("issued a recovery link for %(it)s"),
    "person.totp_added": _("set up an authenticator app"),
    "person.totp_removed": _("removed their authenticator app"),
    "person.totp_reset": _("reset the two-step sign-in of %(it)s"),
    "person.webauthn_added": _("added a passkey"),
    "person.webauthn_removed": _("removed a passkey of %(it)s"),
    "person.recovery_codes_added": _("made recovery codes"),
    "person.recovery_codes_renewed": _("renewed their recovery codes"),
    "person.recovery_codes_removed": _("removed their recovery codes"),
    "service.created": _("added the service %(it)s"),
    "service.changed": _("changed the service %(it)s"),
    "service.deactivated": _("deactivated the service %(it)s"),
    "service.reactivated": _("reactivated the service %(it)s"),
    "service.requesters_changed": _("changed the standing requesters of %(it)s from %(before)s to %(after)s"),
    "group.created": _("created the group %(it)s"),
    "group.changed": _("renamed the group %(it)s"),
    "group.deleted": _("deleted the group %(it)s"),
    "group.member_added": _("added %(member)s to the group %(it)s"),
    "group.member_removed": _("removed %(member)s from the group %(it)s"),
    "role.created": _("created the role %(it)s"),
    "role.changed": _("renamed the role %(it)s"),
    "role.deleted": _("deleted the role %(it)s"),
    "role.granted": _("gave %(holder)s the role %(it)s"),
    "role.withdrawn": _("took the role %(it)s from %(holder)s"),
    "cover.arranged": _("arranged for %(deputy)s to stand in for %(it)s"),
    "cover.ended": _("ended the cover of %(it)s by %(deputy)s"),
    "key.issued": _("issued the API key %(it)s to %(owner)s"),
    "key.revoked": _("revoked the API key %(it)s of %(owner)s"),
    "key.rotated": _("replaced the API key %(it)s with %(replacedBy)s"),
    "workflow.created": _("stored the workflow %(it)s"),
    "workflow.updated": _("changed the workflow %(it)s"),
    "workflow.deleted": _("deleted the workflow %(it)s"),
    "workflow.access_changed": _("changed who can start %(it)s"),
    "table.created": _("created the table %(it)s"),
    "table.updated": _("changed the table %(it)s"),
    "table.deleted": _("deleted the table %(it)s"),
    "provider.created": _("added the sign-on provider %(it)s"),
    "provider.changed": _("changed the sign-on provider %(it)s"),
    "identity.linked": _("linked %(it)s to their account at %(provider)s"),
    "identity.confirmed": _("confirmed that an account at %(provider)s belongs to %(it)s"),
    "identity.awaits_confirmation": _("held an account at %(provider)s for an admin to confirm"),
    "identity.provisioned": _("added %(it)s from %(provider)s"),
    "identity.changed": _("took new details of %(it)s from %(provider)s"),
    "identity.allowed": _("let %(it)s sign in through %(provider)s"),
    "identity.denied": _("stopped %(it)s from signing in through %(provider)s"),
    "identity.refused": _("refused a sign-in through %(it)s"),
    "scim.connection_created": _("connected a directory to %(provider)s"),
    "scim.connection_rotated": _("replaced the token of a directory"),
    "scim.connection_revoked": _("disconnected a directory"),
    "scim.user_created": _("was told of %(it)s by the directory"),
    "scim.user_changed": _("was told of a change to %(it)s by the directory"),
    "scim.user_deleted": _("was told by the directory that %(it)s has left"),
    "scim.group_created": _("was told of the group %(it)s by the directory"),
    "scim.group_changed": _("was told of a change to the group %(it)s by the directory"),
    "scim.group_deleted": _("was told by the directory that the group %(it)s has gone"),
    "scim.members_added": _("was told by the directory to add %(members)s to %(it)s"),
    "scim.members_removed": _("was told by the directory to remove %(members)s from %(it)s"),
    "chat.set": _("set the chat channel of %(it)s"),
    "chat.removed": _("removed the chat channel of %(it)s"),
    "webhook.registered": _("registered a webhook to %(host)s"),
    "webhook.removed": _("removed the webhook %(it)s"),
    "webhook.resent": _("sent a delivery of the webhook %(it)s again"),
    "job.retried": _("retried the job %(it)s"),
    "receipt.key_rotated": _("replaced the key that signs receipts"),
    "audit.key_replaced": _("replaced the key that signs this log"),
    "secrets.rotated": _("encrypted the stored secrets under a new key"),
    "register.exported": _("exported the register"),
    "pack.exported": _("made an evidence pack"),
}
_THROUGH = {
    "user": (_("asked by name"), _("standing in for %(absent)s, who was asked by name")),
    "group": (_("as a member of %(label)s"), _("standing in for %(absent)s, who was a member of %(label)s")),
    "role": (_("holding the role %(label)s"), _("standing in for %(absent)s, who held the role %(label)s")),
}
_ROUTES = {"session": _("in the browser"), "api-key": _("with an API key")}
_CONFIRMED = {
    "passkey": _("confirmed by passkey"),
    "code": _("confirmed by one-time code"),
    "password": _("confirmed by password"),
    "sso": _("confirmed by single sign-on"),
}
_FOR_MACHINES = {"key", "digest", "subjectId", "vote", "run", "rows", "connection"}  # the exports have them


class Sentence(NamedTuple):
    who: str
    what: str
    more: str  # the details that `what` leaves out


def of_kind(kind: str) -> Q:
    others = [start for name, (_label, starts) in KINDS.items() if name != kind for start in starts]
    found = Q()
    for start in KINDS[kind][1]:
        longer = (~Q(action__startswith=other) for other in others if other.startswith(start))
        found |= Q(Q(action__startswith=start), *longer)
    return found


def details_of(entry: AuditEntry) -> Json:
    """An entry that was tampered with must still show."""
    with suppress(msgspec.DecodeError):
        if isinstance(details := loads(entry.details), dict):
            return details
    return {}


def of(entry: AuditEntry, names: Names, title: str = "") -> Sentence:
    """`title` is that of the request or step which the entry is about."""
    details, who = details_of(entry), readable.unmasked(str(entry.actor or _("The server")))
    named, vote = partial(names.in_entry, entry.pk), details.get("vote") or {}
    it = f"“{title}”" if title else named(entry.target)
    if entry.action == "vote.cast":
        verb = timeline.voted(vote) if vote.get("action") in wording.VOTED else _("voted on")
        comment = vote.get("comment") or vote.get("refineFeedback", {}).get("text")
        more = [*manner(vote, names), *([f"“{_value(comment, named)}”"] if comment else [])]
        return Sentence(who, f"{verb}: {it}" if vote.get("override") else f"{verb} {it}", " · ".join(more))
    places = _Places(details | {"voter": vote.get("voter", {}).get("name")} if vote else details, named, it)
    template = _SAID.get(entry.action)
    what = str(template) % places if template else f"{entry.action}: {it}"
    return Sentence(who, what, " · ".join(_rest(places.unused, named)))


def manner(vote: Json, names: Names) -> list[str]:
    """By what right a vote was cast, and how. A stand-in never holds the group or role themselves."""
    said: list[Any] = []
    if through := vote.get("through"):
        own, by_cover = _THROUGH.get(through.partition(":")[0], _THROUGH["user"])
        absent = vote.get("onBehalfOf", {}).get("name", "")
        said.append((by_cover if absent else own) % {"label": names[through], "absent": readable.unmasked(absent)})
    said += [_ROUTES.get(vote.get("route", "")), _CONFIRMED.get(vote.get("confirmedBy", ""))]
    return [str(each) for each in said if each]


class _Places:
    """Fills a sentence, and notes which details are left."""

    def __init__(self, details: Json, named: Named, it: str) -> None:
        self.unused, self._named, self._it = dict(details), named, it

    def __getitem__(self, name: str) -> str:
        if name == "it":
            return self._it
        if name not in self.unused:
            return str(_("(removed)"))
        return _value(self.unused.pop(name), self._named) or str(_("nobody"))


def _rest(details: Json, named: Named) -> Iterator[str]:
    before, after = details.get("before"), details.get("after")
    if isinstance(before, dict) and isinstance(after, dict):
        details = {name: value for name, value in details.items() if name not in ("before", "after")}
        for name, value in after.items():
            was = f"{_value(before[name], named) or _('none')} → " if name in before else ""
            yield f"{readable.label(name)}: {was}{_value(value, named) or _('none')}"
    for name, value in details.items():
        if name not in _FOR_MACHINES and (text := _value(value, named)):
            yield f"{readable.label(name)}: {text}"


def _value(value: Any, named: Named) -> str:
    if isinstance(value, bool):
        return str(_("yes") if value else _("no"))
    if isinstance(value, list):
        return wording.some_of([_value(each, named) for each in value[:MOST_NAMES]], MOST_NAMES, len(value))
    if isinstance(value, dict):
        return Truncator(", ".join(_rest(value, named))).chars(LONGEST_VALUE)
    if not isinstance(value, str):
        return "" if value is None else dumps(value)
    with suppress(ValueError, OverflowError):
        if (at := datetime.fromisoformat(value)).tzinfo:
            return date_format(timezone.localtime(at), "j M Y, H:i T")
    text = Truncator(value).chars(LONGEST_VALUE)
    return readable.unmasked(text) if " " in text else named(text)
