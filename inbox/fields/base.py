from typing import Any

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe


class Widget(forms.Widget):
    """A field's `clean` leaves on its widget what the page should ask or keep. Each form has copies of both."""

    template_name: str

    class Media:
        css = {"all": ["fields/fields.css"]}

    def format_value(self, value: Any) -> Any:
        return value

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        # Django's form renderer does not look in the project's templates.
        return mark_safe(render_to_string(self.template_name, self.get_context(name, value, attrs)))


def listed(data: Any, name: str) -> list[Any]:
    """A form's data may be a QueryDict or a plain dict."""
    found = data.getlist(name) if hasattr(data, "getlist") else data.get(name) or []
    return list(found) if isinstance(found, list | tuple) else [found]
