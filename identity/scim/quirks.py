"""Rewrites what Entra ID and Okta send into the plain forms that the library reads correctly."""

import json
import re
from typing import Any

from scim2_models import InvalidValueException

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
# The attribute `manager` with or without its schema, and what may follow it in a path.
_MANAGER = re.compile(rf"(?:{re.escape(ENTERPRISE)}[:.])?manager(\.value|\[.*\])?", re.IGNORECASE)


def plain(payload: Any, name: str = "") -> Any:
    """`name` is the attribute or path that the payload is the value of."""
    attribute = name.lower().rpartition(":")[2]
    if isinstance(payload, str) and UNSTORABLE.search(payload):
        raise InvalidValueException(detail=f"The value of {name} holds a NUL character.")
    if attribute == "manager" and isinstance(payload, list) and len(payload) <= 1:
        return plain(payload[0], name) if payload else None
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


def _manager_step(step: dict[str, Any], rest: str) -> dict[str, Any]:
    """Entra treats the manager as a list of references. A removal that names someone keeps that as its filter."""
    path, value = f"{ENTERPRISE}:manager", plain(step.get("value"), "manager")
    if isinstance(value, dict):
        value = {name: part for name, part in _lowered(value).items() if name != "displayname"}  # it is read-only
    if str(step.get("op")).lower() != "remove":
        return {"op": step.get("op"), "path": path, "value": value} if value else {"op": "remove", "path": path}
    if isinstance(value, dict) and not rest.startswith("["):
        rest = f"[value eq {json.dumps(value.get('value'))}]"
    return {"op": "remove", "path": path + (rest if rest.startswith("[") else "")}


def plain_filter(text: str) -> str:
    """Entra names the manager without its schema. What stands in quotes is left alone."""
    bare = r'("(?:[^"\\]|\\.)*")|(?<![\w:.])manager\b'
    return re.sub(bare, lambda found: found[1] or f"{ENTERPRISE}:manager", text, flags=re.IGNORECASE)


def deactivates(payload: Any) -> bool:
    """Whether the last thing that a PUT's or a PATCH's body says of `active` is false, whatever else it holds."""
    body = _lowered(payload) if isinstance(payload, dict) else {}
    said = [body]
    for operation in body["operations"] if isinstance(body.get("operations"), list) else []:
        step = _lowered(operation) if isinstance(operation, dict) else {}
        if str(step.get("op")).lower() in ("add", "replace"):
            said.append({str(step["path"]): step.get("value")} if step.get("path") else step.get("value"))  # type: ignore[arg-type]
    values = [
        value
        for attributes in said
        if isinstance(attributes, dict)
        for name, value in attributes.items()
        if name.lower() in ("active", "urn:ietf:params:scim:schemas:core:2.0:user:active")
    ]
    return bool(values) and str(values[-1]).lower() == "false"


def _steps(operation: Any) -> list[Any]:
    """An operation without a path becomes two if it holds members, which are changed apart from the rest."""
    if not isinstance(operation, dict):
        return [operation]
    step = _lowered(operation)
    path = plain(step.get("path"), "path")
    if isinstance(path, str) and (manager := _MANAGER.fullmatch(path)):
        return [_manager_step(step, manager[1] or "")]
    if "value" not in step:
        return [step]
    if not path and isinstance(step["value"], dict) and (keys := [k for k in step["value"] if _MANAGER.fullmatch(k)]):
        own = [_steps({"op": step.get("op"), "path": key, "value": step["value"].pop(key)})[0] for key in keys]
        return [*(_steps(step) if step["value"] else []), *own]
    value = step["value"] = plain(step["value"], path if isinstance(path, str) else "")
    if not isinstance(value, dict) or (path and not str(path).lower().endswith(":core:2.0:group")):
        return [step]
    names = [name for name in value if name.lower().rpartition(":")[2] == "members"]
    return [step, *({"op": step.get("op"), "path": "members", "value": value.pop(name)} for name in names)]
