"""What is wrong with something typed, in words for whoever typed it. The API's own are for programmers."""

import json
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.parsing import parse_json


def problem(fault: Fault) -> str:
    """Goes after the name of what is at fault."""
    types = {
        "integer": _("must be a whole number"),
        "number": _("must be a number"),
        "string": _("must be text"),
        "boolean": _("must be yes or no"),
        "array": _("must be a list"),
        "object": _("must be names with their values, in { }"),
    }
    if fault.rule == "pattern":
        return _("is not written in the expected way")
    return types.get(fault.wanted, fault.problem) if fault.rule == "type" else fault.problem


def sentence(fault: Fault) -> str:
    return f"{capfirst(f'{fault.field} {problem(fault)}'.strip())}."


def read_json(text: str) -> Any:
    try:
        return parse_json(text)
    except Refusal as refusal:
        if not isinstance(cause := refusal.__context__, json.JSONDecodeError):
            raise ValidationError(_("This is too large, or holds something that cannot be stored.")) from None
    near = text[max(0, cause.pos - 15) : cause.pos + 15].strip()
    hint = _("Check the commas and brackets there. Text needs straight double quotes.")
    where = _("Line %(line)s cannot be read, near “%(near)s”.") % {"line": cause.lineno, "near": " ".join(near.split())}
    raise ValidationError(f"{where} {hint}")
