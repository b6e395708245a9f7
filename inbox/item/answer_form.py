"""The form for a clarification, made from its questions and their schemas."""

from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _

from inbox import readable
from inbox.fields import problems
from inbox.item.controls import Control, Kind
from openwop_host.engine.errors import Fault
from openwop_host.engine.schemas import Schema
from openwop_host.engine.values import Json, dumps


class AnswerForm:
    def __init__(self, questions: list[Json]) -> None:
        self._questions = questions
        self.controls = [_control(f"answer-{n}", question) for n, question in enumerate(questions)]

    @property
    def typed(self) -> list[tuple[str, str]]:
        return [(control.label, control.typed) for control in self.controls if control.touched]

    def read(self, posted: QueryDict) -> Json:
        """The answers by question id. Means nothing if a control has an error afterwards."""
        answers = {}
        for question, control in zip(self._questions, self.controls, strict=True):
            control.fill(posted)
            answer = answers[question["id"]] = control.read()
            if not control.options and not control.text.strip():
                control.error = _("Answer this question.")
            elif not control.error:
                faults = Schema(_schema(question)).faults(answer, "answer")
                control.error = " ".join(map(_sentence, faults))
        return answers


def _sentence(fault: Fault) -> str:
    return _("The %(field)s %(problem)s.") % {"field": fault.field, "problem": problems.problem(fault)}


def _schema(question: Json) -> Json:
    schema = question.get("schema")
    return schema if schema and isinstance(schema, dict) else {"type": "string"}


def _options(schema: Any) -> list[tuple[str, Any]]:
    values = schema.get("enum") if isinstance(schema, dict) else None
    listed = values if isinstance(values, list) else []
    return [(readable.unmasked(value if isinstance(value, str) else dumps(value)), value) for value in listed]


def _control(name: str, question: Json) -> Control:
    schema, kind_of = _schema(question), _schema(question).get("type")
    kind: Kind
    if options := _options(schema):
        kind, hint = "one", ""
    elif kind_of == "boolean":
        kind, hint, options = "one", "", [(_("Yes"), True), (_("No"), False)]
    elif kind_of == "array" and (options := _options(schema.get("items"))):
        kind, hint = "many", _("Choose all that apply.")
    elif kind_of in ("number", "integer"):
        kind, hint = "number", _("A number.") if kind_of == "number" else _("A whole number.")
    elif kind_of == "string":
        kind, hint = "text", ""
    else:
        kind, hint = "json", _("JSON that fits this schema: %(schema)s") % {"schema": dumps(schema)}
    hint = readable.unmasked(f"{schema.get('description', '')} {hint}".strip())
    return Control(name, readable.unmasked(question["question"]), kind, options=options, help=hint)
