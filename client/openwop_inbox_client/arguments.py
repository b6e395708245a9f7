"""A call's arguments as the JSON that approvers see and edit, and back."""

import inspect
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any, cast, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, with_config
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError
from typing_extensions import TypedDict

from openwop_inbox_client import values
from openwop_inbox_client.values import Json


class _Schema(GenerateJsonSchema):
    """Within what the server takes: no look-ahead in a pattern, and no `patternProperties`."""

    def decimal_schema(self, schema: Any) -> Json:
        return {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"}

    def dict_schema(self, schema: Any) -> Json:
        made = super().dict_schema(schema)
        if by_pattern := made.pop("patternProperties", None):
            made["additionalProperties"] = next(iter(by_pattern.values()))
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])  # a default could be a secret, and nobody is shown it


class Signature:
    def __init__(self, function: Callable[..., Any], leave_out: Collection[str]) -> None:
        self.function, self.signature = function, inspect.signature(function)
        if unknown := set(leave_out) - self.signature.parameters.keys():
            raise TypeError(f"leave_out: {function.__name__} has no parameter {min(unknown)}")
        self.shown = [name for name in self.signature.parameters if name not in leave_out]

    @cached_property
    def hints(self) -> dict[str, Any]:
        """At the first call, when names further down the module exist. Those that are left out need never resolve."""
        function = inspect.unwrap(self.function)
        written = {name: hint for name, hint in inspect.get_annotations(function).items() if name in self.shown}
        holder = type("Shown", (), {"__annotations__": written})
        return get_type_hints(holder, getattr(function, "__globals__", {}), {}, include_extras=True)

    def type_of(self, name: str, value: Any) -> Any:
        """Without an annotation, an edit must keep the type of the value."""
        parameter, hint = self.signature.parameters[name], self.hints.get(name, Any)
        if parameter.kind is parameter.VAR_POSITIONAL:
            return tuple[hint, ...]  # type: ignore[valid-type]
        if parameter.kind is parameter.VAR_KEYWORD:
            return dict[str, hint]  # type: ignore[valid-type]
        if name not in self.hints:
            return Any if value is None else type(value)
        return hint | None if parameter.default is None and value is None else hint


class Call:
    def __init__(self, signature: Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.bound = signature.signature.bind(*args, **kwargs)
        self.bound.apply_defaults()
        self._shown = {name: self.bound.arguments[name] for name in signature.shown}
        types = {name: signature.type_of(name, value) for name, value in self._shown.items()}
        try:
            shape = cast(Any, TypedDict)("Arguments", types)
            self._adapter = TypeAdapter[Json](with_config(ConfigDict(extra="forbid"))(shape))
            self.schema = self._adapter.json_schema(schema_generator=_Schema)
            self.data = self._as_json()
        except (PydanticUserError, PydanticSerializationError) as error:
            raise TypeError(
                f"An argument of {signature.function.__name__} cannot be shown to approvers as JSON. "
                "Name `self`, a framework's context, a connection or the like in leave_out."
            ) from error

    def _as_json(self) -> Json:
        return self._adapter.dump_python(self._shown, mode="json", by_alias=True, round_trip=True, warnings=False)

    def use(self, approved: Any) -> None:
        """Put the approved arguments in place. Raises pydantic's `ValidationError` if they do not fit.

        An argument stays the caller's own object if that is, even now, what was approved.
        """
        rebuilt, own = self._adapter.validate_json(values.encode(approved)), self._as_json()
        for name in self._shown:
            if values.fingerprint(approved[name]) != values.fingerprint(own[name]):
                self.bound.arguments[name] = rebuilt[name]
