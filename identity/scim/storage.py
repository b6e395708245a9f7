"""One connection's users and groups, as scim2-server reads and writes them."""

from typing import Any

from django.db.models import Q, QuerySet
from scim2_models import (
    NotFoundException,
    NotImplementedException,
    Resource,
    ResourceType,
    ResponseParameters,
    ScimProvider,
    SearchRequest,
)
from scim2_server.storage import ScimStorage, SearchPage

from identity.scim import filters, groups, users
from identity.scim.models import Connection, ScimGroup, ScimUser
from identity.scim.quirks import UNSTORABLE


def member_ids(resource: Any) -> list[str]:
    return [member.value for member in resource.members or []]


def _document(user: Resource[Any]) -> users.Document:
    document = user.model_dump(mode="json", exclude_none=True)
    return {name: value for name, value in document.items() if name not in ("id", "meta", "schemas")}


def _wants_members(parameters: ResponseParameters[Any] | None) -> bool:
    if parameters and parameters.attributes:
        return any(path.parts[:1] and path.parts[0].lower() == "members" for path in parameters.attributes)
    excluded = (parameters and parameters.excluded_attributes) or []
    return not any(path.attr.lower() == "members" for path in excluded)


class Storage(ScimStorage):
    def __init__(self, connection: Connection, provider: ScimProvider) -> None:
        self.connection = connection
        self.provider = provider

    def _rows(self, kind: ResourceType) -> QuerySet[Any]:
        if kind.name == "Group":
            return ScimGroup.objects.filter(connection=self.connection)
        # Naming the provider lets a filter on externalId use the index of link keys.
        return ScimUser.objects.filter(connection=self.connection, identity__provider=self.connection.provider_id)

    def row(self, kind: ResourceType, resource_id: str | None) -> Any:
        row = None if UNSTORABLE.search(resource_id or "") else self._rows(kind).filter(scim_id=resource_id).first()
        if row is None:
            raise NotFoundException(detail=f"This connection has no such {str(kind.name).lower()}.")
        row.connection = self.connection
        return row

    def resource(self, kind: ResourceType, row: ScimUser | ScimGroup, *, with_members: bool = True) -> Any:
        if isinstance(row, ScimUser):
            document = row.document
        else:
            document = {"displayName": row.display_name, "externalId": row.external_id}
            if with_members:
                ids = row.members.order_by("user_id").values_list("user__scim_id", flat=True)
                document["members"] = [{"value": user, "$ref": f"Users/{user}"} for user in ids]
        meta = {"resourceType": kind.name, "created": row.created_at, "lastModified": row.modified_at}
        model: Any = self.provider.model_for(kind)
        return model.model_validate({**document, "id": row.scim_id, "meta": meta})

    def get(self, resource_type: ResourceType, resource_id: str, *, response_parameters: Any = None) -> Resource[Any]:
        row = self.row(resource_type, resource_id)
        return self.resource(resource_type, row, with_members=_wants_members(response_parameters))

    def search(
        self, resource_types: list[ResourceType], search_request: SearchRequest[Any], *, position: Any = None
    ) -> SearchPage:
        if search_request.sort_by and len(resource_types) > 1:
            raise NotImplementedException(detail="Sort /Users and /Groups separately.")
        total, found = 0, []
        with_members = _wants_members(search_request)
        for kind in resource_types:
            rows, model = self._rows(kind), self.provider.model_for(kind)
            wanted = search_request.filter
            rows = rows.filter(filters.Condition(rows.model, model).visit(wanted.ast) if wanted else Q())
            rows = rows.order_by(*filters.ordering(rows.model, model, search_request))
            size = rows.count()
            # The part of the page that falls among this kind's rows.
            start, stop = (
                min(max((index or 0) - total, 0), size)
                for index in (search_request.start_index_0, search_request.stop_index_0)
            )
            found += [self.resource(kind, row, with_members=with_members) for row in rows[start:stop]]
            total += size
        return SearchPage(total, found)

    def create(self, resource_type: ResourceType, resource: Any) -> Resource[Any]:
        if resource_type.name == "User":
            return self.resource(resource_type, users.create(self.connection, _document(resource)))
        row = groups.create(self.connection, name=resource.display_name, external_id=resource.external_id)
        groups.add_members(row, member_ids(resource))
        return self.resource(resource_type, row)

    def update(self, resource_type: ResourceType, resource: Any, *, expected_version: Any = None) -> Resource[Any]:
        row = self.row(resource_type, resource.id)
        if isinstance(row, ScimUser):
            users.update(row, _document(resource))
        else:
            groups.update(row, name=resource.display_name, external_id=resource.external_id)
            groups.set_members(row, member_ids(resource))
        return self.resource(resource_type, row)

    def delete(self, resource_type: ResourceType, resource_id: str, *, expected_version: Any = None) -> None:
        row = self.row(resource_type, resource_id)
        if isinstance(row, ScimUser):
            users.delete(row)
        else:
            groups.delete(row)
