"""`@operation` says what a view's method takes and answers. Dispatch and the OpenAPI document both read it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from openwop_host.engine.errors import invalid
from openwop_host.engine.schemas import STRING, Schema
from openwop_host.engine.values import Json

JSON = "application/json"
Method = TypeVar("Method", bound=Callable[..., Any])

# Stored idempotency records and issued cursors are bound to these. Any other operation uses its id.
_FIRST_NAMES = {
    "createRun": "Runs",
    "listRuns": "Runs",
    "cancelRun": "Cancel",
    "pauseRun": "Pause",
    "resumeRun": "Resume",
    "bulkCancelRuns": "BulkCancel",
    "forkRun": "Fork",
    "resolveInterruptByRun": "Resolve",
    "resolveInterruptByToken": "ByToken",
    "registerWebhook": "Webhooks",
    "unregisterWebhook": "Webhook",
    "listWebhookDeadLetters": "DeadLetters",
    "listApprovals": "Approvals",
    "listRunApprovals": "RunApprovals",
    "answerQuestion": "Answers",
    "uploadAttachment": "Attachments",
}


class Reply(NamedTuple):
    status: int
    description: str
    schema: Json | None = None
    media_type: str = JSON


@dataclass
class Operation:
    id: str  # never changed, since clients and stored records know it
    scopes: list[list[str]]  # a key needs all of any one of these lists
    replies: Sequence[Reply]
    parameters: Sequence[OpenApiParameter] = ()
    body: Schema | None = None  # what `ApiView.body` checks
    request: dict[str, Json] | None = None  # the body by media type, where the view checks more than `body`
    example: Json | None = None  # of the body
    refusals: str = ""  # error codes, beyond those that follow from the rest
    paged: bool = False  # the reply's schema is that of one item
    repeatable: bool = True  # false for a change that ignores Idempotency-Key

    @property
    def stored_name(self) -> str:
        return _FIRST_NAMES.get(self.id, self.id)


def operation(operation_id: str, scope: str, *replies: Reply, **more: Any) -> Callable[[Method], Method]:
    """`scope` may join several with `and` and `or`. The method's docstring is the summary and the description."""
    scopes = [choice.replace(" and ", " ").split() for choice in scope.split(" or ")]

    def describe(method: Method) -> Method:
        method.operation = Operation(operation_id, scopes, replies, **more)  # type: ignore[attr-defined]
        return method

    return describe


def query(name: str, schema: Json, description: str, **more: Any) -> OpenApiParameter:
    return OpenApiParameter(name, schema, description=description, **more)


def header(name: str, description: str, schema: Json = STRING, **more: Any) -> OpenApiParameter:
    """Of the request, unless `response` lists the statuses that carry it."""
    return OpenApiParameter(name, schema, "header", description=description, **more)


class Number(OpenApiParameter):
    """A whole number in the query, required unless it has a default. One above `highest` counts as `highest`."""

    def __init__(self, name: str, lowest: int, highest: int, default: int | None, description: str) -> None:
        schema = {"type": "integer", "minimum": lowest}
        super().__init__(name, schema, required=default is None, default=default, description=description)
        self.lowest, self.highest = lowest, highest

    def read(self, request: Request) -> int:
        text = request.query_params.get(self.name)
        if text is None:
            if self.required:
                raise invalid(self.name, "is required")
            return self.default
        if not re.fullmatch(r"-?[0-9]{1,18}", text) or int(text) < self.lowest:
            raise invalid(self.name, f"must be a whole number, {self.lowest} or more")
        return min(int(text), self.highest)


UNCHANGED = Reply(304, "Nothing has changed.")
CONDITIONAL = (
    header("If-None-Match", "An `ETag` from an earlier reply."),
    header("ETag", "Send it back in `If-None-Match`.", response=[200, 304]),
)
