"""The part of the page for deactivating that asks who takes over."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from identity import grants
from identity.models import Account, Group
from inbox.fields.picker import PickerField
from inbox.upkeep import handover, open_steps
from openwop_host.policies import tables

MOST_LEAVERS = 50  # more than that have no one successor


def _listed(names: Iterable[Any]) -> str:
    found = [str(name) for name in names]
    return ", ".join(found[:10]) + (" …" if found[10:] else "")


def _with_its_roles(group: Group) -> str:
    roles = _listed(grants.roles_of(group))
    return _("%(group)s (which brings %(roles)s)") % {"group": group, "roles": roles} if roles else str(group)


def table_cautions(leavers: list[Account]) -> list[str]:
    """A successor does not take their place there."""
    emails = {leaver.email for leaver in leavers if leaver.email}
    text = _("The table %s names them. Until you change it, the steps that it gives them go to their fallback.")
    return [text % name for name in tables.naming(emails)]


class SuccessorForm(forms.Form):
    def __init__(self, leavers: list[Account], data: Any) -> None:
        super().__init__(data)
        self.leavers = leavers
        steps, groups = open_steps.asking(leavers).count(), handover.groups_of(leavers)
        reports, roles = handover.reports_of(leavers)[:11], handover.roles_of(leavers)
        offered = {
            "requests": steps
            and ngettext("%d open request that names them", "%d open requests that name them", steps) % steps,
            "groups": groups and _("Their groups: %s") % _listed(map(_with_its_roles, groups)),
            "reports": reports and _("Their reports: %s") % _listed(reports),
            "roles": roles and _("Their roles: %s") % _listed(roles),
        }
        choices = [(name, words) for name, words in offered.items() if words]
        self.has_something_to_pass_on = bool(choices)
        self.fields["successor"] = PickerField(
            label=_("Successor"), kinds=["user"], multiple=False, required=False, without=[one.ref for one in leavers]
        )
        self.fields["takes_over"] = forms.MultipleChoiceField(
            label=_("The successor takes over"),
            choices=choices,
            initial=[name for name, _words in choices if name != "roles"],  # a role is given on purpose
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def hand_over(self, actor: Account) -> None:
        if successor := self.cleaned_data["successor"]:
            what = self.cleaned_data["takes_over"]
            handover.hand_over(actor=actor, leavers=self.leavers, successor=successor.row(), what=what)
