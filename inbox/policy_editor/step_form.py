"""The form for a step, or for a set of steps that run side by side."""

import re
from typing import Any

from django.utils.translation import gettext as _

from inbox.policy_editor import parts
from inbox.policy_editor.conditions import ConditionForm
from inbox.policy_editor.controls import chip, label, labels, one_or_many
from openwop_host.engine.policy import shape
from openwop_host.engine.policy.fields import fold
from openwop_host.engine.policy.lookups import NAME_COLUMNS
from openwop_host.engine.values import Json
from openwop_host.policies.models import Table


class StepForm(ConditionForm):
    template = "policy_editor/edit_step.html"

    @property
    def outer(self) -> Json:
        """The set that it is in, from which it takes what it does not say itself."""
        return parts.spec_of(self.document, self.part.parent) if self.part.parent.positions else {}

    def shown(self) -> Json:
        spec, by = self.spec, self.spec.get("by", [])
        by = {"manager": 1} if by == "manager" else by
        within, late = re.match(shape.WITHIN, spec.get("within", "")), spec.get("late", "" if self.outer else "remind")
        shown = {
            "name": "" if self.is_new else spec.get("name"),
            "count": spec.get("count", 1),
            "within": within and within[1],
            "unit": within[2] if within else "working day",
            "late": "add" if isinstance(late, dict) else late,
            "add": late["add"] if isinstance(late, dict) else [],
            "otherwise": spec.get("otherwise"),
            "confirmIdentity": "on" if (self.outer | spec).get("confirmIdentity") else None,
        }
        if not isinstance(by, dict):
            shown |= {"who": "refs", "by": by}
        elif "manager" in by:
            shown["who"] = f"manager {by['manager']}"
        else:
            shown |= {"who": f"field {by['field']}", f"column-{by['field']}": by.get("column")}
        return shown | self.shown_condition()

    def build(self) -> None:
        self.kind, self.which = ("all", "") if "all" in self.spec else self._build_who()
        hint = _("Approvers and requesters see it.")
        self.text("name", _("Name of the step"), hint, maxlength=100)
        self.build_condition()
        inherited = self.outer.get("within")
        self.whole("within", _("Time to answer"), min_value=1, max_value=999)
        self.fields["within"].widget.attrs["placeholder"] = inherited or _("No limit")
        self.select(
            "unit", _("Counted in"), [("working day", _("working days")), ("day", _("days")), ("hour", _("hours"))]
        )
        if self.answer("within") or inherited:
            choices = [("remind", _("Remind them")), ("add", _("Ask others too")), ("reject", _("Reject the request"))]
            same = [("", _("As for the others beside it"))] if self.outer else []
            if self.select("late", _("When the time is up"), [*same, *choices]) == "add":
                self.refs("add", _("Also ask"))
        hint = _("Such as when the approver is the requester, or has left. Empty means the policy's own fallback.")
        self.refs("otherwise", _("If nobody is left, ask"), hint)
        hint = _("With a passkey, a code, their password or single sign-on, as they decide.")
        self.tick("confirmIdentity", _("Approvers must confirm who they are"), hint)

    def _build_who(self) -> tuple[str, str]:
        fields = self.document["fields"]
        choices = [
            ("refs", _("People, groups or roles that I choose")),
            ("manager 1", _("The requester's manager")),
            ("manager 2", _("The manager's manager")),
            *((f"field {n}", _("The person in %s") % text) for n, text in labels(self.document, of=["person"])),
            *(
                (f"field {n}", _("Whoever the table names for %s") % label(n, f))
                for n, f in fields.items()
                if "table" in f
            ),
            *((f"manager {level}", _("The manager %s levels up") % level) for level in range(3, 11)),
        ]
        kind, _space, which = self.select("who", _("Who approves"), choices).partition(" ")
        table = fields.get(which, {}).get("table") if kind == "field" else None
        self.column = f"column-{which}"
        if kind == "refs":
            self.refs(
                "by", _("Approvers"), _("For a group or role that you will add later, type role:buyer or the like.")
            )
        elif table and (stored := Table.objects.filter(name=table).first()):
            columns = sorted(stored.columns[1:], key=lambda each: fold(each) in NAME_COLUMNS) or stored.columns
            self.select(self.column, _("Column that names them"), zip(columns, columns, strict=True))
        elif table:
            self.answers[self.column] = self.answer(self.column) or "owner"
            self.text(self.column, _("Column that names them"))
        if kind == "refs" or table:
            self.whole("count", _("How many must approve"), min_value=1, max_value=shape.MAX_COUNT)
        return kind, which

    @property
    def column_control(self) -> Any:
        return self[self.column] if self.kind == "field" and self.column in self.fields else None

    def written(self) -> Json:
        number, late, confirm = self.value("within"), self.value("late"), self.value("confirmIdentity")
        if late == "add" and not self.value("add"):
            self.blame(["add"], _("Choose whom to ask"))
        if late == "add":
            late = {"add": one_or_many(self.value("add"))} if self.value("add") else None
        keys = {"name": self.value("name") or self._usual_name()}
        if self.kind != "all":
            keys |= {"by": self._by(), "count": self.value("count") if self.value("count") != 1 else None}
        return keys | {
            "when": self.written_condition(),
            "within": number and f"{number} {self.value('unit')}{'s' * (number > 1)}",
            "late": None if late == "remind" and not self.outer else late,
            "otherwise": one_or_many(self.value("otherwise")),
            "confirmIdentity": None if confirm == self.outer.get("confirmIdentity", False) else confirm,
        }

    def _by(self) -> Any:
        if self.kind == "manager":
            return "manager" if self.which == "1" else {"manager": int(self.which)}
        if self.kind == "field":
            return {"field": self.which} | ({"column": self.value(self.column)} if self.value(self.column) else {})
        if not self.value("by"):
            self.blame(["by"], _("Choose who approves"))
        return one_or_many(self.value("by"))

    def _usual_name(self) -> str:
        if self.kind == "manager":
            name = _("Manager") if self.which == "1" else _("Manager, level %s") % self.which
        elif self.kind == "field":
            name = label(self.which, self.document["fields"].get(self.which, {}))
        else:
            name = chip(self.value("by")[0]).label if self.value("by") else _("New step")
        steps = (each for step in self.document["steps"] for each in step.get("all", [step]))
        usual = parts.free(name[:90], [step.get("name", "") for step in steps if step is not self.spec], " ")
        self.fields["name"].widget.attrs["placeholder"] = usual
        return usual

    def control_for(self, path: list[Any]) -> str | None:
        if path[:1] == ["by"] and self.kind not in ("refs", "all"):
            return self.column if path[1:] == ["column"] and self.column in self.fields else "who"
        return super().control_for(path[1:] if path[:2] == ["late", "add"] else path)
