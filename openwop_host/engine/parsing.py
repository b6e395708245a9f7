"""JSON and YAML from outside. Whatever two readers could understand differently is refused."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal, invalid
from openwop_host.engine.values import Json, number

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def _too_deep() -> Refusal:
    return invalid("body", f"is nested more than {limits.JSON_DEPTH} levels deep")


def _object(pairs: list[tuple[str, Any]]) -> Json:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise invalid(ascii(key)[1:-1], "appears twice in one object")
            seen.add(key)
    return found


_decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=number)


def parse_json(source: bytes | str) -> Any:
    try:
        text = source.decode("utf-8-sig") if isinstance(source, bytes) else source
        # Counted before parsing, since a small value takes twenty times its size in memory.
        if len(text) > limits.JSON_VALUES and sum(map(text.count, ",[{")) > limits.JSON_VALUES:
            raise invalid("body", f"holds more than {limits.JSON_VALUES} values, counting commas and brackets")
        value = _decoder.decode(text)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise invalid("body", f"is not valid JSON ({error})") from None
    _check(value, [])
    return value


def _check(value: Any, path: list[str | int]) -> None:
    if isinstance(value, str):
        if _UNSTORABLE.search(value):
            raise invalid(join_path("", path) or "body", "holds a NUL character or half of a surrogate pair")
    elif isinstance(value, dict | list):
        if len(path) >= limits.JSON_DEPTH:
            raise _too_deep()
        if isinstance(value, dict):
            _check("".join(value), path)
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if type(member) is not str or not member.isascii() or "\0" in member:  # most need no closer look
                path.append(key)
                _check(member, path)
                path.pop()
    elif (isinstance(value, float) and not math.isfinite(value)) or (isinstance(value, int) and abs(value) > 1e308):
        raise invalid(join_path("", path) or "body", "is not a finite number")


def join_path(root: str, steps: Any) -> str:
    return (root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)).removeprefix(".")


def parse_yaml(source: bytes) -> Any:
    """Reads YAML as JSON's values only: `on`, `no` and dates stay text."""
    if len(source) > limits.YAML_BYTES:
        raise invalid("body", f"may have {limits.YAML_BYTES} bytes at most as YAML")
    try:
        root = yaml.compose(source, yaml.BaseLoader)
        value = _from_yaml(root, iter(range(limits.YAML_VALUES, 0, -1))) if root else None
    except RecursionError:
        raise _too_deep() from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise invalid(
            "body", f"is not valid YAML{where} ({', '.join(filter(None, [error.context, error.problem]))})"
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise invalid("body", f"is not valid YAML ({' '.join(str(error).split())})") from None
    _check(value, [])
    return value


def _from_yaml(node: yaml.Node, allowance: Iterator[int]) -> Any:
    if not next(allowance, 0):
        raise invalid("body", f"holds more than {limits.YAML_VALUES} values once its aliases are expanded")
    if isinstance(node, yaml.MappingNode):
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise invalid("body", f"has a key that is not text near line {node.start_mark.line + 1}")
        return _object([(key.value, _from_yaml(value, allowance)) for key, value in node.value])
    if isinstance(node, yaml.SequenceNode):
        return [_from_yaml(member, allowance) for member in node.value]
    if isinstance(node, yaml.ScalarNode) and node.style:
        return node.value
    if _JSON_NUMBER.fullmatch(node.value):
        return _decoder.decode(node.value)
    return _YAML_WORDS.get(node.value.lower(), node.value)
