"""Serves one authenticated request with scim2-server. Only the view imports this, on first use."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from http import HTTPStatus
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from scim2_models import (
    InvalidFilterException,
    InvalidPathException,
    InvalidValueException,
    MutabilityException,
    Resource,
    ResourceType,
    SCIMException,
    UniquenessException,
)
from scim2_models.path import Comparison
from scim2_server.conditions import Conditions
from scim2_server.handler import ScimHandler
from scim2_server.requests import ScimRequest
from scim2_server.responses import ScimResponse
from scim2_server.routing import Operation
from scim2_server.service import ScimService

from identity import authority
from identity.scim import filters, groups, quirks, schema, users
from identity.scim.models import Connection, ScimGroup, ScimMember, ScimUser
from identity.scim.storage import Storage

MAX_FILTER = 1000


class Service(ScimService):
    def read_body(self, model: Any, body: bytes, content_type: str | None, scim_ctx: Any) -> Any:
        payload = quirks.plain(self.decode_body(body, content_type))
        return super().read_body(model, msgspec.json.encode(payload), content_type, scim_ctx)

    def read_search(self, resource_types: list[ResourceType], payload: Any) -> Any:
        given = payload.items() if isinstance(payload, dict) else []
        if any(name.lower() == "filter" and len(str(value)) > MAX_FILTER for name, value in given):
            raise InvalidFilterException(detail=f"A filter may have {MAX_FILTER} characters at most.")
        for name, value in given:
            if name.lower() == "filter" and isinstance(value, str):
                payload = payload | {name: quirks.plain_filter(value)}
        return super().read_search(resource_types, payload)


class Handler(ScimHandler):
    """The library patches a whole resource in memory. Members are changed in SQL instead, one operation at a time."""

    storage: Storage

    def patch(self, request: ScimRequest) -> ScimResponse:
        response = self._even_if_refused(request, super().patch) or ScimResponse(HTTPStatus.NO_CONTENT, None, {})
        wants_body = response.body or {"attributes", "excludedattributes"} & {name.lower() for name in request.query}
        return self.query(replace(request, method="GET")) if wants_body else response

    def replace(self, request: ScimRequest) -> ScimResponse:
        user, body = self._user(request), self.service.decode_body(request.body, request.header("Content-Type"))
        if user and isinstance(body, dict) and not any(body[name] for name in body if name.lower() == "externalid"):
            kept = {name: value for name, value in body.items() if name.lower() != "externalid"}  # Okta leaves it out
            request = replace(request, body=msgspec.json.encode(kept | {"externalId": user.identity.key}))
        return self._even_if_refused(request, super().replace) or self.query(replace(request, method="GET"))

    def _user(self, request: ScimRequest) -> ScimUser | None:
        target = self.service.route(request, Operation.replace if request.method == "PUT" else Operation.patch)
        kind = self.service.resource_type_at(target.endpoint or "")
        return self.storage.row(kind, target.resource_id) if kind.name == "User" else None

    def _even_if_refused(
        self, request: ScimRequest, change: Callable[[ScimRequest], ScimResponse]
    ) -> ScimResponse | None:
        """A leaver leaves whatever else is wrong with the request. None if nothing but that was applied."""
        try:
            with transaction.atomic():
                return change(request)
        except (SCIMException, ValidationError, IntegrityError) as error:
            body = self.service.decode_body(request.body, request.header("Content-Type"))
            if not (quirks.deactivates(body) and (user := self._user(request))):
                raise
            users.deactivate(user, despite=" ".join(getattr(error, "messages", [str(error)])))
            return None

    def patch_resource(
        self, resource_type: ResourceType, resource_id: str, patch_op: Any, conditions: Conditions
    ) -> Resource[Any]:
        if resource_type.name != "Group":
            user = self.storage.row(resource_type, resource_id)
            steps = _settle_manager(user, patch_op.operations)
            patch_op = patch_op.model_copy(update={"operations": steps})
            return super().patch_resource(resource_type, resource_id, patch_op, conditions)
        row = self.storage.row(resource_type, resource_id)
        group = self.storage.resource(resource_type, row, with_members=False)
        others = []
        for operation in patch_op.operations:
            binding = operation.path and operation.path.resolve()
            if binding and binding.field_name == "members":
                _change_members(row, type(group), operation)
            else:
                others.append(operation)
        if self.service.apply_patch(group, patch_op.model_copy(update={"operations": others}), conditions):
            groups.update(row, name=group.display_name, external_id=group.external_id)
        return group


def _settle_manager(row: ScimUser, operations: list[Any]) -> list[Any]:
    """The library filters only lists. Entra adds the new manager and removes the old one by name, in either order."""
    steps, manager, path = [], row.manager_value, f"{quirks.ENTERPRISE}:manager"
    for step in operations:
        if str(step.path).startswith(f"{path}["):
            named = step.path.value_filter
            if not (isinstance(named, Comparison) and named.op == "eq" and named.attr_path.attr.lower() == "value"):
                raise InvalidPathException(detail='Remove a manager with manager or manager[value eq "ID"].')
            if named.value != manager:
                continue
            step = step.model_copy(update={"path": type(step.path)(path)})
        if str(step.path) == path:
            manager = step.value.get("value") if isinstance(step.value, dict) else None
        steps.append(step)
    return steps


def _change_members(row: ScimGroup, model: Any, operation: Any) -> None:
    selection = operation.path.value_filter
    if len(operation.path.parts) > 1 or (selection and operation.op != "remove"):
        raise InvalidPathException(detail="A member can be added or removed, but not edited.")
    if selection:
        if len(operation.path) > MAX_FILTER:
            raise InvalidFilterException(detail=f"A filter may have {MAX_FILTER} characters at most.")
        condition = filters.Condition(ScimMember, model, "members").visit(selection)
        groups.remove_members(row, row.members.filter(condition))
        return
    ids = [member["value"] for member in operation.value or []]
    if operation.op == "add":
        groups.add_members(row, ids)
    elif operation.op == "replace" or operation.value is None:
        groups.set_members(row, ids)
    else:
        groups.remove_members(row, groups.memberships_of(row, ids))


@cache
def _service() -> Service:
    return Service(schema.provider())


def _refusal(error: ValidationError) -> SCIMException:
    causes = [cause for field in error.update_error_dict({}).values() for cause in field]
    kinds = {"unique": UniquenessException, "fixed": MutabilityException}
    return kinds.get(causes[0].code or "", InvalidValueException)(detail=" ".join(error.messages))


def serve(connection: Connection, **fields: Any) -> ScimResponse:
    service, request = _service(), ScimRequest(**fields)
    handler = Handler(service, Storage(connection, service.provider))
    try:
        if request.method == "GET" or request.path.endswith("/.search"):
            return handler.handle(request)
        with authority.change():
            # Providers send requests side by side, and a PATCH that read a user earlier must not undo a deactivation.
            Connection.objects.select_for_update().get(pk=connection.pk)
            return handler.handle(request)
    except ValidationError as error:
        return service.error_response(_refusal(error))
    except IntegrityError:
        return service.error_response(UniquenessException(detail="Another request has just taken one of these values."))
    except SCIMException as error:
        return service.error_response(error)
