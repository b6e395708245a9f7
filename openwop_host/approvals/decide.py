"""The one way to decide an interrupt. The inbox and the API both come through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from identity import callers
from identity.callers import Caller
from openwop_host.approvals import allowed, answers, thread, tokens, voting
from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Refusal
from openwop_host.engine.tally import DECIDED_BY_PEOPLE
from openwop_host.runs import actions, eligibility, rows, separation
from openwop_host.runs.rows import GateRow
from openwop_host.runs.tree import LiveRun, Tree, drive

_ENDINGS = {
    "granted": "was approved",
    "overridden": "was approved by override",
    "rejected": "was rejected",
    "changes_requested": "was sent back for changes",
    "answered": "was answered",
    "timeout": "passed its deadline",
    "cancelled": "was withdrawn",
    "not_needed": "is no longer needed",
}


def decide(*, caller: Caller | None, run_id: str, node_id: str, value: Any, gate_id: str | None = None) -> str:
    """Returns the run's status afterwards. No caller means that a token for `gate_id` was shown.

    A page passes `gate_id` too, so that its vote cannot land on a later round.
    """
    with open_gate(caller, run_id, node_id, gate_id) as (tree, run, gate):
        if resolution := _resolution(caller, run, gate, value, tree.now):
            run.machine.resolve(node_id, resolution)
    return run.row.status


def _resolution(caller: Caller | None, run: LiveRun, gate: GateRow, value: Any, now: int) -> Resolution | None:
    if gate.kind in tokens.PROGRAM_KINDS:
        if caller and not actions.owns(caller, run.row):
            raise Refusal("forbidden", "Only the run's owner, or a token, can answer this.", reason="not_eligible")
        return answers.signal(caller, gate, value, run.machine.state.nodes[gate.node_id].kept["correlation"])
    if not caller:
        raise Refusal("forbidden", "A person must decide this. Its token can only inspect it.", reason="inspect_only")
    if gate.kind == "clarification":
        return answers.clarify(caller, gate, value, now)
    return voting.vote(caller, gate, run.machine.state.nodes[gate.node_id].kept, value, now)


def answer_question(*, caller: Caller, gate: GateRow, text: str) -> None:
    """A requester's reply in a gate's thread. Approvers ask through `decide`, with the action `ask`."""
    with open_gate(caller, gate.run_id, gate.node_id, gate.id) as (tree, _, current):
        if not allowed.may_reply(caller, current):
            raise Refusal("forbidden", "Only a requester can answer here.", reason="not_requester")
        thread.post(caller, current, "answer", text, tree.now)


@contextmanager
def open_gate(
    caller: Caller | None, run_id: str, node_id: str, gate_id: str | None
) -> Iterator[tuple[Tree, LiveRun, GateRow]]:
    """Lock a run's tree and find its open gate. Of two racing decisions, the second finds it closed."""
    with drive(run_id) as tree:
        run = tree.load(run_id)
        tree.settle()
        if caller and not callers.still_holds(caller):
            raise Refusal("credential_revoked", "Your sign-in or key has ended.", reason="credential_ended")
        if caller and not caller.may_use(run.row.root_workflow_id):
            raise Refusal("forbidden", "This key is not allowed to use this run's workflow.")
        gate_id = gate_id or run.machine.state.node(node_id).interrupt_id
        if not gate_id:
            raise Refusal("not_found", "This run has no interrupt at that node.", field="nodeId")
        gate = tree.gate(gate_id)
        if gate.run_id != run_id:  # a fork's copied history names the gates of its source
            raise too_late(None, gate)
        if eligibility.outcome(gate):
            raise too_late(caller, gate)
        if separation.has_other_steps(run):
            separation.keep_apart(tree, run)  # a change of membership may have freed someone, or made them needed
        tree.touch(gate)
        yield tree, run, gate


def too_late(caller: Caller | None, gate: GateRow) -> Refusal:
    if not caller or not eligibility.may_see(caller, gate):
        return Refusal("interrupt_already_resolved", "This is no longer open.")
    outcome = eligibility.outcome(gate) or "timeout"
    message, details = f"This request {_ENDINGS[outcome]}", {"reason": outcome}
    if outcome in DECIDED_BY_PEOPLE and (votes := rows.votes_of(gate.id)):
        message += f" by {votes[-1]['voter']['name']}"
        details |= {"decidedBy": votes[-1]["voter"], "decidedAt": votes[-1]["at"]}
    return Refusal("interrupt_already_resolved", f"{message}.", **details)
