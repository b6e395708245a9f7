"""A large value that nodes pass on is stored once in a run's state, which every vote must read and write."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Raw
from msgspec.structs import replace

from openwop_host.engine import known
from openwop_host.engine.values import Json

if TYPE_CHECKING:
    from openwop_host.engine.state import RunState

LARGE_BYTES = 64 * 1024
Place = tuple[str, str, str]  # a node, or none for a variable; a part of that node's state; a name


def _holder(state: "RunState", place: Place) -> tuple[Any, str | int]:
    node_id, part, name = place
    if part == "kept":  # a gate's data, packed
        return state.nodes[node_id].kept[name], 0
    return state.nodes[node_id].outputs if node_id else state.variables, name


def _places(state: "RunState") -> Iterator[Place]:
    yield from (("", "variables", name) for name in state.variables)
    for node_id, node in state.nodes.items():
        yield from ((node_id, "outputs", name) for name in node.outputs)
        yield from [(node_id, "kept", "content")] if "content" in node.kept else ()


def left_out(state: "RunState") -> "RunState":
    """A copy that is only fit to be encoded. Its variables stay whole, since snapshots read them in place."""
    nodes = {
        name: replace(node, outputs=dict(node.outputs), kept=_copy(node.kept)) for name, node in state.nodes.items()
    }
    copy = replace(state, variables=dict(state.variables), nodes=nodes, repeats=[])
    texts: dict[int, bytes] = {}
    first: dict[bytes, Place] = {}
    for place in _places(copy):
        holder, key = _holder(copy, place)
        text = texts.get(id(holder[key])) or texts.setdefault(id(holder[key]), known.encode(holder[key]))
        if len(text) >= LARGE_BYTES and first.setdefault(text, place) != place and place[0]:
            copy.repeats.append((place, first[text]))
            holder[key] = None
        elif not known.find(holder[key]):
            holder[key] = Raw(text)
    return copy


def _copy(kept: Json) -> Json:
    return kept | {"content": list(kept["content"])} if "content" in kept else kept


def put_back(state: "RunState") -> "RunState":
    for place, first in state.repeats:
        (holder, key), (source, name) = _holder(state, place), _holder(state, first)
        holder[key] = source[name]
    state.repeats = []
    return state
