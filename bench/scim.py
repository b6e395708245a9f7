"""Times SCIM requests against 20,000 users in one group, in process, on a new SQLite file: python -m bench.scim"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import django

USERS = 20_000


def _user(number: int) -> dict[str, Any]:
    email = f"user{number}@example.com"
    return {
        "userName": email,
        "externalId": f"id{number}",
        "active": True,
        "emails": [{"type": "work", "value": email}],
    }


def _report(name: str, request: Callable[[int], Any], times: int = 20) -> None:
    seconds = []
    for number in range(times):
        start = time.perf_counter()
        request(number)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {statistics.median(seconds) * 1000:.1f} ms (median of {times})", flush=True)


def _seed(connection: Any) -> list[str]:
    """Stores the users directly, since creating them one request at a time takes minutes."""
    from identity.models import Account
    from identity.scim.models import ScimEmail, ScimUser
    from identity.sso.models import Identity

    documents = [_user(number) for number in range(USERS)]
    accounts = Account.objects.bulk_create(Account(email=document["userName"]) for document in documents)
    identities = Identity.objects.bulk_create(
        Identity(provider=connection.provider, key=document["externalId"], email=document["userName"], account=account)
        for document, account in zip(documents, accounts, strict=True)
    )
    users = ScimUser.objects.bulk_create(
        ScimUser(
            connection=connection, identity=identity, document=document, active=True, folded_user_name=identity.email
        )
        for document, identity in zip(documents, identities, strict=True)
    )
    ScimEmail.objects.bulk_create(
        ScimEmail(user=user, folded_value=user.folded_user_name, folded_type="work") for user in users
    )
    return [user.scim_id for user in users]


def main() -> None:
    from django.core.management import call_command
    from django.test import Client

    from identity import actions
    from identity.scim import connections
    from identity.sso.models import Provider

    call_command("migrate", verbosity=0)
    actions.create_first_admin(email="admin@example.com", password=None)
    provider = Provider.objects.create(key="corp", label="Corp", issuer="https://idp.example.com")
    connection, secret = connections.create(actor=None, provider=provider)
    client = Client(headers={"Authorization": f"Bearer {secret}", "Host": "localhost"})

    def send(method: str, path: str, data: dict[str, Any]) -> Any:
        response = getattr(client, method)(f"/scim/v2/{path}", data, content_type="application/json")
        assert response.status_code < 300, response.content
        return response.content and response.json()

    def create(kind: str, attributes: dict[str, Any]) -> str:
        return send("post", f"{kind}s", {"schemas": [f"urn:ietf:params:scim:schemas:core:2.0:{kind}"], **attributes})[
            "id"
        ]

    def patch(resource: str, **operation: Any) -> None:
        send(
            "patch", resource, {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": [operation]}
        )

    def change(op: str, users: list[str]) -> None:
        patch(group, op=op, path="members", value=[{"value": user} for user in users])

    def find(text: str) -> None:
        assert send("get", "Users", {"filter": text})["totalResults"] == 1

    ids = _seed(connection)
    group = "Groups/" + create("Group", {"displayName": "Everyone"})
    _report("add them all in one request", lambda _: change("add", ids), 1)
    _report("create one more", lambda n: create("User", _user(USERS + n)))
    _report("filter by userName", lambda n: find(f'userName eq "user{n}@example.com"'))
    _report("filter by externalId", lambda n: find(f'externalId eq "id{n}"'))
    _report("filter by work email", lambda n: find(f'emails[type eq "work"].value eq "user{n}@example.com"'))
    _report("the last page of 100", lambda _: send("get", "Users", {"startIndex": USERS - 99, "count": 100}))
    _report("remove one member", lambda n: change("remove", [ids[n]]))
    _report("add one member", lambda n: change("add", [ids[n]]))
    _report("deactivate", lambda n: patch(f"Users/{ids[n]}", op="replace", value={"active": False}))
    _report("read the whole group", lambda _: send("get", group, {}), 1)
    _report("empty the group", lambda _: patch(group, op="remove", path="members"), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(INBOX_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="openwop_host.settings")
        django.setup()
        main()
