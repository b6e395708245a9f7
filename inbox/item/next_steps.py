"""What a grant sets off.

Only names and addresses written in the definition are used, so no input, secret or sensitive value can show.
"""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from inbox import readable
from openwop_host.engine.nodes.routed import Routed
from openwop_host.engine.nodes.supervisor import Supervisor
from openwop_host.engine.workflow import Node, Workflow
from openwop_host.runs import catalogue, rows
from openwop_host.runs.models import Dispatch
from openwop_host.runs.rows import GateRow


class Effect(NamedTuple):
    name: str
    does: str
    certain: bool


def of(gate: GateRow) -> dict[str, Any]:
    run = rows.get_run(gate.run_id, with_state=False)
    assert run, "a gate's run is never deleted"
    workflow = catalogue.compiled(run.definition_id)
    return {"workflow_name": _name(workflow), "effects": _after(workflow, gate.node_id), "parent": _parent(gate)}


def _name(workflow: Workflow) -> str:
    return readable.unmasked(workflow.document.get("name", workflow.id))


def _parent(gate: GateRow) -> dict[str, Any] | None:
    """From the dispatch's counters and the parent's definition. A large parent's state is never read."""
    if not (above := rows.dispatch_ids(gate.lineage)):
        return None
    columns = ("node_id", "total", "completed", "bad", "run__definition_id")
    node_id, total, completed, bad, digest = Dispatch.objects.values_list(*columns).get(pk=above[-1])
    workflow = catalogue.compiled(digest)
    effects = _after(workflow, node_id)
    for source in (workflow.nodes[edge.source] for edge in workflow.nodes[node_id].incoming):
        # A supervisor with no list of items has another turn, and what follows the dispatch waits for its last.
        if isinstance(source.type, Supervisor) and "items" not in {*source.config, *source.ports}:
            turn = Effect(readable.unmasked(source.name), _does(source) or _("Chooses what happens next"), True)
            effects = [turn, *(effect._replace(certain=False) for effect in effects)]
    return {"name": _name(workflow), "total": total, "ended": completed + bad, "effects": effects}


def _after(workflow: Workflow, node_id: str) -> list[Effect]:
    """What follows a node's success, as far as the next steps that wait for people."""
    reached, effects = {node_id: True}, []
    for node in workflow.order:
        edges = [edge for edge in node.incoming if edge.source in reached and edge.rule != "any_failed"]
        if node.id == node_id or not edges:
            continue
        certain = len(edges) == len(node.incoming) and all(reached[e.source] and not e.condition for e in edges)
        if node.document.get("disabled"):
            certain = False
        elif does := _does(node):
            effects.append(Effect(readable.unmasked(node.name), readable.unmasked(does), certain))
        if not (isinstance(node.type, Routed) and node.type.always_asks):
            reached[node.id] = certain
    return effects


def _does(node: Node) -> str:
    """Empty for a step that only moves data or chooses a path."""
    match node.document["typeId"]:
        case "core.openwop.http.fetch":
            method = "HTTP" if "method" in node.ports else node.config.get("method", "GET")
            return _("Sends %(method)s to %(host)s") % {"method": method, "host": _host(node)}
        case "core.orchestrator.supervisor" if "url" in node.config or "url" in node.ports:
            return _("Asks the agent at %(host)s what to do next") % {"host": _host(node)}
        case "core.approvalGate":
            return _("Asks for another approval")
        case "core.clarificationGate":
            return _("Asks people some questions")
        case "core.interrupt":
            return _("Waits for a reply")
        case "core.delay":
            return _("Waits for a set time")
        case "core.subWorkflow":
            return _("Starts the workflow %(id)s") % {"id": node.config["workflowId"]}
        case "core.dispatch":
            return _("Starts other workflows")
        case "core.fail":
            return _("Ends it as failed")
    return ""


def _host(node: Node) -> str:
    """Never the path or the query, which often hold a token."""
    host = urlsplit(node.config.get("url", "")).hostname
    return host if host and "{" not in host else _("an address that the request supplies")
