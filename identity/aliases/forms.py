from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _


class AliasesField(forms.CharField):
    """Several on one line, as a list."""

    def __init__(self) -> None:
        super().__init__(
            label=_("Aliases"),
            required=False,
            help_text=_(
                "Their names in other systems, such as github:octocat, with spaces between. "
                "A pipeline can name them so as a requester, who then cannot approve."
            ),
        )

    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace(",", " ").split()
