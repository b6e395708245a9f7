"""JSON Schema checks, worded as faults that name the field and never repeat its value."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from openwop_host.engine import limits, patterns
from openwop_host.engine.errors import Fault, refuse_faults
from openwop_host.engine.parsing import join_path
from openwop_host.engine.values import Json, dumps

MAX_FAULTS = 20

ANY: Json = {}
BOOLEAN: Json = {"type": "boolean"}
NUMBER: Json = {"type": "number"}
OBJECT: Json = {"type": "object"}
STRING: Json = {"type": "string"}
NAME: Json = {"type": "string", "minLength": 1, "maxLength": 256}
ID: Json = {"type": "string", "pattern": "^[A-Za-z0-9._~:-]{1,128}$"}
TEXT: Json = {"type": "string", "maxLength": limits.TEXT}
DURATION: Json = {"type": "integer", "minimum": 0, "maximum": limits.DURATION_MS}


def closed(*required: str, **members: Json) -> Json:
    return {"type": "object", "properties": members, "required": list(required), "additionalProperties": False}


def array(items: Json, at_least: int = 0, at_most: int = 1_000) -> Json:
    return {"type": "array", "minItems": at_least, "maxItems": at_most, "items": items}


def mapping(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}


def one_of(*choices: Any) -> Json:
    return {"enum": list(choices)}


def tagged(key: str, shapes: dict[str, Json]) -> Json:
    """An object whose member `key` says which of the shapes it must have."""
    return {
        "type": "object",
        "required": [key],
        "properties": {key: one_of(*shapes)},
        "allOf": [
            {"if": {"required": [key], "properties": {key: one_of(tag)}}, "then": shape}
            for tag, shape in shapes.items()
        ],
    }


def integer(lowest: int, highest: int) -> Json:
    return {"type": "integer", "minimum": lowest, "maximum": highest}


def suggest(word: Any, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(str(word)[:100].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[close[0]]}?" if close else ""


def _pattern(validator: Any, pattern: str, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not patterns.matches(pattern, instance):
        yield ValidationError("")


def _items(validator: Any, items: Any, instance: Any, schema: Json) -> Iterator[ValidationError]:
    # A list that is too long is refused for that, without a look at each of its items.
    if not isinstance(instance, list) or len(instance) <= schema.get("maxItems", len(instance)):
        yield from Draft202012Validator.VALIDATORS["items"](validator, items, instance, schema)


def _unique(validator: Any, wanted: bool, instance: Any, schema: Json) -> Iterator[ValidationError]:
    # jsonschema's own check takes quadratic time on a list of objects.
    if wanted and isinstance(instance, list) and len({dumps(_sorted(item)) for item in instance}) < len(instance):
        yield ValidationError("")


def _sorted(value: Any) -> Any:
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


_Validator = validators.extend(
    Draft202012Validator,
    {"pattern": _pattern, "items": _items, "uniqueItems": _unique},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int),
)
_PROBLEMS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "must have at least {} character(s)",
    "maxLength": "must have at most {} characters",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} items",
    "pattern": "must match {}",
    "type": "must be of type {}",
    "uniqueItems": "must not repeat an item",
}


class Schema:
    def __init__(self, schema: Json) -> None:
        # `$schema` would switch back to the stock validator. The empty registry never fetches a `$ref`.
        self._validator = _Validator({k: v for k, v in schema.items() if k != "$schema"}, registry=Registry())
        self._source = schema

    @property
    def source(self) -> Json:
        """The JSON Schema that this checks against."""
        return self._source

    def faults(self, value: Any, field: str = "") -> list[Fault]:
        found = (fault for error in self._validator.iter_errors(value) for fault in _describe(error, field))
        try:
            return list(dict.fromkeys(islice(found, MAX_FAULTS)))
        except (RecursionError, Unresolvable):
            return [Fault(field, "cannot be checked, because a $ref in its schema leads nowhere or in a circle")]

    def check(self, value: Any, field: str = "") -> None:
        refuse_faults(self.faults(value, field))


def _describe(error: Any, root: str) -> Iterator[Fault]:
    field, rule, wanted = join_path(root, error.absolute_path), error.validator, error.validator_value
    if rule == "additionalProperties":
        known = error.schema.get("properties", {})
        for key in (key for key in error.instance if key not in known):
            yield Fault(join_path(field, [key[:100]]), f"is not a known key{suggest(key, known)}")
    elif rule == "required":
        yield from (Fault(join_path(field, [key]), "is required") for key in wanted if key not in error.instance)
    elif rule == "enum":
        choices = [choice if isinstance(choice, str) else dumps(choice) for choice in wanted]
        yield Fault(field or "body", f"must be one of {', '.join(choices)}{suggest(error.instance, choices)}")
    else:
        problem = _PROBLEMS.get(rule, f"does not satisfy its schema's {rule}").format(wanted)
        yield Fault(field or "body", problem, rule, str(wanted) if rule in _PROBLEMS else "")


def schema_faults(schema: Json, field: str) -> list[Fault]:
    """What is wrong with a schema that a workflow's author wrote."""
    malformed = Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema)
    faults = [Fault(join_path(field, error.absolute_path), "is not valid JSON Schema") for error in malformed]
    return faults or list(_unsafe({k: v for k, v in schema.items() if k != "$schema"}, field))


def _unsafe(part: Any, field: str) -> Iterator[Fault]:
    members = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
    for key, value in members:
        path = join_path(field, [key])
        if key in ("patternProperties", "$schema"):
            yield Fault(path, "is not supported here")  # both would reach Python's backtracking regex engine
        elif key in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
            yield Fault(path, "must point inside this schema")
        elif key == "pattern" and isinstance(value, str) and (problem := patterns.problem(value)):
            yield Fault(path, problem)
        else:
            yield from _unsafe(value, path)
