"""Keeps a definition's secrets out of the file. A mask in the file stands for the value that is stored."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from openwop_host.engine import calls
from openwop_host.engine.errors import invalid
from openwop_host.engine.masking import MASK
from openwop_host.engine.values import Json

_CREDENTIAL = re.compile("auth|cookie|key|token|secret|password|signature", re.IGNORECASE)


def _places(document: Any) -> Iterator[tuple[str, Json, str]]:
    """Each place that may hold a secret: what to call it, its object, and its name there."""

    def objects(name: str) -> list[Json]:
        listed = document.get(name) if isinstance(document, dict) else None
        return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []

    for variable in objects("variables"):
        if variable.get("sensitive") and "defaultValue" in variable:
            yield f"the default of {variable.get('name')}", variable, "defaultValue"
    for node in objects("nodes"):
        headers = config.get("headers") if isinstance(config := node.get("config"), dict) else None
        for name, value in headers.items() if isinstance(headers, dict) else ():
            if _CREDENTIAL.search(name) and not calls.SECRET.search(str(value)):
                yield f"the header {name} of {node.get('id')}", headers, name  # type: ignore[misc]


def masked(document: Json) -> Json:
    for _, holder, name in _places(document := deepcopy(document)):
        holder[name] = MASK
    return document


def unmasked(document: Any, stored: Json | None) -> Any:
    known = {place: holder[name] for place, holder, name in _places(stored)}
    for place, holder, name in _places(document := deepcopy(document)):
        if holder[name] == MASK:
            if place not in known:
                raise invalid("body", f"{place} is masked, and none is stored. Load it once with load_workflows")
            holder[name] = known[place]
    return document
