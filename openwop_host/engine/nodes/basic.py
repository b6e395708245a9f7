"""The nodes that need nothing from outside."""

from openwop_host.engine.errors import Refusal
from openwop_host.engine.nodes.base import NodeType, Passed
from openwop_host.engine.schemas import NAME, TEXT
from openwop_host.engine.step import Step
from openwop_host.engine.workflow import Node


class Noop(NodeType):
    pure = True
    takes_any_input = True

    def start(self, step: Step) -> None:
        step.complete()


class Identity(NodeType):
    pure = True
    takes_any_input = True

    def passes_on(self, node: Node) -> dict[str, Passed]:
        return {name: Passed(name) for name in node.ports}

    def start(self, step: Step) -> None:
        step.complete(step.inputs)


class Fail(NodeType):
    pure = True
    settings = {"code": NAME, "message": TEXT}

    def start(self, step: Step) -> None:
        settings = step.settings.shown
        # The protocol lets no host invent an error code, so the author's own becomes the reason.
        message, reason = settings.get("message") or f"{step.node.name} failed.", settings.get("code", "core.fail")
        retries = step.machine.workflow.document["settings"].get("maxRetries", 0)
        step.retry_or_fail(Refusal("internal_error", message, reason=reason), attempts=retries + 1)


class RequiresMissing(NodeType):
    """Upstream's test of a node whose capability no host has."""

    fixtures_only = True

    def start(self, step: Step) -> None:
        raise Refusal("capability_not_provided", "This host does not provide conformance.never-provided.")
