import json

import pytest
from django.core import serializers

from identity import actions, callers
from identity.models import Account, AuditEntry
from identity.scim.models import ScimUser
from tests.scim.conftest import ENTERPRISE, Directory, user_body

LEAVE = {"op": "replace", "path": "active", "value": False}


def account(job):
    return Account.objects.get(email=f"{job}@corp.example.com")


@pytest.mark.parametrize(
    "operation",
    [
        LEAVE,
        {"op": "Replace", "path": "active", "value": "False"},
        {"op": "Add", "path": "active", "value": "False"},
        {"op": "replace", "value": {"active": False}},
        "PUT",
        "DELETE",
    ],
)
def test_a_leaver_loses_their_account_and_keys(idp, operation):
    path = f"Users/{idp.user('buyer')}"
    _, secret = actions.issue_key(actor=None, owner=account("buyer"))
    if operation == "PUT":
        idp.send("PUT", path, user_body("buyer", active=False), expect=200)
    elif operation == "DELETE":
        idp.send("DELETE", path, expect=204)
    else:
        idp.patch(path, operation)
    assert not account("buyer").is_active
    assert account("buyer").identities.get().denied_at
    with pytest.raises(callers.KeyRefused):
        callers.from_key(secret)
    last = AuditEntry.objects.filter(action__startswith="scim.user_").latest("pk")
    assert (last.target, json.loads(last.details)["connection"]) == (account("buyer").ref, idp.connection.ref)


@pytest.mark.parametrize(
    "other",
    [
        {"op": "Replace", "path": "externalId", "value": "0f3b-deleted"},
        {"op": "Replace", "path": "userName", "value": "clerk@corp.example.com"},
        {"op": "Replace", "path": "manager", "value": "id-buyer"},
        {"op": "Replace", "path": "emails[", "value": 7},
        {"op": "nonsense"},
    ],
)
def test_a_deactivation_applies_whatever_else_the_request_holds(idp, other):
    idp.user("clerk")
    path = f"Users/{idp.user('buyer')}"
    assert idp.patch(path, other, expect=409 if other.get("path") == "userName" else 400)
    assert account("buyer").is_active
    idp.patch(path, other, {"op": "Replace", "path": "active", "value": "False"})
    assert (account("buyer").is_active, idp.get(path)["active"]) == (False, False)
    assert idp.get(path)["externalId"] == "id-buyer"
    assert "restRefused" in AuditEntry.objects.latest("pk").details


def test_a_put_may_leave_out_the_link_key_and_a_post_brings_a_leaver_back(idp):
    user = idp.user("buyer")
    body = {name: value for name, value in user_body("buyer", title="Buyer").items() if name != "externalId"}
    assert idp.send("PUT", f"Users/{user}", body, expect=200)["title"] == "Buyer"
    idp.send("PUT", f"Users/{user}", body | {"userName": None}, expect=400)
    for change in ({}, {"externalId": "other"}, {"userName": None}):
        assert idp.send("PUT", f"Users/{user}", body | change | {"active": False}, expect=200)["active"] is False
        assert not account("buyer").is_active
        idp.send("POST", "Users", user_body("buyer", externalId="id-namesake"), expect=409)
        assert idp.user("buyer") == user
        assert account("buyer").is_active


def test_people_come_back_to_the_same_account(idp):
    path = f"Users/{idp.user('buyer', active=False)}"
    idp.patch(path, {"op": "Replace", "path": "active", "value": "True"})
    first = account("buyer")
    assert first.is_active
    idp.send("DELETE", path, expect=204)
    idp.get(path, expect=404)
    idp.user("buyer")
    assert account("buyer") == first
    assert account("buyer").is_active


def test_keys_without_a_path_keep_their_siblings(idp):
    path = "Users/" + idp.user("buyer", name={"givenName": "Junior", "familyName": "Buyer"})
    idp.patch(path, {"op": "Add", "path": f"{ENTERPRISE}:division", "value": "North"})
    idp.patch(path, {"op": "Replace", "value": {"name.givenName": "Senior", f"{ENTERPRISE}:department": "Sales"}})
    user = idp.get(path)
    assert user["name"] == {"givenName": "Senior", "familyName": "Buyer"}
    assert user[ENTERPRISE] == {"division": "North", "department": "Sales"}
    assert account("buyer").name == "Senior Buyer"


@pytest.mark.parametrize("emails", [[], [{"type": "work", "value": "old@corp.example.com"}]])
def test_the_work_email_is_updated_or_created(idp, emails):
    user = idp.user("buyer", emails=emails)
    idp.patch(
        f"Users/{user}", {"op": "Replace", "path": 'emails[type eq "work"].value', "value": "new@corp.example.com"}
    )
    assert idp.get(f"Users/{user}")["emails"] == [{"type": "work", "value": "new@corp.example.com"}]
    assert account("new").identities.get().key == "id-buyer"
    assert idp.ids("Users", filter='emails eq "new@corp.example.com"') == [user]


@pytest.mark.parametrize(
    "operation",
    [
        {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": "boss"},
        {"op": "Replace", "value": {f"{ENTERPRISE}:manager": "boss"}},
        {"op": "Replace", "value": {ENTERPRISE: {"manager": "boss"}}},
    ],
)
def test_a_manager_as_a_bare_string_does_not_discard_a_deactivation(idp, operation):
    path = f"Users/{idp.user('buyer')}"
    idp.patch(path, operation, LEAVE)
    assert idp.get(path)[ENTERPRISE]["manager"] == {"value": "boss"}
    assert not account("buyer").is_active
    idp.patch(path, {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": ""})
    assert "manager" not in idp.get(path).get(ENTERPRISE, {})


@pytest.mark.parametrize(("email", "status"), [("not an address", 400), ("clerk@corp.example.com", 409)])
def test_an_unusable_email_is_refused_except_on_a_leaver(idp, email, status):
    idp.user("clerk")
    path = f"Users/{idp.user('buyer')}"
    change = {"op": "replace", "path": 'emails[type eq "work"].value', "value": email}
    idp.patch(path, change, expect=status)
    idp.patch(path, change, LEAVE)
    assert not account("buyer").is_active


def test_oktas_new_user_and_its_password_which_is_never_stored(idp):
    body = user_body("buyer", password="placeholder-1", groups=[], emails=[{"value": "buyer@okta.local"}])
    user = idp.send("POST", "Users", body, expect=201)
    idp.patch(f"Users/{user['id']}", {"op": "replace", "value": {"password": "placeholder-2", "title": "Buyer"}})
    assert "placeholder" not in serializers.serialize("json", [*ScimUser.objects.all(), *AuditEntry.objects.all()])
    assert not Account.objects.get(email="buyer@okta.local").has_usable_password()
    assert idp.send("POST", "Users", body, expect=409)["scimType"] == "uniqueness"


@pytest.mark.parametrize(
    ("attributes", "status"),
    [
        ({"externalId": None}, 400),
        ({"externalId": " "}, 400),
        ({"externalId": "someone@example.com"}, 400),
        ({"externalId": "id-buyer"}, 409),
        ({"userName": "BUYER@corp.example.com"}, 409),
        ({"userName": "x" * 256}, 400),
        ({"title": "a\0b"}, 400),
        ({"emails": [{"value": "not an address"}]}, 400),
        ({"active": None}, 400),
    ],
)
def test_a_bad_new_user_leaves_nothing_behind(idp, attributes, status):
    idp.user("buyer")
    before = Account.objects.count()
    idp.send("POST", "Users", user_body("clerk", **attributes), expect=status)
    assert (Account.objects.count(), ScimUser.objects.count()) == (before, 1)


def test_the_link_key_is_fixed_and_active_cannot_be_removed(idp):
    path = f"Users/{idp.user('buyer', active=False)}"
    before = idp.get(path)
    idp.patch(path, {"op": "replace", "path": "externalId", "value": "other"}, expect=400)
    idp.patch(path, {"op": "remove", "path": "externalId"}, expect=400)
    idp.patch(path, {"op": "remove", "path": "active"}, expect=400)
    idp.patch(path, {"op": "replace", "value": {"active": None}}, expect=400)
    idp.send("PUT", path, user_body("buyer", externalId="other"), expect=400)
    idp.send("PUT", path, user_body("buyer", active=None), expect=400)
    assert idp.get(path) == before


def test_the_link_key_is_unique_per_provider(idp):
    idp.user("buyer")
    Directory("corp").send("POST", "Users", user_body("clerk", externalId="id-buyer"), expect=409)
    Directory("partner").user("clerk", externalId="id-buyer")
    assert account("clerk") != account("buyer")


def test_filters_sorting_and_pages(idp):
    clerk = idp.user("clerk", displayName="Émile Desk", active=False)
    buyer = idp.user(
        "buyer", emails=[{"type": "home", "value": "a@example.com"}, {"type": "work", "value": "b@example.com"}]
    )
    agent = idp.user("agent", displayName="100% Agent")
    for text, expected in {
        'userName eq "CLERK@corp.example.com"': [clerk],
        'userName eq "nobody"': [],
        'externalId eq "id-buyer"': [buyer],
        'externalId eq "ID-BUYER"': [],
        'displayName eq "émile desk"': [clerk],
        'displayName co "%"': [agent],
        'displayName ne "100% agent"': [clerk, buyer],
        "not (displayName pr)": [buyer],
        'emails[type eq "work"].value eq "b@example.com"': [buyer],
        'emails[type eq "work"].value eq "a@example.com"': [],
        'emails[type eq "home" and value sw "a@"]': [buyer],
        'userName ew "example.com" and active eq true': [buyer, agent],
        f'active eq false or id eq "{agent}"': [clerk, agent],
        'meta.lastModified gt "2000-01-01T00:00:00Z" and emails pr': [clerk, buyer, agent],
    }.items():
        assert idp.ids("Users", filter=text) == expected, text
    for text in [
        'title eq "x"',
        "userName eq",
        'meta.created gt "0001-01-01T00:00:00+14:00"',
        "(" * 600 + "id pr" + ")" * 600,
    ]:
        assert idp.get("Users", filter=text, expect=400)["scimType"] == "invalidFilter"
    assert idp.ids("Users", sortBy="userName") == [agent, buyer, clerk]
    assert idp.ids("Users", sortBy="userName", sortOrder="descending", count=2) == [clerk, buyer]
    page = idp.get("Users", startIndex=2, count=1)
    assert (page["totalResults"], page["startIndex"], page["itemsPerPage"]) == (3, 2, 1)
    assert page["Resources"][0]["id"] == buyer
    assert idp.ids("Users", startIndex=10**30) == []
