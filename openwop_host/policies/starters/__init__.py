"""The templates from which an admin starts a policy."""

from copy import deepcopy
from functools import cache
from pathlib import Path

from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.values import Json

FOLDER = Path(__file__).parent
NAMES = ("invoice", "expense", "access-request", "production-change", "agent-action")


def read(name: str) -> Json:
    return deepcopy(_parsed(name))


@cache
def _parsed(name: str) -> Json:
    return parse_yaml((FOLDER / f"{name}.yaml").read_bytes())
