"""Which of a server's tools are free, and who approves the rest."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, cast

import msgspec
import yaml

from openwop_inbox_client import asking, values
from openwop_inbox_client.asking import Options
from openwop_inbox_client.errors import InboxError
from openwop_inbox_client.values import Json

_PLACEHOLDER = re.compile(r"{([\w-]+)}")
_WHO = ("groups", "roles", "users", "workflow")


class Rule(msgspec.Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    title: str | None = None
    groups: list[str] | None = None
    roles: list[str] | None = None
    users: list[str] | None = None
    workflow: str | None = None
    approvals: int | None = None
    decide_within: float | None = None
    valid_for: float | None = None
    editable: bool | list[str] | None = None
    amount_field: str | None = None
    currency: str | None = None

    @property
    def names_approvers(self) -> bool:
        return any(getattr(self, name) for name in _WHO)

    def options(self) -> Options:
        given = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        given.pop("title", None)
        return cast(Options, {"editable": True} | given)

    def title_of(self, tool: str, arguments: Json) -> str:
        """The arguments are a model's, so only `{name}` is filled in, and a missing one does not stop the call."""

        def fill(match: re.Match[str]) -> str:
            value = (arguments | {"tool": tool}).get(match[1], "?")
            return " ".join((value if isinstance(value, str) else values.encode(value).decode()).split())[:100]

        return _PLACEHOLDER.sub(fill, self.title or "Call {tool}")[:500]

    def title_format(self, tool: str) -> Options:
        pieces = _PLACEHOLDER.split(self.title or "")
        parts = zip(pieces[::2], [*pieces[1::2], ""], strict=True)
        return asking.title_format((text + tool[:100], "") if name == "tool" else (text, name) for text, name in parts)


class Rules(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None
    default: Rule = msgspec.field(default_factory=Rule)
    free: list[str] = []
    hold: dict[str, Rule | None] = {}
    others: Literal["hold", "free"] = "hold"

    def rule_for(self, tool: str) -> Rule | None:
        """None if the tool is free. A server may be lenient about a name, so `hold` is, and `free` is not."""
        for pattern, rule in self.hold.items():
            if fnmatchcase(tool.strip().casefold(), pattern.casefold()):
                return self.completed(rule)
        is_free = self.others == "free" or any(fnmatchcase(tool, pattern) for pattern in self.free)
        return None if is_free else self.default

    def completed(self, rule: Rule | None) -> Rule:
        """A rule that names approvers does not also get the default's: any one of them could then decide."""
        own = {name: value for name, value in msgspec.structs.asdict(rule or Rule()).items() if value is not None}
        replaced = dict.fromkeys(_WHO) if rule and rule.names_approvers else {}
        return msgspec.structs.replace(self.default, **replaced | own)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value]
        if twice := [name for name in names if names.count(name) > 1]:  # the first rule would silently be lost
            raise yaml.MarkedYAMLError(problem=f"{twice[0]} is written twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


def load(path: Path) -> Rules:
    try:
        rules = msgspec.convert(yaml.load(path.read_bytes(), _Loader) or {}, Rules)
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InboxError(f"{path}: {error}") from None
    needed = {f"hold.{name}": rules.completed(rule) for name, rule in rules.hold.items()}
    for place, rule in (needed | ({"default": rules.default} if rules.others == "hold" else {})).items():
        if not rule.names_approvers:
            raise InboxError(f"{path}: {place} must say who approves, with groups, roles, users or workflow")
    return rules
