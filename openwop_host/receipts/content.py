"""What the steps of a request were shown, and how much of it all of them saw."""

import hashlib
from typing import Any

import rfc8785

from openwop_host.engine import edits
from openwop_host.engine.errors import Refusal
from openwop_host.engine.masking import MASK, Value, plain
from openwop_host.engine.state import fold
from openwop_host.engine.values import ABSENT, Json, dumps, exact, is_number, same
from openwop_host.runs import rows
from openwop_host.runs.rows import GateRow


def data_of(gate: GateRow) -> Value:
    """Of a gate that granted. Its row has only the shown form, so the log is read where that may hide something."""
    shown = gate.content
    if shown is ABSENT or MASK not in dumps(shown):
        return plain(shown)
    real = fold(rows.events_after(gate.run_id, -1)).node(gate.node_id).outputs.get("artifactData", ABSENT)
    return plain(shown) if same(real, shown) else Value(real, shown)


def digest(data: Value) -> str | None:
    """None for masked data, since a digest would confirm a guess at it."""
    if data.real is ABSENT or data.has_secret:
        return None
    try:
        return hashlib.sha256(rfc8785.dumps(_with_doubles(data.real))).hexdigest()
    except (ValueError, OverflowError):
        return None


def _with_doubles(value: Any) -> Any:
    """RFC 8785 knows only doubles. Two numbers that become the same one must not share a digest."""
    if isinstance(value, dict):
        return {key: _with_doubles(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_doubles, value))
    if not is_number(value):
        return value
    if exact(float(value)) != exact(value):
        raise ValueError("no double has this value")
    return float(value)


def all_saw(final: GateRow, gates: list[GateRow]) -> bool:
    """Whether each saw the final data, but for edits to fields on which the author says that nothing relies."""
    editable = [field for gate in gates if gate.edited for field in gate.settings.editable_fields or ()]
    return all(gate is final or _alike(gate.content, final.content, editable) for gate in gates)


def _alike(seen: Any, final: Any, editable: list[str]) -> bool:
    if same(seen, final) or not editable:
        return same(seen, final)
    try:
        edits.check_fields(seen, final, editable)
    except Refusal:
        return False
    return True


def files_of(gate: GateRow) -> list[Json]:
    return [{"name": file["name"], "sha256": file["sha256"]} for file in gate.settings.attachments]


def shared_files(gates: list[GateRow]) -> list[Json]:
    first, *others = map(files_of, gates)
    return [file for file in first if all(file in files for files in others)]
