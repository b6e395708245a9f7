"""Random graphs, cycles included, under random decisions, pauses and waits."""

from hypothesis import given, settings
from hypothesis import strategies as st

from openwop_host.engine.commands import Resolution
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.document import RULES
from openwop_host.engine.errors import Refusal
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.machine import Machine
from openwop_host.engine.masking import plain
from openwop_host.engine.replay import Replay
from openwop_host.engine.state import Event, RunState, fold, load_state
from openwop_host.engine.values import dumps, loads

GATE = {"typeId": "core.approvalGate", "config": {"timeoutMs": 50, "actions": ["accept", "reject", "refine"]}}
KINDS = [
    GATE,
    GATE,
    {"typeId": "core.noop"},
    {"typeId": "core.fail"},
    {"typeId": "core.delay", "config": {"delayMs": 9}},
]
VOTES = {"granted": "accept", "rejected": "reject", "changes_requested": "refine"}
ENDS = ("run.completed", "run.failed", "run.cancelled")


@st.composite
def definitions(draw):
    count = draw(st.integers(2, 7))
    nodes = [{"id": f"n{index}", **draw(st.sampled_from(KINDS))} for index in range(count)]
    rules = [draw(st.sampled_from(RULES)) for _ in nodes]
    pairs = st.tuples(st.integers(0, count - 1), st.integers(0, count - 1))
    forward = {tuple(sorted(pair)) for pair in draw(st.lists(pairs, min_size=1, max_size=10)) if pair[0] != pair[1]}
    back = draw(st.lists(pairs, max_size=2))
    edges = [
        {"sourceNodeId": f"n{a}", "targetNodeId": f"n{b}", "triggerRule": rules[b]}
        for a, b in [*sorted(forward), *back]
    ]
    for edge in edges:
        if draw(st.integers(0, 5)) == 0:
            edge["condition"] = {"type": draw(st.sampled_from(["truthy", "falsy"])), "left": "decision"}
    if not back and (gates := [node for node in nodes[1:] if node["typeId"] == GATE["typeId"]]) and draw(st.booleans()):
        gate = draw(st.sampled_from(gates))["id"]
        edges += [
            {
                "sourceNodeId": gate,
                "targetNodeId": edge["sourceNodeId"],
                "loopback": {"on": "refine", "maxIterations": 2},
            }
            for edge in edges
            if edge["targetNodeId"] == gate
        ][:1]
    return {"id": "w", "nodes": nodes, "edges": edges, "settings": {"maxRetries": draw(st.integers(0, 1))}}


def play(workflow, moves):
    """Each move starts from the stored state, as a request does. Returns the log."""
    log, stored, now = [], dumps(RunState()), 1

    def act(move):
        nonlocal stored
        machine = Machine(
            workflow, "r" * 32, load_state(stored), next_sequence=len(log), now=now, tenant="t", fan_out=FanOut()
        )
        machine.tick(lambda gate_id: [])
        if not machine.state.outcome:
            move(machine)
        log.extend(
            Event(e.sequence, e.type, e.at, loads(dumps(e.payload)), e.node_id, loads(dumps(e.private)))
            for e in machine.events
        )
        stored = dumps(machine.state)
        assert dumps(fold(log)) == stored

    def move_by(machine, name, choice):
        waiting = [node_id for node_id, node in machine.state.nodes.items() if node.waiting_for]
        if name in VOTES and waiting:
            vote = {"action": VOTES[name]} | ({"refineFeedback": {}} if VOTES[name] == "refine" else {})
            machine.resolve(waiting[choice % len(waiting)], Resolution(name, vote))
        elif name == "pause" and machine.state.paused:
            machine.resume(None)
        elif name == "pause":
            machine.pause(["immediate", "drain-current-node"][choice % 2], None)
        elif name == "cancel" and choice == 0:
            machine.cancel()

    act(lambda machine: machine.start(plain({}), {}, {"run": {"maxLoopIterations": 3}}))
    for name, choice in moves:
        now += 10 * choice if name == "wait" else 0
        act(lambda machine, name=name, choice=choice: move_by(machine, name, choice))
    act(lambda machine: machine.state.paused and machine.resume(None))
    while due := load_state(stored).next_due():
        now = due
        act(lambda machine: None)
    return log


MOVES = st.tuples(st.sampled_from([*VOTES, "granted", "granted", "wait", "pause", "cancel"]), st.integers(0, 6))


@settings(derandomize=True, max_examples=600, deadline=None)
@given(definitions(), st.lists(MOVES, max_size=12))
def test_nothing_passes_a_gate_without_a_grant_and_every_run_ends_once(definition, moves):
    try:
        workflow = compile_workflow(definition)
    except Refusal as refusal:
        assert "loopback" in refusal.message or "wait for each other" in refusal.message
        return
    log = play(workflow, moves)

    assert [event.type in ENDS for event in log] == [False] * (len(log) - 1) + [True]
    assert all(node.status not in ("running", "suspended") for node in fold(log).nodes.values())
    if log[-1].type == "run.completed":  # nothing was left hanging
        ended = [fold(log).node(node_id) for node_id in workflow.nodes]
        assert {node.status for node in ended if not node.unneeded} <= {"completed", "failed", "skipped"}
    for point in range(len(log)):
        again = Replay(workflow, "s" * 32, RunState(), next_sequence=0, now=0, tenant="t", fan_out=FanOut())
        again.run("r" * 32, log, point)
        repeated = [event for event in again.events if "afresh" not in event.private]
    assert [(event.type, event.payload) for event in repeated] == [(event.type, event.payload) for event in log]
    passed = {}  # whether each node's latest visit succeeded, worked out from the public events alone
    for event in log:
        if event.type == "node.started":
            incoming = workflow.nodes[event.node_id].incoming
            if incoming and incoming[0].rule not in ("any_failed", "all_complete"):
                enough = all if incoming[0].rule == "all_success" else any
                assert enough(passed.get(edge.source) for edge in incoming)
        if event.type in ("node.started", "node.skipped"):
            passed[event.node_id] = False
        elif event.type == "interrupt.resolved":
            passed[event.node_id] = event.payload["action"] == "accept"
        elif event.type == "node.completed" and workflow.nodes[event.node_id].document["typeId"] != GATE["typeId"]:
            passed[event.node_id] = True
