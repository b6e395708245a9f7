from types import SimpleNamespace

import pytest
from django.db.models.signals import post_init

from identity import actions, directory
from identity.models import Account, Group, Role
from identity.scim.models import ScimMember, ScimUser
from identity.sso import links
from identity.sso.models import Identity
from tests.scim.conftest import GROUP, members


@pytest.fixture
def team(idp):
    buyer, clerk, agent = (idp.user(job) for job in ("buyer", "clerk", "agent"))
    group = idp.group("Deal Desk", buyer, clerk)
    return SimpleNamespace(buyer=buyer, clerk=clerk, agent=agent, id=group, path=f"Groups/{group}")


def approvers():
    return sorted(person.email.split("@")[0] for person in Account.objects.filter(groups__name="deal-desk"))


def on_members(op, value):
    return {"op": op, "path": "members", "value": value}


FORMS = {
    "remove by list": (lambda t: on_members("Remove", [{"$ref": None, "value": t.buyer}]), "clerk"),
    "remove with a stale display": (lambda t: on_members("remove", [{"value": t.buyer, "display": "Old"}]), "clerk"),
    "remove an empty list": (lambda t: on_members("remove", []), "buyer clerk"),
    "remove a stranger": (lambda t: on_members("remove", members("gone")), "buyer clerk"),
    "remove by filter": (lambda t: {"op": "remove", "path": f'members[value eq "{t.buyer}"]'}, "clerk"),
    "remove all": (lambda t: {"op": "remove", "path": "members"}, ""),
    "replace": (lambda t: on_members("replace", members(t.clerk, t.agent)), "agent clerk"),
    "replace without a path": (lambda t: {"op": "replace", "value": {"members": members(t.agent)}}, "agent"),
    "add twice": (
        lambda t: on_members("Add", [{"value": t.agent, "display": "A"}, *members(t.agent, t.buyer)]),
        "agent buyer clerk",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_member_changes(idp, team, form):
    operation, jobs = FORMS[form]
    idp.patch(team.path, operation(team))
    assert approvers() == jobs.split()
    listed = [member["value"] for member in idp.get(team.path).get("members", [])]
    assert sorted(listed) == sorted(getattr(team, job) for job in jobs.split())


def test_put_gives_exactly_those_members(idp, team):
    body = {"schemas": [GROUP], "displayName": "Deal Desk", "members": members(team.agent, team.agent)}
    assert len(idp.send("PUT", team.path, body, expect=200)["members"]) == 1
    assert approvers() == ["agent"]


def test_a_refused_patch_changes_nothing(idp, team):
    idp.patch(team.path, {"op": "remove", "path": "members"}, on_members("add", members("gone")), expect=400)
    idp.patch(team.path, on_members("remove", [{"display": "Buyer"}]), expect=400)
    idp.patch(team.path, {"op": "remove", "path": 'members[display eq "Buyer"]'}, expect=400)
    assert approvers() == ["buyer", "clerk"]


def test_a_rename_keeps_the_key_and_the_members(idp, team):
    rename = {"op": "replace", "value": {"id": team.id, "displayName": "Pricing"}}
    assert len(idp.patch(team.path, rename, expect=200, attributes="members")["members"]) == 2
    assert Group.objects.get(key="deal-desk").label == "Pricing"
    assert approvers() == ["buyer", "clerk"]


def test_entras_new_group_and_its_lookups(idp, team):
    extra = "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"
    body = {"schemas": [GROUP, extra], "displayName": "Tax", "externalId": "g-1", "meta": {"resourceType": "Group"}}
    tax = idp.send("POST", "Groups", body, expect=201)["id"]
    idp.send("POST", "Groups", body | {"displayName": "TAX"}, expect=409)
    assert idp.ids("Groups", filter='displayName eq "tax" and externalId eq "g-1"') == [tax]
    assert idp.ids("Groups", filter=f'id eq "{team.id}" and members[value eq "{team.buyer}"]') == [team.id]
    assert idp.ids("Groups", filter=f'members eq "{team.agent}"') == []
    assert "members" not in idp.get(team.path, excludedAttributes="members")
    assert "members" not in idp.get("Groups", excludedAttributes="members")["Resources"][0]


def test_a_new_group_never_takes_an_existing_or_retired_key(idp):
    actions.create_keyed(Group, actor=None, key="tax")
    idp.send("DELETE", f"Groups/{idp.group('Tax')}", expect=204)
    idp.group("Tax")
    idp.group("経理")
    assert [group.key for group in Group.objects.filter(scim_group__isnull=False)] == ["jingli", "tax-3"]


def test_members_hold_the_groups_roles_until_deleted(idp, team):
    actions.grant_role(actor=None, role=Role.objects.get(key="auditor"), holder=Group.objects.get(key="deal-desk"))
    assert directory.holds_role(Account.objects.get(email="buyer@corp.example.com").pk, "auditor")
    idp.send("DELETE", f"Users/{team.buyer}", expect=204)
    assert approvers() == ["clerk"]


def test_a_match_by_email_joins_its_groups_once_confirmed(idp, cast):
    actions.create_person(actor=None, email="buyer@corp.example.com")
    idp.group("Deal Desk", idp.user("buyer"))
    assert approvers() == []
    links.confirm(actor=cast.admin, identity=Identity.objects.get(key="id-buyer"))
    assert approvers() == ["buyer"]


def test_changing_one_member_loads_no_other(idp, team):
    loaded = set()

    def note(instance, **_):
        loaded.add(instance.scim_id)

    untouched = set(ScimMember.objects.values_list("pk", flat=True))
    post_init.connect(note, ScimUser)
    try:
        idp.patch(team.path, on_members("add", members(team.agent)))
        idp.patch(team.path, on_members("remove", members(team.agent)))
    finally:
        post_init.disconnect(note, ScimUser)
    assert loaded == {team.agent}
    assert set(ScimMember.objects.values_list("pk", flat=True)) == untouched
