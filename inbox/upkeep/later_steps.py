"""The steps that requests under way have still to go through, so that a warning can count them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from identity.models import Account, Group, Role
from openwop_host.engine.nodes.policy import needs_confirmation, routed
from openwop_host.engine.nodes.routed import DEFAULT_ROLE, ELIGIBILITY
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.policy.routing import planned_steps
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import dumps
from openwop_host.engine.workflow import Workflow
from openwop_host.policies.organisation import Directory
from openwop_host.runs import catalogue, gates, models, separation
from openwop_host.runs.eligibility import Case
from openwop_host.runs.rows import Reach
from openwop_host.runs.tree import LiveRun, Tree

MOST_READ = 2_000  # requests, since each one's state is read


class LaterStep(NamedTuple):
    request_id: str
    name: str
    choices: list[Case]  # a policy's step has fallbacks, and is stuck only if they all are


@dataclass
class Ahead:
    unchecked: int
    steps: list[LaterStep] = field(default_factory=list)
    fallbacks: dict[str, list[Case]] = field(default_factory=dict)  # of the open steps of policies, by gate

    @property
    def cases(self) -> list[Case]:
        choices = [*(step.choices for step in self.steps), *self.fallbacks.values()]
        return [case for each in choices for case in each]


def look_ahead(named: Sequence[Account | Group | Role] | None) -> Ahead:
    """At the newest requests whose later steps may ask one of `named`, or anyone at all."""
    words = {each.ref.partition(":")[2] for each in named or ()}
    words |= {each.subject_id for each in named or () if isinstance(each, Account)}
    digests = models.Definition.objects.filter(fixture=False).values_list("pk", flat=True)
    asking = [each for each in digests if _may_ask_later(catalogue.compiled(each), words if named else {""})]
    runs = models.Run.objects.filter(definition__in=asking).exclude(status__in=TERMINAL).order_by("-pk")
    ids = list(runs.values_list("pk", flat=True))
    ahead = Ahead(unchecked=len(ids[MOST_READ:]))
    for run_id in ids[:MOST_READ]:
        tree = Tree()  # only read
        run = tree.peek(run_id)
        tree.router.root_id = run.row.root_id
        if policy := run.machine.workflow.policy:
            _add_planned(ahead, tree, run, policy)
        else:
            for name, who, barred in separation.later_steps(tree, run_id):
                ahead.steps.append(LaterStep(run.request_id, name, [_case(who, barred)]))
    return ahead


def _case(who: Reach, barred: set[int]) -> Case:
    return dumps(who), gates.id_list(barred), 0


def _add_planned(ahead: Ahead, tree: Tree, run: LiveRun, policy: Policy) -> None:
    state, organisation, requesters = run.machine.state, Directory(tree.router), run.origin.requesters
    barred = {*requesters, *(person for person, _ in separation.standing_accepts(run))}
    for step in planned_steps(routed(state)).values():
        confirms = needs_confirmation(policy, routed(state), step.id)
        asked = (organisation.bind(choice.parties) for choice in step.choices)
        reaches = (Reach(requesters, eligible=refs, needed=step.count, people_only=confirms) for refs in asked)
        choices, node = [_case(who, barred) for who in reaches][step.chosen :], state.node(step.id)
        if node.status == "pending" and not step.same_as:
            ahead.steps.append(LaterStep(run.request_id, step.name, choices))
        elif node.waiting_for and node.interrupt_id:
            ahead.fallbacks[node.interrupt_id] = choices[1:]


def _may_ask_later(workflow: Workflow, words: set[str]) -> bool:
    if workflow.policy:
        return True
    for node in (node for node in workflow.steps if node.incoming):
        written = dumps([node.config.get(name) for name in ELIGIBILITY]).lower() + DEFAULT_ROLE
        if not node.ports.keys().isdisjoint(ELIGIBILITY) or any(word in written for word in words):
            return True
    return any(catalogue.asks(workflow, node, same_request=True) for node in workflow.order)
