"""Keeps sensitive variables out of sight, wherever in a run their values travel.

Every value has a real form, which nodes read, and a shown form, which is all that leaves the server. A
computation runs on both, and whatever comes out differently depended on a secret and is masked.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import same

MASK = "[redacted]"


class Value(NamedTuple):
    real: Any
    shown: Any

    @property
    def has_secret(self) -> bool:
        return self.shown is not self.real

    def map(self, compute: Callable[[Any], Any]) -> "Value":
        real = compute(self.real)
        if not self.has_secret:
            return plain(real)
        try:
            return Value(real, _redact(real, compute(self.shown)))
        except (Refusal, LookupError, TypeError):
            return Value(real, MASK)  # it looked inside something that is masked

    def pick(self, key: str) -> "Value":
        return self.map(lambda members: members[key])


def plain(value: Any) -> Value:
    return Value(value, value)


def gather(members: Mapping[str, Value]) -> Value:
    real = {name: member.real for name, member in members.items()}
    if not any(member.has_secret for member in members.values()):
        return plain(real)
    return Value(real, {name: member.shown for name, member in members.items()})


def collect(members: Sequence[Value]) -> Value:
    real = [member.real for member in members]
    return Value(real, [member.shown for member in members]) if any(m.has_secret for m in members) else plain(real)


def pack(value: Value) -> list[Any]:
    """A value as JSON, with its shown form only if that differs."""
    return list(value) if value.has_secret else [value.real]


def unpack(packed: list[Any]) -> Value:
    return Value(packed[0], packed[-1])


def _redact(real: Any, shadow: Any) -> Any:
    if same(real, shadow):
        return real
    if isinstance(real, dict) and isinstance(shadow, dict) and real.keys() == shadow.keys():
        return {key: _redact(value, shadow[key]) for key, value in real.items()}
    if isinstance(real, list) and isinstance(shadow, list) and len(real) == len(shadow):
        return list(map(_redact, real, shadow))
    return MASK


def unmask(edited: Any, original: Value) -> Any:
    """Put the real values back wherever a person's edit left a mask in place."""
    real, shown = original
    if same(edited, shown):
        return real
    if isinstance(edited, dict) and isinstance(shown, dict):
        return {
            key: unmask(value, Value(real[key], shown[key])) if key in shown else value for key, value in edited.items()
        }
    return edited
