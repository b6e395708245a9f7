"""A document in words, part by part, and what differs between two."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from inbox.policy_editor import parts
from inbox.policy_editor.controls import chip, label, listed, text_of, to_be
from inbox.policy_editor.field_form import TYPES
from inbox.policy_editor.general_forms import in_units
from inbox.policy_editor.parts import Part
from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.policy import document as documents
from openwop_host.engine.policy import wording
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import EVERYONE
from openwop_host.policies.organisation import Directory

HEADINGS = {
    "policy": gettext_lazy("Id"),
    "name": gettext_lazy("Name"),
    "description": gettext_lazy("Description"),
    "title": gettext_lazy("Title of each request"),
    "startableBy": gettext_lazy("Who may ask"),
    "owners": gettext_lazy("Owners"),
    "version": gettext_lazy("Version label"),
    "startable": gettext_lazy("Asked for directly"),
    "validForMs": gettext_lazy("An approval can be used for"),
    "autoApprove": gettext_lazy("Automatic approval"),
    "otherwise": gettext_lazy("If a step has nobody left"),
    "samePerson": gettext_lazy("One person in several steps"),
    "unique": gettext_lazy("Duplicates"),
    "amount": gettext_lazy("The request's amount"),
    "calendar": gettext_lazy("Working days"),
}
_STAND_IN = {"policy": "draft", "fields": {"standIn": {"type": "text"}}, "steps": [{"name": "-", "by": "manager"}]}


def _read(document: Json) -> tuple[Policy | None, list[Fault]]:
    try:
        return documents.read(document), []
    except Refusal as refusal:
        return None, refusal.faults


class Outline:
    """The document may have faults. Its sound parts are still put in words."""

    def __init__(self, document: Json) -> None:
        self.document, self._directory = document, Directory()
        self.policy, self.faults = _read(document)
        self._fields = document["fields"]
        if not self.policy:
            bare = {name: {k: v for k, v in spec.items() if k != "sumOf"} for name, spec in self._fields.items()}
            self._fields = {name: spec for name, spec in bare.items() if _read(_STAND_IN | {"fields": {name: spec}})[0]}

    def find(self, ref: str) -> Party | None:
        return self._directory.find(ref) or to_be(ref)

    def _with(self, **keys: Any) -> Policy | None:
        return self.policy or _read(_STAND_IN | ({"fields": self._fields} if self._fields else {}) | keys)[0]

    @property
    def form(self) -> Policy | None:
        """One that has the fields that are sound."""
        return self._with() if self._fields else None

    def heading(self, part: Part) -> str:
        spec = parts.spec_of(self.document, part)
        return label(parts.key_of(self.document, part), spec) if part.section == parts.FIELDS else spec.get("name", "")

    def words(self, part: Part) -> str:
        spec = parts.spec_of(self.document, part)
        return self._field(spec) if part.section == parts.FIELDS else self._step(part, spec)

    def _step(self, part: Part, spec: Json) -> str:
        outer = self.document["steps"][part.positions[0]]
        alone = outer | {"all": [{"by": "manager"} if outer is spec else spec]} if "all" in outer else spec
        if not (policy := self._with(steps=[alone])):
            return ""
        stage, member = (*part.positions, 0)[:2] if self.policy else (0, 0)
        step = [step for step in policy.steps if step.stage == stage][member]
        if "all" not in spec:
            return wording.sentence(policy, replace(step, when=step.when[-1:] if "when" in spec else ()), self.find)
        if "when" not in spec:
            return _("These are asked side by side.")
        return _("If %s, these are asked side by side.") % wording.condition(policy, step.when[0], self.find)

    def _field(self, spec: Json) -> str:
        words = [str(TYPES[spec["type"]])]
        if "currency" in spec:
            words[0] = _("Money in %s") % spec["currency"]
        words += [_("%(code)s at %(rate)s") % {"code": c, "rate": text_of(r)} for c, r in spec.get("rates", {}).items()]
        if "options" in spec:
            words[0] = _("One of %s") % ", ".join(spec["options"])
        if "table" in spec:
            words[0] = _("A row of the table %s") % spec["table"]
        if "sumOf" in spec:
            rows, _dot, column = spec["sumOf"].partition(".")
            inner = self.document["fields"].get(rows, {}).get("fields", {})
            words.append(_("the sum of %s") % label(column or rows, inner.get(column, {})))
        for key, text in (("min", _("at least %s")), ("max", _("at most %s"))):
            words += [text % text_of(spec[key])] if key in spec else []
        words += [_("optional")] if spec.get("optional") else []
        words += [] if spec.get("editable", True) else [_("approvers cannot change it")]
        words += [f"“{spec['help']}”"] if spec.get("help") else []
        return " · ".join(words)

    def setting(self, key: str) -> str:
        """Empty for one that is not set, unless that needs saying."""
        value, fields = self.document.get(key), self.document["fields"]
        match key:
            case "startableBy" if EVERYONE in map(str.lower, value or ()):
                return _("Everyone who can sign in")
            case "startableBy" | "owners" | "otherwise" if value:
                return ", ".join(chip(ref).label for ref in listed(value))
            case "startableBy":
                return _("Only services and admins")
            case "otherwise":
                return _("The request is refused")
            case "samePerson":
                return _("Their approval counts for each") if value else _("Each step needs a different person")
            case "unique" if not value:
                return _("Not looked for")
            case _ if value is None:
                return ""
            case "unique":
                return _("Refused, by %s") % " + ".join(label(name, fields.get(name, {})) for name in value)
            case "amount":
                return label(value, fields.get(value, {}))
            case "startable":
                return "" if value else _("Not once a workflow runs it")
            case "validForMs":
                return "{} {}".format(*in_units(value)).removesuffix("s" * (in_units(value)[0] == 1))
            case "autoApprove":
                policy = self._with(autoApprove=value)
                return wording.automatic_sentence(policy, self.find) if policy else ""
            case "calendar":
                days = [_("off on %s") % ", ".join(value["daysOff"])] if value.get("daysOff") else []
                return " · ".join([*(value[k] for k in ("timeZone", "country", "region") if k in value), *days])
        return text_of(value)

    def entries(self) -> dict[Any, tuple[str, str]]:
        """The heading and words of everything, under keys that last from one version to the next."""
        found: dict[Any, tuple[str, str]] = {key: (str(text), self.setting(key)) for key, text in HEADINGS.items()}
        for part in (part for part in parts.every(self.document) if part.positions):
            line = [part.parent, part] if part.parent.positions else [part]
            names = [self.heading(each) or str(each.positions[-1] + 1) for each in line]
            if part.section == parts.FIELDS:
                keys = [parts.key_of(self.document, each) for each in line]
                entry = _("Field %s") % " / ".join(names), f"{names[-1]}: {self.words(part)}"
            else:
                keys, entry = list(names), (_("Step %s") % " / ".join(names), self.words(part))
            while (part.section, *keys) in found:
                keys.append("")
            found[part.section, *keys] = entry
        return found


class Change(NamedTuple):
    heading: str
    before: str
    after: str


def changes(old: Json, new: Json) -> list[Change]:
    before, after = Outline(old).entries(), Outline(new).entries()
    found = []
    for key in {**after, **before}:
        was, now = before.get(key, ("", "")), after.get(key, ("", ""))
        if was[1] != now[1]:
            found.append(Change(now[0] or was[0], was[1], now[1]))
    for section, heading in ((parts.FIELDS, _("Order of the fields")), (parts.STEPS, _("Order of the steps"))):
        orders = [[k for k in side if k[0] == section and k in before and k in after] for side in (before, after)]
        if orders[0] != orders[1]:
            found.append(Change(heading, *(", ".join(after[k][0].partition(" ")[2] for k in o) for o in orders)))
    return found


def fault_in_words(path: list[Any], problem: str) -> str:
    """For a closed card. `path` starts inside its part."""
    if path == ["fields"]:
        return _("Add at least one field.") if "many" not in problem else _("There are too many fields.")
    if path == ["steps"] and problem == "cannot be empty":
        return _("Add at least one step.")
    return f"{HEADINGS[path[0]]}: {problem}." if path and path[0] in HEADINGS else f"{capfirst(problem)}."
