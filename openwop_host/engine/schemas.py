"""JSON Schema checks, worded as faults that name the field and never repeat its value."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from openwop_host.engine import budget, limits, patterns
from openwop_host.engine.errors import Fault, invalid, refuse_faults
from openwop_host.engine.parsing import join_path
from openwop_host.engine.validator import LenientValidator, Validator
from openwop_host.engine.values import Json, dumps, loads

MAX_FAULTS = 20
_DRAFT = "https://json-schema.org/draft/2020-12/"
_REMEMBERED_CHARACTERS = 50_000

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
        self._validator = Validator(_undeclared(schema), registry=Registry())
        self._source = schema

    @property
    def source(self) -> Json:
        """The JSON Schema that this checks against."""
        return self._source

    def faults(self, value: Any, field: str = "") -> list[Fault]:
        try:
            with budget.Allowance():
                found = (fault for error in self._validator.iter_errors(value) for fault in _describe(error, field))
                return list(dict.fromkeys(islice(found, MAX_FAULTS)))
        except budget.TooMuchWork as spent:
            raise _too_much_work(field, spent) from None
        except (RecursionError, Unresolvable):
            return [Fault(field, "cannot be checked, because a $ref in its schema leads nowhere or in a circle")]

    def check(self, value: Any, field: str = "") -> None:
        if faults := self.faults(value, field):
            refuse_faults(faults)


def _undeclared(schema: Json) -> Json:
    return {keyword: value for keyword, value in schema.items() if keyword != "$schema"}


def _too_much_work(field: str, spent: budget.TooMuchWork) -> Exception:
    problem = f"cannot be checked within the limit of {limits.WORK} steps of work"
    return invalid(field or "body", problem, reason=spent.reason)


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
    try:
        with budget.Allowance():
            text = dumps(schema)
            budget.spend(len(text) // budget.BYTES_PER_STEP)
            return list((_remembered if len(text) < _REMEMBERED_CHARACTERS else _schema_faults)(text, field))
    except budget.TooMuchWork as spent:
        raise _too_much_work(field, spent) from None


def _schema_faults(text: str, field: str) -> list[Fault]:
    schema = loads(text)
    malformed = islice(_meta_validator().iter_errors(schema), MAX_FAULTS)
    faults = [Fault(join_path(field, error.absolute_path), "is not valid JSON Schema") for error in malformed]
    return faults or list(islice(_unsafe(_undeclared(schema), field), MAX_FAULTS))


_remembered = lru_cache(maxsize=64)(_schema_faults)  # each item of a batch brings the same one


@cache
def _meta_validator() -> Any:
    """Over the standard's own schemas without their `$schema`, so that these too are checked by our validator."""
    parts = {uri: _undeclared(REGISTRY.contents(uri)) for uri in REGISTRY if uri.startswith(_DRAFT)}
    registry = Registry().with_resources((uri, DRAFT202012.create_resource(part)) for uri, part in parts.items())
    return LenientValidator(parts[f"{_DRAFT}schema"], registry=registry.crawl())


def _unsafe(part: Any, field: str) -> Iterator[Fault]:
    members = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
    for key, value in members:
        path = join_path(field, [key])
        budget.spend(4)
        if key in ("patternProperties", "$schema"):
            yield Fault(path, "is not supported here")  # both would reach Python's backtracking regex engine
        elif key in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
            yield Fault(path, "must point inside this schema")
        elif key == "pattern" and isinstance(value, str) and (problem := patterns.problem(value)):
            yield Fault(path, problem)
        else:
            yield from _unsafe(value, path)
