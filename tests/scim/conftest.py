import json

import pytest
from django.test import Client

from identity.scim import connections
from identity.sso.models import Provider

USER = "urn:ietf:params:scim:schemas:core:2.0:User"
GROUP = "urn:ietf:params:scim:schemas:core:2.0:Group"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"
PATCH = "urn:ietf:params:scim:api:messages:2.0:PatchOp"


def user_body(job, **attributes):
    email = f"{job}@corp.example.com"
    return {
        "schemas": [USER],
        "userName": email,
        "externalId": f"id-{job}",
        "active": True,
        "emails": [{"type": "work", "value": email, "primary": True}],
        **attributes,
    }


def members(*ids):
    return [{"value": user} for user in ids]


class Directory:
    """An identity provider's SCIM client."""

    def __init__(self, key):
        self.provider, _ = Provider.objects.get_or_create(key=key, label=key, issuer=f"https://{key}.example.com")
        self.connection, self.secret = connections.create(actor=None, provider=self.provider)
        self.client = Client(enforce_csrf_checks=True)

    def send(self, method, path, body=None, *, expect, **query):
        response = self.client.generic(
            method,
            f"/scim/v2/{path}",
            "" if body is None else json.dumps(body),
            content_type="application/scim+json",
            headers={"Authorization": f"Bearer {self.secret}"},
            query_params=query,
        )
        assert response.status_code == expect, response.content
        assert response["Content-Type"] == "application/scim+json"
        assert not response.cookies
        return json.loads(response.content or "null")

    def get(self, path, expect=200, **query):
        return self.send("GET", path, expect=expect, **query)

    def patch(self, path, *operations, expect=204, **query):
        return self.send("PATCH", path, {"schemas": [PATCH], "Operations": operations}, expect=expect, **query)

    def user(self, job, **attributes):
        return self.send("POST", "Users", user_body(job, **attributes), expect=201)["id"]

    def group(self, name, *ids):
        body = {"schemas": [GROUP], "displayName": name, "members": members(*ids)}
        return self.send("POST", "Groups", body, expect=201)["id"]

    def ids(self, path, **query):
        return [resource["id"] for resource in self.get(path, **query).get("Resources", [])]


@pytest.fixture
def idp(cast):
    return Directory("corp")
