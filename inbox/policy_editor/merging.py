"""Joins what two admins have made of one version. Each field, each step and each other key is taken whole."""

from typing import Any

from inbox.policy_editor.controls import label
from inbox.policy_editor.outline import HEADINGS
from openwop_host.engine.values import Json, dumps

_ABSENT = None  # no key of a document can be null


def merge(base: Json, mine: Json, theirs: Json) -> tuple[Json, list[str]]:
    """The joined document, and the names of what both have changed. There it has `mine`."""
    sides = base, mine, theirs
    rest, keys = _merge(*({**side, "fields": True, "steps": True} for side in sides))
    fields, names = _merge(*(side["fields"] for side in sides))
    steps, places = _merge(*(_by_name(side["steps"]) for side in sides))
    clashes = [str(HEADINGS[key]) for key in keys]
    clashes += [label(name, (base["fields"] | mine["fields"])[name]) for name in names]
    return rest | {"fields": fields, "steps": list(steps.values())}, clashes + [name for name, _ in places]


def _by_name(steps: list[Json]) -> dict[Any, Json]:
    """Sets of steps may share a name."""
    names = [step["name"] for step in steps]
    return {(name, names[:position].count(name)): steps[position] for position, name in enumerate(names)}


def _merge(*sides: dict[Any, Any]) -> tuple[dict[Any, Any], list[Any]]:
    _base, mine, theirs = sides
    shared = [[key for key in side if all(key in each for each in sides)] for side in sides]
    leading, other = (theirs, mine) if shared[1] == shared[0] else (mine, theirs)
    order, position = list(leading), 0
    for key in other:  # what only the other has goes after what it follows there
        if key not in order:
            order.insert(position, key)
        position = order.index(key) + 1
    merged, clashes = {}, []
    for key in order:
        was, own, others = (dumps(side.get(key, _ABSENT)) for side in sides)
        if len({was, own, others}) == 3:
            clashes.append(key)
        if key in (taken := theirs if own == was else mine):
            merged[key] = taken[key]
    return merged, clashes
