"""How an operation is described, and how that becomes OpenAPI. Its scopes and its need of a key come from its view."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from openwop_host.api import errors, idempotency
from openwop_host.api.base import ApiView, ProtocolView
from openwop_host.engine.schemas import ID, NAME, STRING, one_of
from openwop_host.engine.values import Json

JSON = "application/json"
SCHEMAS: dict[str, Json] = {}


def named(name: str, schema: Json) -> Json:
    """Lists a schema among the document's components, and returns a reference to it."""
    SCHEMAS[name] = schema
    return {"$ref": f"#/components/schemas/{name}"}


def told(schema: Json, description: str) -> Json:
    return schema | {"description": description}


def refined(schema: Json, **members: Json) -> Json:
    """An object's schema, with more said of some members: what a view checks after the schema."""
    known = schema["properties"]
    return schema | {"properties": known | {name: known[name] | more for name, more in members.items()}}


def query(name: str, schema: Json, description: str, *, required: bool = False) -> Json:
    return {"name": name, "in": "query", "required": required, "description": description, "schema": schema}


def header(name: str, schema: Json, description: str) -> Json:
    return query(name, schema, description) | {"in": "header"}


def whole(lowest: int, default: int) -> Json:
    """As `ApiView.number` reads one. It clamps a large number, so there is no maximum."""
    return {"type": "integer", "minimum": lowest, "default": default}


def reply(description: str, schema: Json | None = None, media_type: str = JSON, **headers: str) -> Json:
    described = {name.replace("_", "-"): {"description": text, "schema": STRING} for name, text in headers.items()}
    content = {} if schema is None else {"content": {media_type: {"schema": schema}}}
    return {"description": description, **content, "headers": described}


CURSOR = query("cursor", STRING, "From the page before.")
PAGING = (query("limit", whole(1, 50), "How many to return. More than 100 counts as 100."), CURSOR)
_IN_PATH = {
    "runId": (STRING, "The run's whole id, with its slash written `~2F` or `%2F`."),
    "webhookId": (STRING, "The webhook's whole id, with its slash written `~2F` or `%2F`."),
    "nodeId": (ID, "The node that is waiting. In the built-in workflow `approval` it is `gate`."),
    "workflowId": (ID, "The workflow's id."),
    "artifactId": (NAME, "The node's id, unless the gate sets an `artifactId`."),
    "token": (STRING, "From a callback, or from `createInterruptToken`."),
    "approvalId": (STRING, "The item's `id`."),
    "attachmentId": (STRING, "The `id` of one of the item's `attachments`."),
}
_VERSION = header("OpenWOP-Version", STRING | {"pattern": r"^2(\.[0-9]+)*$"}, "Only the major counts.")
_IDEMPOTENCY_KEY = header(
    "Idempotency-Key",
    STRING | {"pattern": "^[A-Za-z0-9._~-]{{{},{}}}$".format(*idempotency.KEY_LENGTHS)},
    "Makes the call safe to repeat: for 48 hours a repeat gets the first answer.",
)
ERROR = named(
    "Error",
    {
        "type": "object",
        "required": ["error", "message"],
        "additionalProperties": False,
        "properties": {
            "error": told(one_of(*errors.STATUS), "The code, which fixes the status."),
            "message": told(STRING | {"minLength": 1}, "For a person to read."),
            "details": {
                "type": "object",
                "properties": {
                    "field": told(STRING, "The input at fault."),
                    "faults": told({"type": "array"}, "Every fault, when there are several."),
                    "reason": told(STRING, "A finer cause."),
                    "correlationId": told(STRING, "Finds the failure in the server's log."),
                },
            },
        },
    },
)


@dataclass(frozen=True)
class Operation:
    id: str
    route: str  # such as "GET /runs/{runId}"
    view: type[ApiView]
    summary: str
    replies: dict[int, Json]
    description: str = ""
    parameters: Sequence[Json] = ()
    body: Json | None = None
    example: Json | None = None  # of the body
    other_bodies: dict[str, Json] = field(default_factory=dict)  # by media type
    refusals: str = ""  # error codes, beyond those that follow from the rest
    also_needs: Sequence[str] = ()  # scopes that the view checks by itself
    repeatable: bool = True  # false for a change that ignores Idempotency-Key

    @property
    def method(self) -> str:
        return self.route.split()[0]

    @property
    def path(self) -> str:
        return self.route.split()[1]

    @property
    def _in_protocol(self) -> bool:
        return issubclass(self.view, ProtocolView)

    @property
    def _takes_idempotency_key(self) -> bool:
        return self.method in ("POST", "DELETE") and self.repeatable

    def describe(self, tag: str) -> Json:
        optional = {"description": self.description, "requestBody": self._request_body()}
        return {
            "operationId": self.id,
            "tags": [tag],
            "summary": self.summary,
            "security": self._security(),
            "parameters": self._parameters(),
            **{name: value for name, value in optional.items() if value},
            "responses": self._responses(),
        }

    def _security(self) -> list[Json]:
        if not self.view.needs_key:
            return []
        choices = self.view.scopes.get(self.method, "").split()
        return [{"apiKey": [scope, *self.also_needs]} for scope in choices] or [{"apiKey": []}]

    def _parameters(self) -> list[Json]:
        names = re.findall(r"{(\w+)}", self.path)
        return [
            *(query(name, *_IN_PATH[name], required=True) | {"in": "path"} for name in names),
            *self.parameters,
            *([_IDEMPOTENCY_KEY] if self._takes_idempotency_key else []),
            *([_VERSION] if self._in_protocol else []),
        ]

    def _request_body(self) -> Json | None:
        content = {JSON: {"schema": self.body} | ({"example": self.example} if self.example else {})}
        content = (content if self.body else {}) | {kind: {"schema": s} for kind, s in self.other_bodies.items()}
        required = bool(self.other_bodies or (self.body and self.body.get("required")))
        return {"required": required, "content": content} if content else None

    def _codes(self) -> set[str]:
        implied = {
            "validation_error internal_error service_unavailable": True,
            "unauthenticated credential_revoked rate_limited": self.view.needs_key,
            "forbidden": self.view.scopes,
            "not_found": "{" in self.path,
            "id_tenant_mismatch": "{runId}" in self.path or "{webhookId}" in self.path,
            "protocol_version_unsupported protocol_version_mismatch": self._in_protocol,
            "payload_too_large unsupported_media_type": self.body,
            "idempotency_key_invalid idempotency_key_mismatch": self._takes_idempotency_key,
            self.refusals: True,
        }
        return {code for codes, applies in implied.items() if applies for code in codes.split()}

    def _responses(self) -> Json:
        by_status: dict[int, list[str]] = {}
        for code in sorted(self._codes()):
            by_status.setdefault(errors.STATUS[code], []).append(code)
        refusals = {status: _refusal(status, codes) for status, codes in by_status.items()}
        shared: Json = {}
        if self._in_protocol:
            shared["OpenWOP-Version"] = {"description": "The contract used.", "required": True, "schema": STRING}
        if self._takes_idempotency_key:
            shared["OpenWOP-Idempotent-Replay"] = {"description": "On a repeated answer.", "schema": one_of("true")}
        return {
            str(status): each | {"headers": each["headers"] | shared}
            for status, each in sorted((self.replies | refusals).items())
        }


def _refusal(status: int, codes: list[str]) -> Json:
    headers = {"WWW-Authenticate": "`Bearer`"} if status == 401 else {}
    if set(codes) & set(errors.PASSING):
        headers["Retry-After"] = "Seconds to wait before trying again."
    text = f"{HTTPStatus(status).phrase}: {', '.join(f'`{code}`' for code in codes)}"
    return reply(text, ERROR | {"properties": {"error": one_of(*codes)}}, JSON, **headers)


SECTIONS: dict[str, Sequence[Operation]] = {}


def register(tag: str, *operations: Operation) -> None:
    SECTIONS[tag] = operations
