"""The forms for what a policy says as a whole."""

from functools import cache
from typing import Any
from zoneinfo import available_timezones

from anyascii import anyascii
from django.utils.text import slugify
from django.utils.translation import gettext as _

from inbox.policy_editor import parts
from inbox.policy_editor.controls import PartForm, labels, lines, one_or_many
from openwop_host.engine import limits
from openwop_host.engine.policy.model import REQUESTER
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import EVERYONE
from openwop_host.runs.models import Workflow

UNITS = {"days": 86_400_000, "hours": 3_600_000, "minutes": 60_000, "seconds": 1_000}


def in_units(ms: int) -> tuple[int, str]:
    unit = next((unit for unit, size in UNITS.items() if not ms % size), "seconds")
    return ms // UNITS[unit], unit


def free_id(name: str) -> str:
    stem = slugify(anyascii(name))[:60].lstrip("0123456789-_") or "policy"
    return parts.free(stem, Workflow.objects.values_list("pk", flat=True), "-")


@cache
def _countries() -> dict[str, tuple[str, list[str]]]:
    """The name and regions of each whose holidays are known."""
    import holidays  # both are large
    from babel import Locale

    known = holidays.list_supported_countries(include_aliases=False)
    named = sorted((Locale("en").territories.get(code, code), code) for code in known)
    return {code: (name, known[code]) for name, code in named}


@cache
def _time_zones() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone)


class AboutForm(PartForm):
    """`is_new` holds until the policy is first saved, after which its id stays."""

    template = "policy_editor/edit_about.html"

    def shown(self) -> Json:
        spec, starters = self.spec, self.spec.get("startableBy", [])
        number, unit = in_units(spec["validForMs"]) if "validForMs" in spec else (None, "days")
        chosen = [ref for ref in starters if ref.lower() != EVERYONE]
        return {key: spec.get(key) for key in ("name", "description", "title", "owners", "version")} | {
            "policy": "" if spec["policy"] == free_id(spec.get("name", "")) else spec["policy"],
            "who": "everyone" if chosen != starters else "chosen" if chosen else "programs",
            "startableBy": chosen,
            "startable": "on" if spec.get("startable", True) else None,
            "validForMs": number,
            "unit": unit,
        }

    def build(self) -> None:
        self.text("name", _("Name"), maxlength=200, placeholder=_("Such as Supplier invoice"))
        self.text("description", _("Description"), _("Staff read it when they choose what to ask for."), rows=2)
        names = [*(name for name, _label in labels(self.document, but=["file", "rows"])), REQUESTER]
        self.placeholders = [f"{{{name}}}" for name in names]
        self.text("title", _("Title of each request"), maxlength=300, placeholder=self.answer("name"))
        choices = [
            ("everyone", _("Everyone who can sign in")),
            ("chosen", _("People, groups or roles that I choose")),
            ("programs", _("Only services and admins")),
        ]
        if self.select("who", _("Who may ask"), choices) == "chosen":
            self.refs("startableBy", _("Those who may ask"), kinds=("user", "service", "group", "role"))
        self.refs("owners", _("Owners"), _("They can read all its requests and their records, under Audit."))
        self.whole("validForMs", _("An approval can be used for"), min_value=1)
        self.fields["validForMs"].widget.attrs["placeholder"] = _("90 days")
        units = [("days", _("days")), ("hours", _("hours")), ("minutes", _("minutes")), ("seconds", _("seconds"))]
        self.select("unit", _("Counted in"), units)
        self.tick("startable", _("It can still be asked for directly once a workflow runs it"))
        self.text("version", _("Your own label for this version"), maxlength=100)
        if self.is_new:
            self.text("policy", _("Id"), _("Programs ask for it by this. It cannot be changed later."), maxlength=128)

    def written(self) -> Json:
        who, valid = (
            self.value("who"),
            self.value("validForMs") and self.value("validForMs") * UNITS[self.value("unit")],
        )
        if who == "chosen" and not self.value("startableBy"):
            self.blame(["startableBy"], _("Choose at least one"))
        if valid and valid > limits.VALIDITY_MS:
            self.blame(["validForMs"], _("It can be %s days at most") % (limits.VALIDITY_MS // UNITS["days"]))
            valid = None
        keys = {key: self.value(key) for key in ("name", "description", "title", "owners", "version")}
        if self.is_new:
            self.fields["policy"].widget.attrs["placeholder"] = usual = free_id(keys["name"] or "")
            keys["policy"] = self.value("policy") or usual
            if not keys["name"]:
                self.blame(["name"], _("Say what to call it"))
        return keys | {
            "startableBy": [EVERYONE] if who == "everyone" else self.value("startableBy"),
            "startable": None if self.value("startable") else False,
            "validForMs": valid,
        }


class RulesForm(PartForm):
    template = "policy_editor/edit_rules.html"

    def shown(self) -> Json:
        calendar = self.spec.get("calendar", {})
        return {key: self.spec.get(key) for key in ("unique", "amount", "otherwise")} | {
            "samePerson": "on" if "samePerson" in self.spec else None,
            "timeZone": calendar.get("timeZone", "UTC"),
            "country": calendar.get("country"),
            self._region(calendar.get("country", "")): calendar.get("region"),
            "daysOff": "\n".join(calendar.get("daysOff", ())),
        }

    def _region(self, country: str) -> str:
        return f"region-{country}"

    def build(self) -> None:
        hint = _("When an approver is the requester, has left, or has approved another step. No step is ever skipped.")
        self.refs("otherwise", _("If a step has nobody left, ask"), hint)
        hint = _("Otherwise each step needs a different person.")
        self.tick("samePerson", _("One approval counts for every step that names that person alone"), hint)
        hint = _("A request is refused while another with the same values in all of these is pending or approved.")
        self.ticks("unique", _("Refuse duplicates by"), labels(self.document, but=["file", "rows"]), hint)
        if (amounts := labels(self.document, of=["money"]))[1:] or "amount" in self.spec:
            self.select("amount", _("The request's amount is"), [("", _("The first money field")), *amounts])
        self.select("timeZone", _("Time zone"), [(zone, zone.replace("_", " ")) for zone in ["UTC", *_time_zones()]])
        countries = [(code, name) for code, (name, _regions) in _countries().items()]
        country = self.select("country", _("Public holidays of"), [("", _("None: Monday to Friday")), *countries])
        self.region = self._region(country)
        if (regions := _countries().get(country, ("", []))[1]) or self.stored.get(self.region):
            self.select(self.region, _("Region"), [("", _("The whole country")), *zip(regions, regions, strict=True)])
        self.text("daysOff", _("Other days off"), _("One on each line, such as 2030-12-24."), rows=2)

    @property
    def region_control(self) -> Any:
        return self[self.region] if self.region in self.fields else None

    def written(self) -> Json:
        calendar = {
            "timeZone": None if self.value("timeZone") == "UTC" else self.value("timeZone"),
            "country": self.value("country"),
            "region": self.value(self.region),
            "daysOff": lines(self.value("daysOff")),
        }
        return {
            "otherwise": one_or_many(self.value("otherwise")),
            "samePerson": "countOnce" if self.value("samePerson") else None,
            "unique": self.value("unique"),
            "amount": self.value("amount"),
            "calendar": {key: value for key, value in calendar.items() if value},
        }

    def control_for(self, path: list[Any]) -> str | None:
        return super().control_for(path[1:] if path[:1] == ["calendar"] else path)
