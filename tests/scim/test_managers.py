from importlib import import_module

import pytest
from django.apps import apps

from identity import actions
from identity.models import Account
from identity.scim.models import ScimUser
from identity.sso import links
from tests.scim.conftest import ENTERPRISE
from tests.scim.test_users import account

MANAGER = f"{ENTERPRISE}:manager"


def under(value):
    return {ENTERPRISE: {"manager": {"value": value}}}


@pytest.mark.parametrize(
    "operation",
    [
        lambda boss: {"op": "Add", "path": "manager", "value": [{"$ref": f"http://x/Users/{boss}", "value": boss}]},
        lambda boss: {"op": "Add", "path": MANAGER, "value": boss},
        lambda boss: {"op": "replace", "path": MANAGER, "value": {"value": boss, "displayName": "Head"}},
        lambda boss: {"op": "replace", "path": f"{MANAGER}.value", "value": boss},
        lambda boss: {"op": "replace", "value": {MANAGER: boss, "title": "Buyer"}},
        lambda boss: {"op": "replace", "value": {"manager": boss}},
        lambda boss: {"op": "replace", "value": under(boss)},
        lambda boss: {"op": "replace", "value": under("id-head")},
        lambda boss: {"op": "replace", "value": under("Head@corp.example.com")},
    ],
)
def test_each_way_of_naming_a_manager(idp, operation):
    buyer = idp.user("buyer", **under(idp.user("former")))
    assert account("buyer").manager == account("former")
    idp.patch(f"Users/{buyer}", operation(idp.user("head")))
    assert account("buyer").manager == account("head")


@pytest.mark.parametrize(
    ("removal", "names_them"),
    [
        (lambda boss: {"op": "remove", "path": f'manager[value eq "{boss}"]'}, True),
        (lambda boss: {"op": "Remove", "path": f'{MANAGER}[value eq "{boss}"]'}, True),
        (lambda boss: {"op": "Remove", "path": "manager", "value": [{"$ref": None, "value": boss}]}, True),
        (lambda boss: {"op": "Remove", "path": MANAGER}, False),
        (lambda boss: {"op": "Replace", "path": "manager", "value": ""}, False),
    ],
)
def test_each_way_of_removing_one(idp, removal, names_them):
    former, head = idp.user("former"), idp.user("head")
    path = "Users/" + idp.user("buyer", **under(former))
    if names_them:
        idp.patch(path, removal(head))
        assert account("buyer").manager == account("former")
        idp.patch(path, {"op": "Add", "path": "manager", "value": [{"value": head}]}, removal(former))
        assert account("buyer").manager == account("head")
    idp.patch(path, removal(head))
    assert account("buyer").manager is None
    assert "manager" not in idp.get(path).get(ENTERPRISE, {})


def test_entra_asks_whether_a_manager_is_set(idp):
    head = idp.user("head")
    buyer = idp.user("buyer", **under(head))
    assert idp.ids("Users", filter=f'id eq "{buyer}" and manager eq "{head}"', attributes="id") == [buyer]
    assert idp.ids("Users", filter=f'id eq "{buyer}" and manager eq "{buyer}"') == []
    for text in (f'{MANAGER}.value eq "{head}"', "manager pr"):
        assert idp.ids("Users", filter=text) == [buyer], text


def test_a_manager_may_arrive_or_be_confirmed_later(idp, cast):
    idp.user("buyer", **under("id-head"))
    idp.user("head", emails=[{"value": cast.treasurer.email}], **under("id-chief"))
    idp.user("chief")
    assert account("buyer").manager is None
    links.confirm(actor=cast.admin, identity=idp.provider.identities.get(key="id-head"))
    assert (account("buyer").manager, account("buyer").manager.manager) == (cast.treasurer, account("chief"))


def test_a_circle_is_refused_and_an_admins_choice_outlasts_other_changes(idp, cast):
    head = idp.user("head")
    buyer = idp.user("buyer", **under(head))
    actions.set_manager(actor=cast.admin, person=account("head"), manager=cast.treasurer)
    assert "circle" in idp.patch(f"Users/{head}", {"op": "Add", "path": MANAGER, "value": buyer}, expect=400)["detail"]
    idp.patch(f"Users/{head}", {"op": "Add", "path": "title", "value": "Head"})
    assert account("head").manager == cast.treasurer


def test_managers_that_were_only_stored_take_effect_on_upgrade(idp):
    head = idp.user("head")
    buyer = idp.user("buyer", **under(head))
    circular = ScimUser.objects.get(scim_id=head)
    ScimUser.objects.filter(scim_id=head).update(document=circular.document | under(head))
    ScimUser.objects.update(manager_value=None)
    Account.objects.update(manager=None)
    import_module("identity.scim.migrations.0003_stored_managers").adopt(apps, None)
    assert (account("buyer").manager, account("head").manager) == (account("head"), None)
    assert buyer in idp.ids("Users", filter=f'manager eq "{head}"')
