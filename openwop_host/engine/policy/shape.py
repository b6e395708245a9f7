"""The JSON Schema of a policy's document, with its faults in an admin's words."""

from typing import Any

from openwop_host.engine import limits
from openwop_host.engine.edits import CURRENCY
from openwop_host.engine.errors import Fault
from openwop_host.engine.schemas import ANY, BOOLEAN, OBJECT, STRING, Schema, array, closed, integer, mapping, one_of
from openwop_host.engine.values import Json

TYPES = ("text", "longText", "number", "money", "date", "yesNo", "choice", "person", "file", "rows")
ORDERINGS = ("under", "atMost", "over", "atLeast")
TESTS = (*ORDERINGS, "is", "isNot", "in", "empty")
MAX_FIELDS, MAX_STEPS, MAX_COUNT = 50, 40, 20
KEY = "^[a-z][a-z0-9_-]{0,127}$"
WITHIN = "^([1-9][0-9]{0,2}) +(hour|day|working day)s?$"
_NOT_BLANK = r"\S"


def _words(at_most: int) -> Json:
    return {"type": "string", "pattern": _NOT_BLANK, "maxLength": at_most}


def _either(**by_type: Json) -> Json:
    """A value that may be of several types, with a fault that comes from the one that it is."""
    cases = [{"if": {"type": name}, "then": shape} for name, shape in by_type.items()]
    return {"type": list(by_type), "allOf": cases}


_NAME, _REF, _KEY = _words(100), _words(300), STRING | {"pattern": KEY}
_REF_LIST = array(_REF, 1, limits.REFS)
_REFS = _either(string=_REF, array=_REF_LIST)
_FIELD_KEYS = {
    "type": one_of(*TYPES),
    "label": _NAME,
    "help": STRING | {"maxLength": 1_000},
    "optional": BOOLEAN,
    "editable": BOOLEAN,
    "min": ANY,
    "max": ANY,
    "currency": STRING | {"pattern": CURRENCY},
    "rates": OBJECT | {"maxProperties": 200},
    "options": array(_words(200), 1, 500),
    "table": _KEY,
}


def _fields(**more: Json) -> Json:
    return mapping(closed("type", **_FIELD_KEYS | more)) | {"minProperties": 1, "maxProperties": MAX_FIELDS}


_TESTS = closed(**dict.fromkeys(TESTS, ANY) | {"in": array(ANY, 1, 500), "empty": BOOLEAN}) | {"minProperties": 1}
_ALL_OF = mapping(_TESTS) | {"minProperties": 1, "maxProperties": MAX_FIELDS}
_CONDITION = _ALL_OF | {"properties": {"any": array(_ALL_OF, 1, 20)}}
_STEP_KEYS = {
    "name": _NAME,
    "by": _either(string=_REF, array=_REF_LIST, object=closed(manager=integer(1, 10), field=_NAME, column=_NAME)),
    "count": integer(1, MAX_COUNT),
    "when": _CONDITION,
    "otherwise": _REFS,
    "within": STRING | {"pattern": WITHIN},
    "late": _either(string=one_of("remind", "reject"), object=closed("add", add=_REFS)),
    "confirmIdentity": BOOLEAN,
}
SCHEMA = Schema(
    closed(
        "policy",
        "fields",
        "steps",
        policy=_KEY,
        name=_words(200),
        version={"type": ["string", "number"], "minLength": 1, "maxLength": 100},
        description=STRING | {"maxLength": 2_000},
        title=_words(300),
        startableBy=array(_words(256), at_most=limits.REFS),
        owners=array(_words(256), at_most=limits.REFS),
        startable=BOOLEAN,
        validForMs=integer(1_000, limits.VALIDITY_MS),
        fields=_fields(fields=_fields(), sumOf=_words(200)),
        amount=_NAME,
        unique=array(_NAME, 1, 10) | {"uniqueItems": True},
        autoApprove=_CONDITION,
        steps=array(closed("name", **_STEP_KEYS, all=array(closed("by", **_STEP_KEYS), 1, 10)), 1, MAX_STEPS),
        otherwise=_REFS,
        samePerson=one_of("countOnce"),
        calendar=closed(timeZone=_NAME, country=_NAME, region=_NAME, daysOff=array(STRING)),
    )
)

_PATTERNS = {
    _NOT_BLANK: "cannot be blank",
    KEY: "must start with a small letter, and have only small letters, digits, - and _",
    CURRENCY: "must be a currency's code in capitals, such as EUR",
    WITHIN: "must be a time such as 4 hours, 2 days or 3 working days",
}
_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a set of names with their values, as in {name: value}",
}
_RULES = {"minProperties": "cannot be empty", "minItems": "cannot be empty", "maxProperties": "has too many entries"}


def faults(written: Any) -> list[Fault]:
    return [fault._replace(problem=_problem(fault)) for fault in SCHEMA.faults(written)]


def _problem(fault: Fault) -> str:
    if fault.rule == "type":
        return f"must be {' or '.join(words for name, words in _TYPES.items() if name in fault.wanted)}"
    return _PATTERNS[fault.wanted] if fault.rule == "pattern" else _RULES.get(fault.rule, fault.problem)
