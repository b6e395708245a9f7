"""Opens a policy's steps. People may have left or been used up since the request was routed, so it looks again."""

import msgspec
from django.dispatch import Signal

from identity import audit, directory
from openwop_host.approvals import voting
from openwop_host.engine.commands import CloseInterrupt
from openwop_host.engine.errors import invalid
from openwop_host.engine.nodes.policy import last_change, needs_confirmation, routed
from openwop_host.engine.policy import calendars
from openwop_host.engine.policy.commands import AskStep, CarryVote, Opening
from openwop_host.engine.policy.lookups import Party
from openwop_host.engine.policy.routing import Planned, planned_step
from openwop_host.engine.values import Json
from openwop_host.jobs import outbox
from openwop_host.policies.organisation import Directory
from openwop_host.policies.submitting import is_being_created, policy_of
from openwop_host.runs import catalogue, eligibility, gates, rerouting, rows, separation
from openwop_host.runs.models import Gate
from openwop_host.runs.routing import Router
from openwop_host.runs.tree import LiveRun, Tree, drive

# Sent inside a transaction, with `gate`, when a step's time is up and it stays open.
overdue = Signal()


def ask(tree: Tree, run: LiveRun, command: AskStep) -> None:
    machine, policy, node_id = run.machine, policy_of(run), command.node_id
    if not machine.awaits(node_id, command.activation):
        return
    planned, carried = planned_step(routed(machine.state), node_id), None
    written, confirms = policy.step(node_id), needs_confirmation(policy, routed(machine.state), node_id)
    organisation = Directory(tree.router, tree.router.kept_out(_barred(tree, run, node_id), confirms))

    def may_count(gate_id: str) -> bool:
        return not confirms or "confirmedBy" in rows.votes_of(gate_id)[-1]

    for index, choice in list(enumerate(planned.choices))[planned.chosen :]:
        person = choice.person if policy.count_once and planned.count == 1 else None
        if person and _is_asked_alone(run, person):
            return  # `ask_those_waiting` comes back to it
        if person and (gate_id := _approved_alone(tree, run, person)) and may_count(gate_id):
            carried = "same_person", gate_id
        if carried or len(organisation.people(choice.parties, planned.count)) >= planned.count:
            planned.chosen = index
            break
    else:
        if is_being_created(run):  # a fork, whose requesters are more than those that were routed round
            cause = planned.choices[planned.chosen].shortfall(planned.count)
            raise invalid("runId", f"nobody is left for the step {planned.name}. {cause}", reason="too_few_approvers")
    if not carried and planned.editor and _edit_stands(run, planned, organisation):
        edited_at = last_change(machine.state)["gate"]
        carried = ("edit", edited_at) if may_count(edited_at) else None
    due_at = calendars.due_at(policy.calendar, written.within, tree.now) if written.within else None
    machine.deliver(node_id, command.activation, Opening(planned, due_at, carried))
    if due_at and written.late != "reject":
        gate_id = machine.state.node(node_id).interrupt_id or ""
        outbox.schedule("overdue", gate_id, {"runId": run.row.id, "gateId": gate_id}, due_at=due_at)


def _barred(tree: Tree, run: LiveRun, node_id: str) -> set[int]:
    here = run.row.id if run.row.lineage else "", node_id
    barred = {
        *run.origin.requesters,
        *(person for person, step in separation.standing_accepts(run) if step[:2] != here),
    }
    for gate in (gate for gate in tree.opened if gate.run_id == run.row.id and gate.accepts):  # not yet written
        barred.update(person for pair in rows.who_voted(gate.id) for person in pair if person)
    return barred


def _is_asked_alone(run: LiveRun, person: Party) -> bool:
    return any(node.kept.get("asked") == [person.key] for node in run.machine.state.nodes.values())


def _approved_alone(tree: Tree, run: LiveRun, person: Party) -> str | None:
    """The gate of a step that named this person alone, and that they approved in this round."""
    for node in run.machine.state.nodes.values():
        if node.status == "completed" and node.outputs.get("asked") == [person.key]:
            vote = node.outputs["votes"][-1]
            is_theirs = f"user:{vote.get('onBehalfOf', vote['voter'])['subjectId']}" == person.key
            if is_theirs and Directory(tree.router, set(run.origin.requesters)).people([person], 1):
                return node.interrupt_id
    return None


def _edit_stands(run: LiveRun, planned: Planned, organisation: Directory) -> bool:
    if not (gate_id := last_change(run.machine.state)["gate"]).startswith(run.row.id):
        return False  # a fork is another request
    voter, covered = rows.who_voted(gate_id)[-1]
    is_asked = directory.holders(organisation.bind(planned.parties), among=[covered or voter])
    may_vote = not covered or (voter, covered) in directory.covers(deputy=voter)
    return bool(is_asked) and may_vote and organisation.barred.isdisjoint([voter, covered])


def ask_those_waiting(tree: Tree, run: LiveRun, command: CloseInterrupt) -> None:
    """Of two steps side by side that count one person once, the second opens when the first has ended."""
    policy, state = run.machine.workflow.policy, run.machine.state
    for step in policy.steps if policy and policy.count_once else ():
        if state.node(step.id).status == "running":
            run.machine.commands.append(AskStep(step.id, state.node(step.id).activation))


def carry_vote(tree: Tree, run: LiveRun, command: CarryVote) -> None:
    progress = run.machine.state.node(command.node_id)
    if progress.waiting_for and progress.interrupt_id:
        resolution = voting.carry(tree.gate(progress.interrupt_id), command.gate_id, command.why)
        if resolution:
            run.machine.resolve(command.node_id, resolution)


def mark_overdue(payload: Json) -> None:
    with drive(payload["runId"]) as tree:
        gate = tree.gate(payload["gateId"])
        if not eligibility.outcome(gate):
            tree.touch(gate)
            overdue.send(None, gate=gate)


def fall_back(tree: Tree) -> None:
    """Once a transaction's gates are written: an open step that is left short goes to its next choice."""
    for run in (run for run in tree.runs.values() if run.machine.workflow.policy and not run.origin.replay):
        state = run.machine.state
        waiting = [
            tree.gate(node.interrupt_id or "") for node in state.nodes.values() if node.waiting_for == "approval"
        ]
        # One that has just been opened alone was looked at then.
        for gate in waiting if waiting[1:] or not run.machine.events else ():
            if eligibility.stuck_cause(gate, tree.router):
                _move_on(tree, run, gate)


def _move_on(tree: Tree, run: LiveRun, gate: rows.GateRow) -> None:
    planned = planned_step(routed(run.machine.state), gate.node_id)
    barred = tree.router.kept_out(gates.ids_in(gate.barred), gate.who.people_only)
    organisation, missing = Directory(tree.router, barred), gate.who.needed - gate.accepts
    for index, choice in list(enumerate(planned.choices))[planned.chosen + 1 :]:
        if len(organisation.people(choice.parties, missing)) >= missing:
            before, cause = (
                [ref.ref for ref in gate.who.eligible],
                msgspec.structs.replace(planned, chosen=index).fallback,
            )
            added = [ref for ref in gate.who.eligible if ref in gate.who.later]  # because it was late
            rerouting.reroute(tree, gate, list(dict.fromkeys([*organisation.bind(choice.parties), *added])))
            gate.change_settings(fallback=cause)
            gates.save_settings([gate])
            after = [ref.ref for ref in gate.who.eligible]
            audit.record(None, "gate.fell_back", f"gate:{gate.id}", before=before, after=after, reason=cause)
            separation.keep_apart(tree, run)
            return


def plan_recheck(**kwargs: object) -> None:
    """After a change to who holds what, such as a manager's leaving."""
    due_at = outbox.now_ms() + separation.RECHECK_AFTER_MS
    outbox.wake("recheck-fallbacks", "all", {}, due_at=due_at, lease_ms=120_000)


def recheck(payload: Json) -> None:
    if not (ids := [policy.id for policy in catalogue.policies()]):
        return
    open_steps = Gate.objects.open().filter(kind="approval", run__workflow_id__in=ids)
    cases = list(open_steps.values_list("run", "reach", "barred", "accepts"))
    stuck = eligibility.stuck_among((case[1:] for case in cases), Router())
    for run_id in {case[0] for case in cases if case[1:] in stuck}:
        with drive(run_id) as tree:
            tree.load(run_id)
