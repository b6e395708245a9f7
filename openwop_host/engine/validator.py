"""jsonschema's validator, made to pay for its work and to take no more than linear time in any one keyword."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from openwop_host.engine import patterns
from openwop_host.engine.budget import look_through, spend
from openwop_host.engine.values import Json, dumps

_STOCK = Draft202012Validator.VALIDATORS
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
_SUBSCHEMA, _ERROR = 24, 32  # steps of work
# These hold no schema, so they can be checked without setting up a validator for the place where they stand.
_PLAIN = frozenset(
    """type enum const pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
    minItems maxItems required title description default examples""".split()  # noqa: SIM905
)


def _type(validator: Any, types: Any, instance: Any, schema: Json) -> Iterator[ValidationError]:
    # jsonschema's own message spells out the whole value.
    if not (
        validator.is_type(instance, types) if type(types) is str else any(validator.is_type(instance, t) for t in types)
    ):
        yield ValidationError("")


def _pattern(validator: Any, pattern: str, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not patterns.matches(pattern, instance):
        yield ValidationError("")


def _items(validator: Any, items: Any, instance: Any, schema: Json) -> Iterator[ValidationError]:
    # A list that is too long is refused for that, without a look at each of its items.
    if not isinstance(instance, list) or len(instance) <= schema.get("maxItems", len(instance)):
        yield from _STOCK["items"](validator, items, instance, schema)


def _additional(validator: Any, wanted: Any, instance: Any, schema: Json) -> Any:
    spend(_members(instance) // 2)
    if type(instance) is dict and instance.keys() <= schema.get("properties", {}).keys():
        return ()
    return _STOCK["additionalProperties"](validator, wanted, instance, schema)


def _unique(validator: Any, wanted: bool, instance: Any, schema: Json) -> Iterator[ValidationError]:
    # jsonschema's own check takes quadratic time on a list of objects.
    if wanted and isinstance(instance, list):
        look_through(instance)
        if len({dumps(_sorted(item)) for item in instance}) < len(instance):
            yield ValidationError("")


def _sorted(value: Any) -> Any:
    spend(2)
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def _enum(validator: Any, choices: Any, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str):
        spend(len(choices) // 16)
        return iter(() if instance in choices else [ValidationError("")])
    spend(3 * len(choices))
    look_through(choices)
    return _STOCK["enum"](validator, choices, instance, schema)


def _paid(keyword: str, steps: Any) -> Any:
    def check(validator: Any, wanted: Any, instance: Any, schema: Json) -> Any:
        spend(steps(wanted, instance) or 0)
        return _STOCK[keyword](validator, wanted, instance, schema)

    return check


def _members(value: Any) -> int:
    return len(value) if isinstance(value, list | dict) else 0


_COSTS = {
    "const": lambda wanted, _: look_through(wanted),
    "dependentRequired": lambda wanted, _: look_through(wanted),
    **dict.fromkeys(["required", "properties", "dependentSchemas"], lambda wanted, _: len(wanted) // 4),
    # These search a list for each member.
    **dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], lambda _, instance: _members(instance) ** 2 // 32),
}
_KEYWORDS = {"type": _type, "pattern": _pattern, "items": _items, "uniqueItems": _unique, "enum": _enum}
_KEYWORDS |= {"additionalProperties": _additional}
_KEYWORDS |= {keyword: _paid(keyword, steps) for keyword, steps in _COSTS.items()}


def _paid_for(errors: Iterator[ValidationError]) -> Iterator[ValidationError]:
    for error in errors:
        spend(_ERROR + len(error.message) // 8)
        error.message = ""  # it repeats the value, and we word our own
        yield error


def _metered(type_checker: Any) -> Any:
    """A class of its own, since jsonschema does not support subclasses."""
    made: Any = validators.extend(Draft202012Validator, _KEYWORDS, type_checker=type_checker)
    descend, evolve, iter_errors, keywords = made.descend, made.evolve, made.iter_errors, made.VALIDATORS

    def paid_descend(self: Any, instance: Any, schema: Any, *args: Any, **kwargs: Any) -> Any:
        spend(2 + 2 * _members(schema))
        if type(schema) is dict and _PLAIN.issuperset(schema):
            for keyword, wanted in schema.items():
                if keyword in keywords and next(keywords[keyword](self, wanted, instance, schema), None):
                    break
            else:
                return ()
        return _paid_for(descend(self, instance, schema, *args, **kwargs))

    def quick_is_type(self: Any, instance: Any, name: str) -> bool:
        """Every keyword asks, and jsonschema's answer takes three calls."""
        return _JSON_TYPES.get(type(instance)) == name or is_type(self, instance, name)

    def paid_evolve(self: Any, **changes: Any) -> Any:
        spend(_SUBSCHEMA + _members(changes.get("schema")))
        return evolve(self, **changes)

    def paid_iter_errors(self: Any, instance: Any) -> Any:
        spend(2 + _members(self.schema))
        return _paid_for(iter_errors(self, instance))

    made.descend, made.evolve, made.iter_errors = paid_descend, paid_evolve, paid_iter_errors
    is_type, made.is_type = made.is_type, quick_is_type
    return made


Validator = _metered(Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int))
LenientValidator = _metered(Draft202012Validator.TYPE_CHECKER)  # for which 1.0 is an integer, as the standard says
