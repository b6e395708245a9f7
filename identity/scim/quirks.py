"""Rewrites what Entra ID and Okta send into the plain forms that the library reads correctly."""

import re
from typing import Any

from scim2_models import InvalidValueException

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def plain(payload: Any, name: str = "") -> Any:
    """`name` is the attribute or path that the payload is the value of."""
    attribute = name.lower().rpartition(":")[2]
    if isinstance(payload, str) and UNSTORABLE.search(payload):
        raise InvalidValueException(detail=f"The value of {name} holds a NUL character.")
    if attribute == "manager" and isinstance(payload, str):
        return {"value": payload} if payload else None
    if attribute == "members" and payload is not None:
        return _members(payload)
    if attribute == "operations" and isinstance(payload, list):
        return [step for operation in payload for step in _steps(operation)]
    if isinstance(payload, dict):
        return {key: plain(value, key) for key, value in payload.items()}
    if isinstance(payload, list):
        return [plain(item) for item in payload]
    return payload


def _lowered(payload: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in payload.items()}


def _members(payload: Any) -> list[dict[str, str]]:
    """Members are known by `value` alone: a stale `display` must not keep anyone in a group."""
    entries = payload if isinstance(payload, list) else [payload]
    ids: list[Any] = [_lowered(entry).get("value") if isinstance(entry, dict) else None for entry in entries]
    if not all(isinstance(value, str) for value in ids):
        raise InvalidValueException(detail="Each member must be an object whose value is a user's id.")
    return [{"value": plain(value, "a member")} for value in dict.fromkeys(ids)]


def _steps(operation: Any) -> list[Any]:
    """An operation without a path becomes two if it holds members, which are changed apart from the rest."""
    if not isinstance(operation, dict):
        return [operation]
    step = _lowered(operation)
    path = plain(step.get("path"), "path")
    if "value" not in step:
        return [step]
    if step["value"] == "" and str(path).lower().rpartition(":")[2] == "manager":
        return [{"op": "remove", "path": path}]
    value = step["value"] = plain(step["value"], path if isinstance(path, str) else "")
    if not isinstance(value, dict) or (path and not str(path).lower().endswith(":core:2.0:group")):
        return [step]
    names = [name for name in value if name.lower().rpartition(":")[2] == "members"]
    return [step, *({"op": step.get("op"), "path": "members", "value": value.pop(name)} for name in names)]
