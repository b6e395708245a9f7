"""Tells drf-spectacular what `@operation` says. It is loaded when the document is first asked for."""

import inspect
from functools import cache
from http import HTTPStatus
from typing import Any

from django.conf import settings
from drf_spectacular import generators, openapi
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse

from openwop_host.api import errors, idempotency, shapes
from openwop_host.api.base import ProtocolView
from openwop_host.api.operations import JSON, Operation, header
from openwop_host.engine.schemas import ID, NAME, STRING, one_of
from openwop_host.engine.values import Json

_IN_PATH = {
    "run_id": (STRING, "The run's whole id, with its slash written `~2F` or `%2F`."),
    "webhook_id": (STRING, "The webhook's whole id, with its slash written `~2F` or `%2F`."),
    "node_id": (ID, "The node that is waiting. In the built-in workflow `approval` it is `gate`."),
    "workflow_id": (ID, "The workflow's id."),
    "artifact_id": (NAME, "The node's id, unless the gate sets an `artifactId`."),
    "token": (STRING, "From a callback, or from `createInterruptToken`."),
    "approval_id": (STRING, "The item's `id`."),
    "attachment_id": (STRING, "The `id` of one of the item's `attachments`."),
}
_VERSIONED = (
    header("OpenWOP-Version", "Only the major counts.", pattern=r"^2(\.[0-9]+)*$"),
    header("OpenWOP-Version", "The contract used.", required=True, response=True),
)
_REPEATABLE = (
    header(
        "Idempotency-Key",
        "Makes the call safe to repeat: for 48 hours a repeat gets the first answer.",
        pattern="^[A-Za-z0-9._~-]{{{},{}}}$".format(*idempotency.KEY_LENGTHS),
    ),
    header("OpenWOP-Idempotent-Replay", "On a repeated answer.", one_of("true"), response=True),
)
_KEY = {"type": "http", "scheme": "bearer", "description": "An API key. Each operation lists the scopes it needs."}


@cache
def document() -> Json:
    """Shared between callers, so not to be changed."""
    found = generators.SchemaGenerator(urlconf=settings.API_URLCONF).get_schema(public=True)
    return found | {"components": {"securitySchemes": {"apiKey": _KEY}, "schemas": shapes.COMPONENTS}}


def name_approvals(endpoints: list[Any]) -> list[Any]:
    """What the code calls a gate, clients know as an approval."""
    return [(path.replace("{gate_id}", "{approval_id}"), *rest) for path, *rest in endpoints]


class AutoSchema(openapi.AutoSchema):
    view: Any

    def get_operation(self, path: str, path_regex: str, path_prefix: str, method: str, registry: Any) -> Any:
        self.operation: Operation = self.view.operations[method]
        self.repeatable = method in ("POST", "DELETE") and self.operation.repeatable
        self.summary, _, self.about = (inspect.getdoc(getattr(self.view, method.lower())) or "").partition("\n\n")
        described: Any = super().get_operation(path, path_regex, path_prefix, method, registry)
        if bodies := self.get_request_serializer():  # no body at all is read as an empty object
            described["requestBody"]["required"] = len(bodies) > 1 or bool(bodies[JSON].get("required"))
        return described

    def get_operation_id(self) -> str:
        return self.operation.id

    def get_summary(self) -> str:
        return self.summary.removesuffix(".")

    def get_description(self) -> str:  # type: ignore[override]
        scope = " or ".join(" and ".join(f"`{scope}`" for scope in scopes) for scopes in self.operation.scopes)
        return self.about.replace("\n", " ") + (f"\n\nScope: {scope}" if scope else "")  # the page shows no `security`

    def get_tags(self) -> list[str]:
        return [self.view.tag]

    def get_auth(self) -> list[Json]:
        return [{"apiKey": scopes} for scopes in self.operation.scopes if self.view.authentication_classes]

    def get_examples(self) -> list[OpenApiExample]:
        return [OpenApiExample("Example", self.operation.example, request_only=True)] if self.operation.example else []

    def get_request_serializer(self) -> Any:
        return self.operation.request or ({JSON: self.operation.body.source} if self.operation.body else {})

    def get_override_parameters(self) -> list[Any]:
        in_path = ((name, *about) for name, about in _IN_PATH.items() if f"{{{name}}}" in self.path)
        passing = [errors.STATUS[code] for code in self._codes() if code in errors.PASSING]
        return [
            *(OpenApiParameter(name, schema, "path", description=text) for name, schema, text in in_path),
            *((self.view.pagination_class.size, self.view.pagination_class.cursor) if self.operation.paged else ()),
            *self.operation.parameters,
            *(_REPEATABLE if self.repeatable else ()),
            *(_VERSIONED if isinstance(self.view, ProtocolView) else ()),
            header("WWW-Authenticate", "`Bearer`", response=[401]),
            header("Retry-After", "Seconds to wait before trying again.", response=passing),
        ]

    def get_response_serializers(self) -> Any:
        replies, codes = {}, sorted(self._codes())
        for status, text, schema, media_type in self.operation.replies:
            if self.operation.paged:
                schema = self.view.pagination_class().get_paginated_response_schema(schema)
            replies[status, media_type] = OpenApiResponse(schema, text)
        for status in sorted({errors.STATUS[code] for code in codes}):
            its = [code for code in codes if errors.STATUS[code] == status]
            text = f"{HTTPStatus(status).phrase}: {', '.join(f'`{code}`' for code in its)}"
            replies[status, JSON] = OpenApiResponse(shapes.ERROR | {"properties": {"error": one_of(*its)}}, text)
        return replies

    def _codes(self) -> set[str]:
        implied = {
            "validation_error internal_error service_unavailable": True,
            "unauthenticated credential_revoked rate_limited": self.view.authentication_classes,
            "forbidden": self.operation.scopes[0],
            "not_found": "{" in self.path,
            "id_tenant_mismatch": "{run_id}" in self.path or "{webhook_id}" in self.path,
            "protocol_version_unsupported protocol_version_mismatch": isinstance(self.view, ProtocolView),
            "payload_too_large unsupported_media_type": JSON in self.get_request_serializer(),
            "idempotency_key_invalid idempotency_key_mismatch": self.repeatable,
        }
        return set(" ".join([self.operation.refusals, *(codes for codes in implied if implied[codes])]).split())
