"""The nodes that wait for an answer rather than for a vote."""

from collections.abc import Iterable
from dataclasses import replace

from openwop_host.engine.commands import Resolution
from openwop_host.engine.errors import Fault, Refusal, refuse_faults
from openwop_host.engine.gate_settings import GateSettings
from openwop_host.engine.masking import MASK, Value, gather, plain
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.nodes.routed import WORDING, Routed
from openwop_host.engine.schemas import (
    ANY,
    DURATION,
    NAME,
    OBJECT,
    STRING,
    TEXT,
    Schema,
    array,
    closed,
    one_of,
    schema_faults,
)
from openwop_host.engine.step import Step
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import Node, Workflow

_QUESTIONS = array(closed("id", "question", id=NAME, question=TEXT | {"minLength": 1}, schema=OBJECT), 1, 100)
_DATA = {
    "external-event": Schema(closed("eventType", "correlation", eventType=STRING, correlation=OBJECT)),
    "custom": Schema(closed("customKind", customKind=NAME, payload=ANY)),
}


def take_answer(step: Step, resolution: Resolution) -> None:
    """End the wait. Raises if it ended without an answer."""
    step.end_wait(resolution, resumes=resolution.outcome == "answered")
    if resolution.outcome != "answered":
        raise Refusal("run_timeout", "No answer came before the deadline.", reason="timeout")


class ClarificationGate(Routed):
    settings = Routed.settings | WORDING | {"questions": _QUESTIONS, "contextType": NAME, "resumeSchema": OBJECT}
    required = ("questions",)
    outputs = ("answers", "answeredBy")
    config_only = (*Routed.config_only, "resumeSchema")

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        yield from _question_faults(node.config.get("questions", []), f"{node.field}.config.questions")
        yield from schema_faults(node.config.get("resumeSchema", {}), f"{node.field}.config.resumeSchema")

    def start(self, step: Step) -> None:
        real, shown = step.settings
        refuse_faults(list(_question_faults(real["questions"], "questions")))
        if not isinstance(shown["questions"], list):
            raise Refusal("node_config_invalid", "The questions are sensitive, so nobody could be shown them.")
        step.suspend(
            "clarification",
            {name: shown[name] for name in ("questions", "contextType") if name in shown},
            routing=self.routing(step.node, step.settings),
            timeout_ms=real.get("timeoutMs", 0),
            resume_schema=real.get("resumeSchema"),
            settings=GateSettings(shown.get("title"), shown.get("description")),
        )

    def resolve(self, step: Step, resolution: Resolution) -> None:
        take_answer(step, resolution)
        answers = {entry["id"]: entry["answer"] for entry in resolution.resume_value["answers"]}
        step.complete(plain({"answers": answers, "answeredBy": resolution.votes[-1]["voter"]}))


def _question_faults(questions: list[Json], field: str) -> Iterable[Fault]:
    if len({question["id"] for question in questions}) < len(questions):
        yield Fault(field, "must each have an id of their own")
    for index, question in enumerate(questions):
        if "schema" in question:
            yield from schema_faults(question["schema"], f"{field}[{index}].schema")


class Interrupt(NodeType):
    """Waits for a program."""

    settings = {"kind": one_of(*_DATA), "data": OBJECT, "timeoutMs": DURATION, "resumeSchema": OBJECT}
    required = ("kind", "data")
    outputs = ("resumeValue",)
    config_only = ("kind", "resumeSchema")
    can_be_disabled = False

    def faults(self, workflow: Workflow, node: Node) -> Iterable[Fault]:
        if "data" in node.config:
            yield from _DATA[node.config["kind"]].faults(node.config["data"], f"{node.field}.config.data")
        yield from schema_faults(node.config.get("resumeSchema", {}), f"{node.field}.config.resumeSchema")

    def start(self, step: Step) -> None:
        real, shown = step.settings
        _DATA[real["kind"]].check(real["data"], "data")
        if _DATA[real["kind"]].faults(shown["data"]):
            raise Refusal("node_config_invalid", "Only single values inside `data` can be sensitive.")
        correlation = real["data"].get("correlation", {})
        hidden = [key for key, value in correlation.items() if shown["data"]["correlation"][key] != value]
        step.suspend(
            real["kind"],
            shown["data"],
            timeout_ms=real.get("timeoutMs", 0),
            resume_schema=real.get("resumeSchema"),
            kept={"correlation": correlation, "hidden": hidden},
        )

    def resolve(self, step: Step, resolution: Resolution) -> None:
        # An event repeats its correlation, and so would show whatever of that is sensitive.
        hidden = step.progress.kept["hidden"]
        event = resolution.resume_value
        shown = event | dict.fromkeys(hidden, MASK) if hidden and isinstance(event, dict) else event
        take_answer(step, replace(resolution, resume_value=shown))
        step.complete(gather({"resumeValue": Value(event, shown)}))
