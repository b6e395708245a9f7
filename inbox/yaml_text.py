"""A document as YAML, which `parse_yaml` reads back as the same values."""

import difflib
import re
from typing import Any

import yaml

from openwop_host.engine.values import Json, WrittenNumber, dumps


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    is_plain = re.fullmatch(r"[^\W\d][\w .-]*", text) and text.lower() not in ("true", "false", "null")
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


def _number(dumper: yaml.SafeDumper, number: float) -> yaml.Node:
    """With the digits that it was written with, and whichever tag lets them stand bare."""
    text = dumps(number)
    return dumper.represent_scalar(dumper.resolve(yaml.ScalarNode, text, (True, False)), text)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)
_Dumper.add_representer(WrittenNumber, _number)


def write(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def difference(old: Json, new: Json) -> list[tuple[str, str]]:
    """Lines, each with its sign."""
    found = list(difflib.unified_diff(write(old).splitlines(), write(new).splitlines(), lineterm="", n=2))[2:]
    return [("@", "…") if line.startswith("@") else (line[0], line) for line in found]
