"""What the discovery endpoints announce: the standard schemas, narrowed to what is really kept."""

from typing import Any

from scim2_models import ResourceType, Schema, ScimPolicy, ScimProvider, ServiceProviderConfig
from scim2_server.utils import load_json_resource

MAX_RESULTS = 200

_EXTERNAL_ID = {
    "name": "externalId",
    "description": "The provider's opaque, permanent id for the person, which sign-in must assert too.",
    "type": "string",
    "multiValued": False,
    "required": True,
    "caseExact": True,
    "mutability": "immutable",
    "returned": "default",
    "uniqueness": "server",
}

_CONFIG = {
    "patch": {"supported": True},
    "bulk": {"supported": False, "maxOperations": 0, "maxPayloadSize": 0},
    "filter": {"supported": True, "maxResults": MAX_RESULTS},
    "changePassword": {"supported": False},
    "sort": {"supported": True},
    "etag": {"supported": False},
    "authenticationSchemes": [
        {"type": "oauthbearertoken", "name": "Bearer token", "description": "The secret of a SCIM connection."}
    ],
}

# Entra ID and Okta both need this much tolerance.
_POLICY = ScimPolicy(
    unknown=ScimPolicy.Unknown.ignore,
    remove_value_as_filter=ScimPolicy.RemoveValue.apply,
    unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
)


def _by_name(definitions: list[dict[str, Any]]) -> dict[str, Any]:
    return {definition["name"]: definition for definition in definitions}


def provider() -> ScimProvider:
    schemas = _by_name(load_json_resource("default-schemas.json"))

    # An attribute outside the schema is dropped as the request is read, so a password reaches no storage.
    user = _by_name(schemas["User"]["attributes"])
    del user["password"], user["groups"]
    user["active"]["required"] = True  # an absent value must never pass for "yes"
    schemas["User"]["attributes"] = [_EXTERNAL_ID, *user.values()]

    group = _by_name(schemas["Group"]["attributes"])
    group["displayName"] |= {"required": True, "uniqueness": "server"}
    member = _by_name(group["members"]["subAttributes"])
    group["members"]["subAttributes"] = [member["value"], member["$ref"] | {"referenceTypes": ["User"]}]

    return ScimProvider.from_discovery(
        [Schema.model_validate(schema) for schema in schemas.values()],
        [ResourceType.model_validate(kind) for kind in load_json_resource("default-resource-types.json")],
        ServiceProviderConfig.model_validate(_CONFIG),
        _POLICY,
    )
