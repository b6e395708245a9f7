import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from inbox.admin.base import ReasonForm
from openwop_host.retention import periods
from openwop_host.retention.family import request_with
from openwop_host.retention.models import INSTALLATION
from openwop_host.runs import catalogue
from openwop_host.runs.models import Workflow

MOST_HELD_AT_ONCE = 2_000
_ID = re.compile(r"[0-9a-f]{32}(?:-\d+)?")


def name_of(workflow_id: str) -> str:
    if workflow_id == INSTALLATION:
        return str(_("The whole installation"))
    current = catalogue.current(workflow_id)
    return f"{current.workflow.document['name']} ({workflow_id})" if current else workflow_id


class PeriodForm(forms.Form):
    workflow = forms.ChoiceField(label=_("Applies to"), required=False)
    keep = forms.ChoiceField(
        label=_("Keep their content"),
        choices=[
            ("days", _("For the number of days below")),
            ("ever", _("For ever")),
            ("default", _("For as long as the installation does")),
        ],
        initial="days",
        widget=forms.RadioSelect,
    )
    days = forms.IntegerField(
        label=_("Days after a request has ended"),
        required=False,
        min_value=periods.FEWEST_DAYS,
        max_value=periods.MOST_DAYS,
        help_text=_("Seven years are 2557 days, and ten are 3653."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        ids = {INSTALLATION, *periods.stored(), *Workflow.objects.values_list("id", flat=True)}
        self.fields["workflow"].choices = [(key, name_of(key)) for key in sorted(ids)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        data = self.cleaned_data
        if data.get("keep") == "days" and not data.get("days") and "days" not in self.errors:
            self.add_error("days", _("Say for how many days."))
        if data.get("keep") == "default" and data.get("workflow") == INSTALLATION:
            self.add_error("keep", _("That is for a policy or a workflow. Choose a number of days, or for ever."))

    def outcome(self) -> dict[str, int | None]:
        """Every period, as it would be."""
        data, days = self.cleaned_data, periods.stored()
        days[data["workflow"]] = data["days"] if data["keep"] == "days" else None
        if data["keep"] == "default":
            del days[data["workflow"]]
        return days


class HoldForm(ReasonForm):
    requests = forms.CharField(
        label=_("Requests"),
        widget=forms.Textarea({"rows": 4}),
        help_text=_("Their links or ids, one on each line, such as a column of the register's export."),
    )
    field_order = ["requests", "reason"]

    def clean_requests(self) -> set[str]:
        lines, found = self.cleaned_data["requests"].replace(",", " ").split(), set()
        if len(lines) > MOST_HELD_AT_ONCE:
            raise forms.ValidationError(_("Hold at most %s at a time.") % f"{MOST_HELD_AT_ONCE:,}")
        for line in lines:
            if not (request_id := (match := _ID.search(line)) and request_with(match[0])):
                raise forms.ValidationError(_("“%s” is not the link or the id of a request.") % line[:200])
            found.add(request_id)
        return found
