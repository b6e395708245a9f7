"""Serves one authenticated request with scim2-server. Only the view imports this, on first use."""

from dataclasses import replace
from functools import cache
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import IntegrityError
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
from scim2_server.conditions import Conditions
from scim2_server.handler import ScimHandler
from scim2_server.requests import ScimRequest
from scim2_server.responses import ScimResponse
from scim2_server.service import ScimService

from identity import authority
from identity.scim import filters, groups, quirks, schema
from identity.scim.models import Connection, ScimGroup, ScimMember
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
        return super().read_search(resource_types, payload)


class Handler(ScimHandler):
    """The library patches a whole resource in memory. Members are changed in SQL instead, one operation at a time."""

    storage: Storage

    def patch(self, request: ScimRequest) -> ScimResponse:
        response = super().patch(request)
        return self.query(replace(request, method="GET")) if response.body else response

    def patch_resource(
        self, resource_type: ResourceType, resource_id: str, patch_op: Any, conditions: Conditions
    ) -> Resource[Any]:
        if resource_type.name != "Group":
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
