"""A request's steps in order, as one caller may see them.

Whoever may see one step sees every step's name, state and voters. They see the data, files and comments only of the
steps that they may see, and of those with the same content.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from identity import directory, sql
from identity.callers import Caller
from openwop_host.engine import dataflow, steps, tally
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy.model import AUTOMATIC, SUBMISSION
from openwop_host.engine.policy.routing import Planned, planned_steps
from openwop_host.engine.state import load_outline
from openwop_host.engine.values import Json, loads
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import catalogue, eligibility, large_values, outcomes, rows
from openwop_host.runs.models import Child, Gate, Request, Run
from openwop_host.runs.rows import GateRow, Origin

M = TypeVar("M", Request, Run)


@dataclass
class Step:
    name: str
    run_id: str
    node_id: str
    state: str  # how its last round ended, or `pending`; before that `not_started`, `skipped` or `not_reached`
    rounds: list[GateRow] = field(default_factory=list)  # oldest first
    content_key: tuple[str, ...] = ()
    readable: bool = False  # whether its data, files and comments may be shown
    planned: Planned | None = None  # of a policy's step: why it applies, and whom it is to ask
    is_left_out: bool = False  # of a policy's step that does not apply to this request

    @property
    def gate(self) -> GateRow | None:
        """The round that counts."""
        return self.rounds[-1] if self.rounds and not self.rounds[-1].lapsed else None

    # These say something about the data, so they are empty for those who may not see it.

    @property
    def because(self) -> str:
        return self.planned.because if self.planned and self.readable else ""

    @property
    def fallback(self) -> str:
        source = self.gate.settings if self.gate else self.planned
        return source.fallback if source and self.readable else ""

    @property
    def rule(self) -> str:
        return self.gate.settings.rule if self.gate and self.readable else ""


@dataclass
class Story:
    request: Request
    steps: list[Step]
    questions: list[GateRow]  # its clarifications and holds that the caller may see; they are no steps
    run: Run  # its current one, whose state is read only on demand

    @cached_property
    def last(self) -> Step | None:
        """The step that holds the final content: the one whose edit came last, unless another opened after that."""
        asked = [step for step in self.steps if step.gate] or [step for step in self.steps if step.rounds]
        if self.request.outcome == outcomes.APPROVED:  # what a step showed without granting it was not approved
            asked = [step for step in asked if step.state in tally.GRANTS]

        def moment(step: Step) -> tuple[int, bool]:
            gate = step.rounds[-1]
            return (gate.closed_at or 2**62) if gate.edited else gate.opened_at, not gate.edited

        latest = max(reversed(asked), key=moment, default=None)
        alike = [step for step in asked if latest and step.content_key == latest.content_key]
        # A later step that reads the same port shows the data as it was before an edit.
        return max((step for step in reversed(alike) if step.gate and step.gate.edited), key=moment, default=latest)

    @property
    def content(self) -> GateRow | None:
        return self.last.rounds[-1] if self.last and self.last.readable else None

    @property
    def was_edited(self) -> bool:
        """Since its last correction, which stated the content afresh."""
        edited = (gate for step in self.steps for gate in step.rounds if gate.edited)
        return any(self.request.corrected_by in ("", gate.root_id) for gate in edited)

    @property
    def amount(self) -> Json | None:
        """Only while it is true."""
        readable = [step.rounds[-1] for step in reversed(self.steps) if step.rounds and step.readable]
        shown = [*filter(None, [self.content]), *readable]
        true = (gate.settings for gate in shown if self.request.corrected_by in ("", gate.root_id))
        return next((each.amount for each in true if each.amount and (each.amount_field or not self.was_edited)), None)


def of(caller: Caller, request_id: str) -> Story:
    """One that the caller may not see is answered exactly as one that does not exist."""
    if not (found := of_many(caller, _by_id(Request, [request_id]))):
        raise Refusal("not_found", "There is no such request.")
    return found[0]


def of_many(caller: Caller, requests: Sequence[Request]) -> list[Story]:
    """Those that the caller may see. Only requests with child runs, or other people's, cost queries of their own."""
    sees_all, stories = sees_everyones(caller) or directory.holds_role(caller.id, "admin", "auditor"), []
    owned = cache(lambda: catalogue.owned_by(caller.id))
    sources, states = _sources(requests)
    for request, run, origin, gates in (each for each in sources if caller.may_use(each.run.root_workflow_id)):
        is_insider = sees_all or caller.id in origin.requesters or request.workflow_id in owned()
        seen = {gate.id for gate in gates} if is_insider else eligibility.visible(caller, gates)
        if is_insider or seen:
            story = _story(request, run, gates, states)
            open_to_them = {step.content_key for step in story.steps if any(gate.id in seen for gate in step.rounds)}
            for step in story.steps:
                step.readable = is_insider or step.content_key in open_to_them
            story.questions = [gate for gate in story.questions if gate.id in seen]
            stories.append(story)
    return stories


def whole(request: Request) -> Story:
    """For the server's own use, whoever is asking."""
    return whole_many([request])[0]


def whole_many(requests: Sequence[Request]) -> list[Story]:
    sources, states = _sources(requests)
    stories = [_story(each.request, each.run, each.gates, states) for each in sources]
    for step in (step for story in stories for step in story.steps):
        step.readable = True
    return stories


class _Source(NamedTuple):
    request: Request
    run: Run  # its current one
    origin: Origin
    gates: list[GateRow]  # those that a fork copied, and then its own


def _sources(requests: Sequence[Request]) -> tuple[list[_Source], dict[str, dict[str, str]]]:
    """Also the states of those runs' nodes that are likely to be needed."""
    current = {run.pk: run for run in _by_id(Run, [request.current_run_id for request in requests], without="state")}
    by_request, sources = defaultdict(list), []
    for gate in _gates_of(requests):
        by_request[gate.request_id].append(gate)
    for request in requests:
        origin = rows.load_origin((run := current[request.current_run_id]).origin)
        copied = Gate.objects.filter(pk__in=origin.copied).rows() if origin.copied else []
        sources.append(_Source(request, run, origin, copied + by_request[request.pk]))
    workflows = [(run, catalogue.compiled(run.definition_id)) for run in current.values()]
    return sources, _node_states([run for run, workflow in workflows if workflow.steps[1:] and not workflow.policy])


def _by_id(model: type[M], ids: list[str], without: str = "") -> list[M]:
    """Clients poll for their requests, and building the ORM's queries would be most of what that costs."""
    names = [field.attname for field in model._meta.concrete_fields if field.attname != without]
    select = f"SELECT {', '.join(names)} FROM {model._meta.db_table} WHERE {names[0]} IN ({sql.slots(ids)})"
    return [model.from_db("default", names, values) for values in sql.fetch(select, ids)] if ids else []


def _gates_of(requests: Sequence[Request]) -> list[GateRow]:
    """`GateQuerySet.of_requests`, oldest first."""
    by_clause = {
        "root_id = request_id AND root_id": [each.pk for each in requests if each.pk == each.root_id],
        "NOT (request_id = root_id) AND request_id": [e.pk for e in requests if e.pk != e.root_id or e.corrected_by],
    }
    found = [
        GateRow(*values)
        for clause, ids in by_clause.items()
        for values in (sql.fetch(f"{rows.GATES.select} WHERE {clause} IN ({sql.slots(ids)})", ids) if ids else ())
    ]
    return sorted(found, key=lambda gate: (gate.opened_at, gate.version))


def sees_everyones(caller: Caller) -> bool:
    """By a key's scopes. A personal key can do no more than its owner."""
    audits = caller.key_id is not None and "audit:read" in caller.scopes
    is_allowed = audits and (not caller.member.email or directory.holds_role(caller.id, "admin", "auditor"))
    return is_allowed or "runs:admin" in caller.scopes


def may_read(caller: Caller, gate: GateRow) -> bool:
    """`eligibility.may_see`, widened to the other rounds and steps that have the same content."""
    if eligibility.may_see(caller, gate):
        return True
    found = of_many(caller, _by_id(Request, [gate.request_id]))
    return any(
        step.readable and gate.id in (each.id for each in step.rounds) for story in found for step in story.steps
    )


def _story(request: Request, run: Run, gates: list[GateRow], states: dict[str, dict[str, str]]) -> Story:
    ended, by_node = eligibility.outcomes(gates), defaultdict(list)
    for gate in (gate for gate in gates if gate.kind == "approval"):
        # A fork's copied steps stand where its own would have.
        by_node[gate.run_id if gate.lineage and gate.request_id == request.pk else run.id, gate.node_id].append(gate)
    found = list(_steps(run, by_node, states))
    for key in reversed(list(by_node)) if request.corrected_by else ():  # the children of the runs that were corrected
        if len(alike := [step for step in found if step.node_id == key[1] and step.run_id != run.id]) == 1:
            alike[0].rounds[:0] = by_node.pop(key)
    for (run_id, node_id), rounds in by_node.items():  # those that a fork copied from below its source
        state = "skipped" if request.corrected_by else ""
        found.append(Step(rounds[-1].title, run_id, node_id, state, rounds, (run_id, node_id)))
    if request.purged_at:  # a stub's log no longer says why the others were not asked
        found = [step for step in found if step.rounds]
    for step in found:
        if step.gate:
            step.state = ended[step.gate.id] or "pending"
        elif step.state != "skipped":
            step.state = "not_started" if request.outcome == outcomes.PENDING else "not_reached"
    return Story(
        request, found, [gate for gate in gates if gate.kind != "approval" and not gate.settings.is_correction], run
    )


def _steps(
    run: Run, by_node: dict[tuple[str, str], list[GateRow]], states: dict[str, dict[str, str]]
) -> Iterator[Step]:
    """Takes from `by_node` the gates that it finds a place for."""
    workflow = catalogue.compiled(run.definition_id)
    if workflow.policy:
        yield from _policy_steps(run, workflow, by_node)
        return
    for node in steps.holders(workflow):
        rounds = by_node.pop((run.id, node.id), [])
        if not node.type.is_step:
            if not catalogue.asks(workflow, node, same_request=True):
                continue
            started = Child.objects.filter(dispatch__run=run.id, dispatch__node_id=node.id).values("run_id")
            if children := list(Run.objects.filter(pk__in=started).defer("state").order_by("id")):
                states |= _node_states([each for each in children if catalogue.compiled(each.definition_id).steps[1:]])
                yield from (step for child in children for step in _steps(child, by_node, states))
                continue
        if (not rounds or rounds[-1].lapsed) and run.id not in states:
            states |= _node_states([run])
        key = (run.id, *(dataflow.content_key(workflow, node) if node.type.is_step else (node.id,)))
        yield Step(node.name, run.id, node.id, states.get(run.id, {}).get(node.id, ""), rounds, key)


def _policy_steps(run: Run, workflow: Workflow, by_node: dict[tuple[str, str], list[GateRow]]) -> Iterator[Step]:
    """One that the latest round leaves out is skipped from the start. They all show the same content."""
    route = _last_outputs(run.id, SUBMISSION)
    planned = planned_steps(route)
    for node in workflow.steps:
        rounds = by_node.pop((run.id, node.id), [])
        if rounds or node.id != AUTOMATIC:
            state = "skipped" if route and node.id not in planned else ""
            yield Step(
                node.name,
                run.id,
                node.id,
                state,
                rounds,
                (run.id,),
                planned=planned.get(node.id),
                is_left_out=bool(state),
            )


def _last_outputs(run_id: str, node_id: str) -> Json:
    """From the log, since the state of an ended run leaves them out."""
    found = sql.fetch(
        """SELECT payload FROM runs_event WHERE run_id = %s AND node_id = %s AND type = 'node.completed'
        ORDER BY sequence DESC LIMIT 1""",
        [run_id, node_id],
    )
    return loads(large_values.whole(found[0][0]))["outputs"] if found else {}


def _node_states(runs: list[Run]) -> dict[str, dict[str, str]]:
    stored = Run.objects.filter(pk__in=[run.pk for run in runs]).values_list("pk", "state") if runs else ()
    return {key: {name: node.status for name, node in load_outline(state).nodes.items()} for key, state in stored}
