"""Checks an approver's edit. A large one is checked before the tree's lock is taken, since that can take seconds."""

from functools import partial
from typing import Any, NamedTuple

from openwop_host.engine import budget, known
from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.approval import check_edit
from openwop_host.engine.values import Json, same
from openwop_host.runs import rows, searching
from openwop_host.runs.rows import GateRow


class Verdict(NamedTuple):
    changes: bool
    amount: Json | None = None  # the one that it leaves at the gate's `amountField`
    refusal: Refusal | None = None


def judge(gate: GateRow, kept: Json, edited: Any) -> Verdict:
    """`kept` is what the gate's node keeps."""
    check = partial(_judge, gate, kept, edited)
    large = known.find(edited)
    return large.once(lambda _: check(), key=(gate.id, gate.version)) if large else check()


def _judge(gate: GateRow, kept: Json, edited: Any) -> Verdict:
    if same(edited, gate.content):
        return Verdict(False)
    try:
        return Verdict(True, check_edit(kept, gate.settings, gate.content, edited, fixture=gate.who.fixture))
    except Refusal as refusal:
        return Verdict(True, refusal=refusal)


def look_ahead(run_id: str, node_id: str, value: Any) -> None:
    """Call within the same `known.memory` as `decide`, which alone says whether the vote may be cast."""
    if not (isinstance(value, dict) and "editedArtifactData" in value):
        return
    known.remember([edited := value["editedArtifactData"]])
    if not ((large := known.find(edited)) and (run := rows.get_run(run_id))):
        return
    node = run.load_state().node(node_id)
    if node.waiting_for == "approval" and (gate := rows.get_gate(node.interrupt_id or "")):
        judge(gate, node.kept, edited)
        large.once(budget.known_size)
        large.once(searching.text_of_large)
