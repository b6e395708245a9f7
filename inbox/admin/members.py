"""The table on a group's or a role's page. It may hold thousands, so it is searched, and changed in parts."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from identity import actions, authority, emails, grants
from identity.admin.display import link, page_of
from identity.admin.lists import Chip
from identity.models import Account, Group, Role
from inbox.admin.accounts import status_badge
from inbox.admin.base import paged
from inbox.fields import names
from inbox.fields.picker import PickerField

MOST_PASTED = 20_000
MOST_NAMES = 200  # each costs a pass over everyone, which an address does not
_ADDRESS = re.compile(r"""[\s,;<>"():]+""")
_ACCOUNTS = ("user", "service")


def _addresses(text: str) -> list[str]:
    return [emails.tidy(word) for word in _ADDRESS.split(text) if "@" in word]


class PastedPeople(forms.CharField):
    """Cleans to accounts. A line holds addresses, among anything else, or one whole name."""

    def clean(self, value: Any) -> list[Account]:
        lines = [line.strip() for line in super().clean(value).splitlines() if line.strip()]
        wanted, typed = [one for line in lines for one in _addresses(line)], [n for n in lines if "@" not in n]
        if len(wanted) > MOST_PASTED or len(typed) > MOST_NAMES:
            limits = {"addresses": f"{MOST_PASTED:,}", "names": MOST_NAMES}
            raise forms.ValidationError(_("Paste at most %(addresses)s addresses and %(names)d names.") % limits)
        by_email = Account.objects.filter(is_active=True).in_bulk(wanted, field_name="email")
        index = names.Index(_ACCOUNTS if typed else ())
        by_name = {name: found[0] for name in typed if len(found := index.exactly(name)) == 1}
        if unknown := [one for one in [*wanted, *typed] if one not in by_email and one not in by_name]:
            words = _("Nobody was added. These name no active person, or more than one: %s")
            raise forms.ValidationError(words % (", ".join(unknown[:20])[:1000] + (" …" if unknown[20:] else "")))
        return [*by_email.values(), *Account.objects.filter(pk__in=[each.id for each in by_name.values()])]


class AddForm(forms.Form):
    picked = PickerField(label=_("By name"), kinds=_ACCOUNTS, required=False)
    pasted = PastedPeople(
        label=_("Or paste a list"),
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text=_("Addresses from a spreadsheet or a mail, or one whole name on each line."),
    )

    def clean(self) -> None:
        if not self.errors and not self.accounts:
            self.add_error("picked", _("Choose someone, or paste a list."))

    @property
    def accounts(self) -> list[Account]:
        return list({*(each.row() for each in self.cleaned_data["picked"]), *self.cleaned_data["pasted"]})


class MoveForm(forms.Form):
    def __init__(self, source: Group, data: Any) -> None:
        super().__init__(data)
        self.fields["target"] = PickerField(label=_("Move to"), kinds=["group"], multiple=False, without=[source.ref])


def add(actor: Account, row: Group | Role, accounts: Sequence[Account]) -> None:
    if isinstance(row, Group):
        actions.add_members(actor=actor, memberships=[(row, account) for account in accounts])
    else:
        actions.grant_roles(actor=actor, grants=[(row, account) for account in accounts])


@authority.change()
def remove(actor: Account, row: Group | Role, accounts: Sequence[Account], move_to: Group | None = None) -> None:
    if move_to:
        add(actor, move_to, accounts)
    if isinstance(row, Group):
        actions.remove_members(actor=actor, group=row, accounts=accounts)
    else:
        actions.withdraw_role_from(actor=actor, role=row, accounts=accounts)


def matching(request: HttpRequest, row: Group | Role) -> QuerySet[Account]:
    """Several addresses find exactly those people, so that a pasted list can be moved or removed."""
    found, typed = grants.direct_holders(row).order_by("-is_active", "email", "service_name"), request.GET.get("q", "")
    if len(addresses := _addresses(typed)) > 1:
        return found.filter(email__in=addresses)
    return names.holding(found, typed.split()[:10])


def table(request: HttpRequest, row: Group | Role) -> dict[str, Any]:
    page, typed = paged(request, "members", matching(request, row)), request.GET.get("q", "").strip()
    headers = [_("Name"), _("Email"), _("Status")]
    cells = ((each, [link(page_of(each), each), each.email or each.ref, status_badge(each)]) for each in page)
    return {
        "page": page,
        "headers": [{"text": text} for text in headers],
        "rows": [(each.pk, str(each), list(zip(headers, values, strict=True))) for each, values in cells],
        "chips": [Chip(f"“{typed}”", request.path)] if typed else [],
        "active": grants.direct_holders(row).filter(is_active=True).count(),
    }
