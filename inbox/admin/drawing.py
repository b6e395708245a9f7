"""Lays a workflow out from top to bottom, for `operations/graph.html` to draw.

Nodes stand in the even rows. An edge takes a place of its own in every row that it crosses, so no line
runs through a box and each label has room.
"""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

from django.utils.translation import gettext as _

from openwop_host.engine.values import dumps
from openwop_host.engine.workflow import Edge, Workflow

NODE_WIDTH, NODE_HEIGHT, GAP, LINE, CHAR_WIDTH = 200, 62, 22, 15, 7
_OPERATORS = {"equals": "=", "notEquals": "≠"}


@dataclass(eq=False)
class Place:
    width: int = 0
    height: int = 0
    lines: list[str] = field(default_factory=list)
    above: list["Place"] = field(default_factory=list)
    x: int = 0  # of its middle
    y: int = 0  # of its top


def describe(edge: Edge) -> str:
    if edge.loopback:
        rounds = edge.loopback.get("maxIterations")
        return _("on %s") % edge.loopback["on"] + (_(", at most %s times") % rounds if rounds else "")
    parts = [] if edge.rule == "all_success" else [edge.rule]
    if condition := edge.condition:
        kind, left = condition["type"], condition.get("left")
        if kind == "expression":
            test = condition["expression"]
        elif kind in ("truthy", "falsy"):
            test = left if kind == "truthy" else _("not %s") % left
        else:
            test = f"{left} {_OPERATORS.get(kind, kind)} {dumps(condition['right'])}"
        parts.append(_("if %s") % test)
    return ", ".join(parts)


def draw(workflow: Workflow, statuses: Mapping[str, str] | None = None) -> dict[str, Any]:
    """With `statuses`, each node shows how far a run has come."""
    level: dict[str, int] = {}
    boxes: dict[str, Place] = {}
    rows: dict[int, list[Place]] = defaultdict(list)
    for node in workflow.order:
        level[node.id] = max((level[edge.source] + 2 for edge in node.incoming), default=0)
        boxes[node.id] = Place(NODE_WIDTH, NODE_HEIGHT)
        rows[level[node.id]].append(boxes[node.id])
    routes = {}
    for edge in workflow.edges:
        upper, lower = sorted((edge.source, edge.target), key=level.__getitem__)
        crossed = range(level[upper] + 1, max(level[lower], level[upper] + 2))
        between = [_label(describe(edge)), *(Place() for _row in crossed[1:])]
        for row, place in zip(crossed, between, strict=True):
            rows[row].append(place)
        routes[edge] = [boxes[upper], *between, boxes[lower]]
        for first, second in pairwise(routes[edge]):
            second.above.append(first)
    width, height = _arrange([rows[row] for row in sorted(rows)])
    return {
        "width": width,
        "height": height,
        "nodes": [
            {
                "node": node,
                "x": boxes[node.id].x - NODE_WIDTH // 2,
                "y": boxes[node.id].y,
                "status": "" if statuses is None else statuses.get(node.id, "pending"),
            }
            for node in workflow.order
        ],
        "edges": [_line(edge, route, level[edge.source] >= level[edge.target]) for edge, route in routes.items()],
    }


def _label(text: str) -> Place:
    lines = textwrap.wrap(text, 26, max_lines=4, placeholder="…")
    return Place(max(map(len, lines), default=0) * CHAR_WIDTH + 12, len(lines) * LINE + 6, lines) if lines else Place()


def _arrange(rows: list[list[Place]]) -> tuple[int, int]:
    """Centres each row, in the order of what stands above it so that few lines cross. Returns the whole size."""
    widths = [sum(place.width + GAP for place in row) for row in rows]
    width, y = max(widths, default=0), 4
    for row, row_width in zip(rows, widths, strict=True):
        row.sort(key=lambda place: fmean(other.x for other in place.above) if place.above else 0)
        x, height = (width - row_width + GAP) // 2, max(place.height for place in row)
        for place in row:
            place.x, place.y, place.height = x + place.width // 2, y, height
            x += place.width + GAP
        y += height + GAP + 6
    return width, y - GAP


def _line(edge: Edge, route: list[Place], backwards: bool) -> dict[str, Any]:
    upper, label, lower = route[0], route[1], route[-1]

    def port(box: Place, towards: Place) -> int:
        return box.x + max(-80, min(80, (towards.x - box.x) // 2))

    points = [(port(upper, label), upper.y + upper.height)]
    points += [(place.x, y) for place in route[1:-1] for y in (place.y, place.y + place.height)]
    points.append((port(lower, route[-2]), lower.y) if lower.y > upper.y else (lower.x + 90, lower.y + lower.height))
    if backwards:
        points.reverse()
    curves = (f"C{x0} {(y0 + y1) // 2} {x1} {(y0 + y1) // 2} {x1} {y1}" for (x0, y0), (x1, y1) in pairwise(points))
    return {
        "edge": edge,
        "path": "M{} {}".format(*points[0]) + "".join(curves),
        "backwards": backwards,
        "text": describe(edge),
        "label": label,
        "left": label.x - label.width // 2,
        "label_height": len(label.lines) * LINE + 6,
    }
