"""Who may start a workflow."""

from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from identity import directory
from identity.admin.forms import Merging
from inbox.admin.base import named
from inbox.fields import names
from inbox.fields.picker import PickerField
from openwop_host.engine.workflow import EVERYONE
from openwop_host.runs import catalogue
from openwop_host.runs.models import Workflow

_KINDS = ("user", "service", "group", "role")


def _has_everyone(refs: list[str]) -> bool:
    return EVERYONE in map(str.lower, refs)


def _in_words(refs: list[str]) -> Any:
    return _("Everyone") if _has_everyone(refs) else named(refs) if refs else _("Only services and admins")


def who_may_start(row: Workflow) -> Any:
    workflow = catalogue.compiled(row.current_id)
    if row.switched_off:
        return _("Nobody")
    if row.dispatched and not workflow.startable and not workflow.fixture:
        return _("Only the workflows that run it")
    return _in_words([EVERYONE] if workflow.fixture else row.opened_to.split() or workflow.startable_by)


class _Fields(forms.Form):
    who = forms.ChoiceField(
        label=_("Who may start it"), widget=forms.RadioSelect, help_text=_("Services and admins always may.")
    )
    chosen = PickerField(label=_("People, groups and roles"), kinds=_KINDS, required=False)
    switched_off = forms.BooleanField(
        label=_("Switch it off"),
        required=False,
        help_text=_("Then nobody can start it, not even a service. Requests under way go on."),
    )

    def __init__(self, row: Workflow, data: Any) -> None:
        refs = row.opened_to.split()
        who = "everyone" if _has_everyone(refs) else "chosen" if refs else "definition"
        found = [bound.ref for ref in refs if who == "chosen" for bound in directory.bind_any(ref)]
        chosen = list(names.by_ref(found, _KINDS))  # without those who have been deactivated
        super().__init__(data, initial={"who": who, "chosen": chosen, "switched_off": row.switched_off})
        written = _in_words(catalogue.compiled(row.current_id).startable_by)
        self.fields["who"].choices = [  # type: ignore[attr-defined]
            ("definition", format_html("<span>{} {}</span>", _("As its definition says:"), written)),
            ("everyone", _("Everyone who can sign in")),
            ("chosen", _("Those whom I choose below")),
        ]

    def clean(self) -> None:
        who, chosen = self.cleaned_data.get("who"), self.cleaned_data.get("chosen")
        if who == "chosen" and chosen == []:
            self.add_error("chosen", _("Choose at least one. The role Admin leaves it to services and admins."))
        elif who != "chosen" and chosen and "chosen" in self.changed_data:  # or it would stay wider than was meant
            self.add_error("who", _("You named some people below. Choose that option, or take them away."))

    @property
    def refs(self) -> list[str]:
        chosen = [each.ref for each in self.cleaned_data["chosen"]]
        return {"definition": [], "everyone": [EVERYONE], "chosen": chosen}[self.cleaned_data["who"]]


class AccessForm(Merging, _Fields):
    pass
