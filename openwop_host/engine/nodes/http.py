"""Nodes that make an HTTP request. The driver sends it, and `receive` gets an `Answer`."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from openwop_host.engine import calls
from openwop_host.engine.calls import Answer, Request, Template
from openwop_host.engine.commands import CallHttp
from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.masking import MASK, Value, plain
from openwop_host.engine.nodes.base import NodeType
from openwop_host.engine.schemas import ANY, OBJECT, closed, integer, mapping, one_of
from openwop_host.engine.step import Step
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import Node, Workflow

_LINE: Json = {"type": "string", "maxLength": 8_192}
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "upgrade", "expect")
_SECRET_OPENING = re.compile(r"\{\{\s*secrets?\.")
_EXCERPT = 1_000
# About a quarter of an hour, so that a short outage does not waste an approval.
_PATIENT = {"maxAttempts": 12, "maxDelayMs": 300_000}


class CallsHttp(NodeType):
    """A subclass calls `call` from `start`, and gets a 2xx reply in `answered`. Retries and failures are done here."""

    settings = {
        "url": _LINE,
        "headers": mapping(_LINE) | {"maxProperties": 100},
        "variables": OBJECT,
        "timeoutMs": integer(100, 120_000),
        "retry": closed(
            maxAttempts=integer(1, 20), initialDelayMs=integer(0, 3_600_000), maxDelayMs=integer(0, 3_600_000)
        ),
        "idempotency": closed(mode=one_of("auto", "disabled")),
    }
    required: ClassVar[tuple[str, ...]] = ("url",)

    def faults(self, workflow: Workflow, node: Node) -> Iterator[Fault]:
        field, url, headers = f"{node.field}.config", node.config.get("url"), node.config.get("headers", {})
        if url is not None and (problem := calls.url_problem(calls.SECRET.split(url))):
            yield Fault(f"{field}.url", problem)
        yield from _header_faults(headers, f"{field}.headers")
        for name, text in {"url": url or "", **{f"headers.{name}": value for name, value in headers.items()}}.items():
            if _SECRET_OPENING.search(calls.SECRET.sub("", text)):
                yield Fault(f"{field}.{name}", "must write a secret as {{secrets.NAME}}, in letters, digits and _")
            elif "url" in node.ports and calls.SECRET.search(text):
                yield Fault(f"{field}.{name}", "cannot hold a secret while url is an input; put url in config")

    def call(self, step: Step, method: str, body: Any) -> None:
        """Text is sent as it is, None is no body, and anything else is JSON."""
        settings = step.settings.real

        def template(setting: str, text: str) -> Template:
            return calls.SECRET.split(text) if setting in step.node.config else [text]

        url = template("url", settings["url"])
        if problem := calls.url_problem(url):
            raise invalid("url", problem)
        refuse_faults(list(_header_faults(settings.get("headers", {}), "headers", named=not step.inputs.has_secret)))
        headers = {name: template("headers", value) for name, value in settings.get("headers", {}).items()}
        given = {name.lower() for name in headers}
        if body is not None and "content-type" not in given:
            headers["Content-Type"] = ["text/plain; charset=utf-8" if isinstance(body, str) else "application/json"]
        keying = None if settings.get("idempotency", {}).get("mode") == "disabled" else "activity-recipe"
        if "idempotency-key" in given:
            keying = "business-identity"
        retry = settings.get("retry", _PATIENT if keying and self.acts(method) else {})
        request = Request(
            method,
            calls.fill_url(url, settings.get("variables", {})),
            headers,
            body if body is None or isinstance(body, str) else dumps(body),
            settings.get("timeoutMs", 30_000),
            {
                "attempts": retry.get("maxAttempts", 3 if keying else 1),
                "first_ms": retry.get("initialDelayMs", 500),
                "longest_ms": retry.get("maxDelayMs", 8_000),
            },
            keying,
            step.inputs.has_secret,
        )
        progress = step.progress
        command = CallHttp(step.node.id, progress.activation, progress.visits, progress.attempt + 1, request)
        step.machine.commands.append(command)

    def acts(self, method: str) -> bool:
        """Whether the call carries something out, and does not only ask."""
        return False

    def receive(self, step: Step, reply: Answer) -> None:
        if reply.succeeded and not reply.failure:
            self.answered(step, _outputs(reply, step.progress.attempt + 1))
            return
        failure, status = reply.failure or _status_failure(reply), reply.status
        if failure.code == "upstream_unavailable" and (status is None or status in (408, 429) or status >= 500):
            step.retry_or_fail(failure, **reply.request.retry)
        else:
            step.fail(failure)

    def answered(self, step: Step, reply: Value) -> None:
        """`reply` has status, headers, body, durationMs, attempts and, if we made one, idempotencyKey."""
        raise NotImplementedError


class Fetch(CallsHttp):
    settings = CallsHttp.settings | {"method": one_of("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"), "body": ANY}
    outputs = ("status", "headers", "body", "durationMs", "attempts", "idempotencyKey")

    def faults(self, workflow: Workflow, node: Node) -> Iterator[Fault]:
        yield from super().faults(workflow, node)
        given = {*node.config, *node.ports}
        if "body" in given and "method" not in node.ports and node.config.get("method", "GET") in ("GET", "HEAD"):
            yield Fault(f"{node.field}.config.method", "must be POST, PUT, PATCH or DELETE to send a body")
        if calls.SECRET.search(dumps(node.config.get("body"))):
            yield Fault(f"{node.field}.config.body", "cannot hold a secret; only url and headers can")

    def acts(self, method: str) -> bool:
        return method not in ("GET", "HEAD")

    def start(self, step: Step) -> None:
        self.call(step, step.settings.real.get("method", "GET"), step.settings.real.get("body"))

    def answered(self, step: Step, reply: Value) -> None:
        step.complete(reply)


def _header_faults(headers: dict[str, str], field: str, *, named: bool = True) -> Iterator[Fault]:
    for name, value in headers.items():
        where = f"{field}.{name}" if named else field
        if not _HEADER_NAME.fullmatch(name):
            yield Fault(field, "has a name that is not a header name")
        elif name.lower() in _OUR_HEADERS:
            yield Fault(where, "is set by the server")
        elif not calls.HEADER_VALUE.fullmatch(value):
            yield Fault(where, "must be printable ASCII, with no line break")


def _outputs(reply: Answer, attempts: int) -> Value:
    real = {"status": reply.status, "headers": reply.headers, "body": reply.body}
    real |= {"durationMs": reply.duration_ms, "attempts": attempts}
    if reply.key:
        real["idempotencyKey"] = reply.key
    return Value(real, real | {"headers": MASK, "body": MASK}) if reply.request.sensitive else plain(real)


def _status_failure(reply: Answer) -> Refusal:
    said = reply.body if isinstance(reply.body, str) else dumps(reply.body)
    excerpt = {} if reply.request.sensitive else {"body": said[:_EXCERPT]}
    message = f"The receiver answered {reply.status}."
    return Refusal("upstream_unavailable", message, reason="http_status", status=reply.status, **excerpt)
