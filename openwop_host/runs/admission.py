"""Whether a workflow may be started, and with these inputs. The same for a caller's run and for a child."""

from collections.abc import Iterator
from itertools import chain, islice

import msgspec
from django.conf import settings

from identity import directory
from identity.callers import Caller
from openwop_host.engine.errors import Refusal, invalid, refuse_faults
from openwop_host.engine.inputs import input_faults, missing_inputs, routing_variables
from openwop_host.engine.nodes.dispatch import Dispatch, Parent
from openwop_host.engine.parsing import join_path
from openwop_host.engine.schemas import MAX_FAULTS
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import EVERYONE, REQUESTED_BY, Port, Workflow
from openwop_host.runs import catalogue
from openwop_host.runs.routing import Router
from openwop_host.runs.rows import Origin


def startable(workflow_id: str, origin: Origin, field: str) -> catalogue.CurrentVersion:
    if origin.workflows and workflow_id not in origin.workflows:
        raise Refusal("forbidden", f"This key is not allowed to use the workflow {workflow_id}.", field=field)
    entry = catalogue.current(workflow_id)
    if not entry:
        raise invalid(field, f"there is no workflow {workflow_id}", reason="unknown_workflow")
    if entry.dispatched and not entry.workflow.startable and not entry.workflow.fixture:
        problem = f"{workflow_id} is a step of another workflow, and does not say that it is startable"
        raise invalid(field, problem, reason="not_startable")
    if entry.switched_off:
        raise invalid(field, f"the workflow {workflow_id} is switched off", reason="inactive_workflow")
    if origin.personal and not entry.workflow.fixture and not _is_open_to(entry.startable_by, origin.requesters[0]):
        message = f"The workflow {workflow_id} has not been opened to you. An admin can add you to its startableBy."
        raise Refusal("forbidden", message, field=field, reason="not_opened_to_you")
    return _runnable(entry, field)


def origin_of(caller: Caller) -> Origin:
    personal = bool(caller.member.email) and not directory.holds_role(caller.id, "admin")
    by_form = bool(caller.member.email) and caller.lane == "session"
    return Origin([caller.id], workflows=sorted(caller.workflows), personal=personal, by_form=by_form)


def _is_open_to(refs: list[str], person: int) -> bool:
    return EVERYONE in map(str.lower, refs) or directory.holds_any(person, refs)


def worker_entry(
    parent: Workflow, workflow_id: str, origin: Origin, chosen_by_caller: bool, field: str = "workflowId"
) -> catalogue.CurrentVersion:
    """A child that a caller names must be one that they could have started themselves."""
    if chosen_by_caller:
        return startable(workflow_id, origin, field)
    if catalogue.is_built_in(parent.id):  # its default has no author who could vouch for it
        origin = msgspec.structs.replace(origin, workflows=[])
        return startable(workflow_id, origin, field)
    entry = catalogue.current(workflow_id)
    if not entry:
        raise Refusal("node_config_invalid", f"There is no workflow {workflow_id}.", reason="unknown_workflow")
    return _runnable(entry, field)


def _runnable(entry: catalogue.CurrentVersion, field: str) -> catalogue.CurrentVersion:
    workflow = entry.workflow
    if workflow.document.get("status", "active") != "active" or not workflow.document.get("isActive", True):
        raise invalid(field, f"the workflow {workflow.id} is not active", reason="inactive_workflow")
    check_definition(workflow, field)
    return entry


def check_definition(workflow: Workflow, field: str) -> None:
    if faults := catalogue.rule_faults(workflow):
        problem = f"the workflow {workflow.id} could give a wrong approval, so an admin must mend it first: {faults[0]}"
        raise invalid(field, problem, reason="unsafe_workflow")
    workflow.require(settings.INBOX_FAN_OUT)  # the settings may have been narrowed since it was loaded


def check_inputs(workflow: Workflow, given: Json, mapped: Json, field: str, origin: Origin, router: Router) -> Origin:
    """`given` comes from a caller, and `mapped` from a parent's definition. Returns the run's origin."""
    preset = given.keys() & {*workflow.defaults, *mapped} - {REQUESTED_BY}
    fixed = preset & protected_variables(workflow, (), router) if preset else set()
    faults = chain(
        input_faults(workflow, mapped | given, field, fixed), missing_inputs(workflow, mapped | given, field)
    )
    refuse_faults(list(islice(faults, MAX_FAULTS)))
    for inputs in (mapped, given):
        if REQUESTED_BY in inputs:
            person = router.requester(inputs[REQUESTED_BY])
            if not person or not person.ref.startswith("user:"):
                raise invalid(
                    join_path(field, [REQUESTED_BY]), "is no person's email, subject id or alias", reason="unknown_ref"
                )
            requesters = list(dict.fromkeys([*origin.requesters, person.id]))
            origin = msgspec.structs.replace(origin, requesters=requesters, requested_by=person.id)
    return origin


def protected_variables(workflow: Workflow, above: tuple[str, ...], router: Router) -> set[str]:
    """Including those that reach the gates of its children."""
    if workflow not in router.routing_variables:
        router.routing_variables[workflow] = routing_variables(workflow, _ports_to_children(workflow, above, router))
    return router.routing_variables[workflow]


def _ports_to_children(workflow: Workflow, above: tuple[str, ...], router: Router) -> Iterator[Port]:
    for node in workflow.nodes.values():
        if not isinstance(node.type, Parent):
            continue
        for worker_id in node.type.named_workers(workflow, node):
            entry = catalogue.current(worker_id) if worker_id not in (*above, workflow.id) else None
            routing = protected_variables(entry.workflow, (*above, workflow.id), router) if entry else set()
            fed = node.type.worker(node, worker_id).input_mapping
            yield Port("variable", None, variables={fed[name] for name in routing & fed.keys()})
            if routing and isinstance(node.type, Dispatch):
                yield from filter(None, [node.type.supervisor(workflow, node)[0].ports.get("items")])
