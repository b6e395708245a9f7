from django import forms
from django.utils.translation import gettext_lazy as _

from identity.models import Account
from inbox.fields.picker import PickerField
from inbox.notifications.models import Pace
from inbox.time_zones import known_zones


def _zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(known_zones() - {"localtime", "Factory"})]


class PreferenceForm(forms.Form):
    pace = forms.ChoiceField(choices=Pace.choices)
    time_zone = forms.ChoiceField(label=_("Time zone"), choices=_zones, help_text=_("For times on pages and in mail."))


class CoverForm(forms.Form):
    deputy = PickerField(label=_("Stand-in"), kinds=["user"], multiple=False)
    first_day = forms.DateField(label=_("First day"), widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    last_day = forms.DateField(label=_("Last day"), widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))

    def clean_deputy(self) -> Account:
        return self.cleaned_data["deputy"].row()
