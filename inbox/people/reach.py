"""Whom some refs would reach, if a gate named them now."""

import re
from dataclasses import dataclass, field

from identity import directory
from identity.directory import Bound


@dataclass
class Reached:
    sizes: dict[Bound, int] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    through: dict[int, list[str]] = field(default_factory=dict)  # by account, the refs that it holds
    covering: dict[int, list[int]] = field(default_factory=dict)  # by deputy, those whom they stand in for


def split(text: str) -> list[str]:
    """Takes refs as they are typed, or pasted from a YAML or JSON list."""
    words = (word.strip("'") for word in re.split(r'[\s,;|"\[\]]+', text))
    return list(dict.fromkeys(word for word in words if word.strip("-")))


def reached_by(refs: list[str]) -> Reached:
    """A bare key counts as a group and as a role, since only its place in a gate would tell."""
    reached = Reached()
    for ref in refs:
        named = [bound for kind in directory.KINDS if (bound := directory.bind(kind, ref))]
        if not named:
            reached.unknown.append(ref)
        for bound in named:
            if bound not in reached.sizes:
                holders = directory.holders([bound])
                reached.sizes[bound] = len(holders)
                for account_id in holders:
                    reached.through.setdefault(account_id, []).append(bound.ref)
    for deputy, absent in directory.covers(absent=reached.through):
        reached.covering.setdefault(deputy, []).append(absent)
    return reached
