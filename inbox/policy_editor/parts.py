"""The parts of a document, each of which is one card in the editor, and what can be done to them as wholes.

A part is named by position, as in `steps-3-1`, since a field's name can change while its card is open.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from openwop_host.engine.policy.wording import PLACEHOLDER
from openwop_host.engine.values import Json, dumps, loads

ABOUT, AUTOMATIC, RULES, FIELDS, STEPS = "about", "automatic", "rules", "fields", "steps"
# The document's own keys, by the card that has them.
KEYS = {
    ABOUT: ("policy", "name", "description", "title", "startableBy", "owners", "version", "startable", "validForMs"),
    AUTOMATIC: ("autoApprove",),
    RULES: ("unique", "amount", "otherwise", "samePerson", "calendar"),
}
_INNER = {FIELDS: "fields", STEPS: "all"}


class Part(NamedTuple):
    section: str
    positions: tuple[int, ...] = ()

    @classmethod
    def named(cls, name: str) -> "Part":
        section, *positions = name.split("-")
        return cls(section, tuple(map(int, positions)))

    def __str__(self) -> str:
        return "-".join([self.section, *map(str, self.positions)])

    @property
    def parent(self) -> "Part":
        return Part(self.section, self.positions[:-1])

    def child(self, position: int) -> "Part":
        return Part(self.section, (*self.positions, position))


def copy(document: Json) -> Json:
    copied: Json = loads(dumps(document))
    return copied


def inside(document: Json, part: Part) -> Any:
    """The fields, by name, or the list of steps that a section or a part holds."""
    return spec_of(document, part).get(_INNER[part.section], ()) if part.positions else document[part.section]


def key_of(document: Json, part: Part) -> Any:
    return list(inside(document, part.parent))[part.positions[-1]] if part.section == FIELDS else part.positions[-1]


def spec_of(document: Json, part: Part) -> Json:
    spec: Json = inside(document, part.parent)[key_of(document, part)] if part.positions else document
    return spec


def children(document: Json, part: Part) -> list[Part]:
    return [part.child(position) for position in range(len(inside(document, part)))]


def every(document: Json) -> Iterator[Part]:
    yield from map(Part, KEYS)
    for section in _INNER:
        for part in children(document, Part(section)):
            yield from (part, *children(document, part))


def locate(document: Json, path: list[Any]) -> tuple[Part, list[Any]]:
    """The part that a path leads into, and the rest of the path."""
    if not path or path[0] not in _INNER:
        return Part(next((name for name, keys in KEYS.items() if path and path[0] in keys), ABOUT)), path
    part, rest = Part(path[0]), path
    while rest[1:] and rest[0] == (_INNER[part.section] if part.positions else part.section):
        keys = [key_of(document, child) for child in children(document, part)]
        if rest[1] not in keys:
            break
        part, rest = part.child(keys.index(rest[1])), rest[2:]
    return part, rest


def _refill(fields: Json, entries: list[tuple[str, Any]]) -> None:
    fields.clear()
    fields.update(entries)


def move(document: Json, part: Part, by: int) -> Part:
    held, old = inside(document, part.parent), part.positions[-1]
    entries: list[Any] = list(held.items()) if part.section == FIELDS else held
    new = min(max(old + by, 0), len(entries) - 1)
    entries.insert(new, entries.pop(old))
    if part.section == FIELDS:
        _refill(held, entries)
    return part.parent.child(new)


def remove(document: Json, part: Part) -> None:
    del inside(document, part.parent)[key_of(document, part)]
    if part.section == STEPS and part.parent.positions and not inside(document, part.parent):
        remove(document, part.parent)


def free(stem: str, taken: Any, between: str = "") -> str:
    """`stem`, or that with the first number that makes it new. Case makes no difference."""
    used = {each.lower() for each in taken}
    candidates = (stem, *(f"{stem}{between}{number}" for number in range(2, len(used) + 3)))
    return next(each for each in candidates if each.lower() not in used)


def add_field(document: Json, parent: Part, kind: str) -> Part:
    held = spec_of(document, parent).setdefault("fields", {})
    held[free("newField", held)] = {"type": kind}
    return parent.child(len(held) - 1)


def add_step(document: Json, parent: Part) -> Part:
    """At the end, or side by side with `parent`."""
    if parent.positions and "all" not in (spec := spec_of(document, parent)):
        spec["all"] = [{"name": spec["name"]} | {key: spec.pop(key) for key in ("by", "count") if key in spec}]
    held = inside(document, parent)
    held.append({"name": "New step", "by": []})
    return parent.child(len(held) - 1)


def rename_field(document: Json, part: Part, new: str) -> None:
    """Whatever names it follows."""
    held, old = inside(document, part.parent), key_of(document, part)
    if new == old:
        return

    def follow(name: str) -> str:
        return new if name == old else name

    def rekey(named: Json) -> None:
        _refill(named, [(follow(name), value) for name, value in named.items()])

    rekey(held)
    for total in (spec for spec in document[FIELDS].values() if "sumOf" in spec):
        rows, _, column = total["sumOf"].partition(".")
        if not part.parent.positions:
            total["sumOf"] = f"{follow(rows)}.{column}"
        elif rows == key_of(document, part.parent):
            total["sumOf"] = f"{rows}.{follow(column)}"
    if part.parent.positions:
        return
    steps = [each for step in document[STEPS] for each in (step, *step.get("all", ()))]
    for condition in filter(None, [document.get("autoApprove"), *(step.get("when") for step in steps)]):
        for tests in (condition, *condition.get("any", ())):
            rekey(tests)
    for by in (step["by"] for step in steps if isinstance(step.get("by"), dict) and "field" in step["by"]):
        by["field"] = follow(by["field"])
    if "unique" in document:
        document["unique"] = list(map(follow, document["unique"]))
    if "amount" in document:
        document["amount"] = follow(document["amount"])
    if "title" in document:
        document["title"] = PLACEHOLDER.sub(lambda found: f"{{{follow(found[1])}}}", document["title"])
