from identity import actions, grants
from identity.models import Account, Group
from identity.scim import connections
from identity.scim.models import ScimGroup
from identity.sso.models import Provider
from inbox.fields import picker
from tests.admin.pressing import filled, press, words

AT = "/admin/identity/group"


def emails_in(group):
    return set(grants.direct_holders(group).values_list("email", flat=True))


def test_fifty_people_are_pasted_in_and_moved_at_once(cast, admin):
    crowd = [Account(email=f"p{number}@example.com", name=f"Person {number}") for number in range(70)]
    actions.create_people(actor=None, people=crowd)
    legal = actions.create_keyed(Group, actor=None, key="legal", label="Legal")
    address, before = f"{AT}/{cast.finance.pk}/change/", emails_in(cast.finance)
    pasted = "\r\n".join(f"{each.name}\t{each.email.upper()}" for each in crowd[2:])
    pasted += '\n"Zero, P" <p0@example.com>; clerk@example.com\nperson 1\n'
    assert "Added: 70. Already there: 1." in words(press(admin.get(address), "Add", pasted=pasted))

    movers = {each.email for each in crowd[:55]}
    found = admin.get(address, {"q": " ".join(movers)})
    question = press(found, "Move", select_across="on")
    assert "Move 55 people out of Finance?" in words(question)
    assert "Moved: 55." in words(press(question, "Move", target="Legal"))
    assert emails_in(legal) == movers
    assert emails_in(cast.finance) == before | {each.email for each in crowd[55:]}


def test_a_pasted_list_with_a_stranger_adds_nobody_and_is_kept(cast, admin):
    pasted = "outsider@example.com\nnobody@example.com"
    page = press(admin.get(f"{AT}/{cast.finance.pk}/change/"), "Add", pasted=pasted)
    assert "more than one: nobody@example.com" in page.text
    assert pasted in page.text
    assert cast.outsider.email not in emails_in(cast.finance)


def test_only_members_can_be_moved(cast, admin):
    page = press(admin.get(f"{AT}/{cast.finance.pk}/change/"), "Move", tick=[cast.outsider])
    assert "Tick at least one row" in page.text


def test_counts_leave_out_deactivated_people(cast, admin):
    actions.deactivate(actor=None, accounts=[cast.clerk, cast.controller])
    assert "Members 3 active" in words(admin.get(f"{AT}/{cast.finance.pk}/change/"))
    assert admin.get(f"{AT}/").context["cl"].result_list[0].size == 3
    assert admin.get("/admin/identity/role/", {"q": "controller"}).context["cl"].result_list[0].size == 0


def test_two_groups_cannot_look_alike(cast, admin):
    assert "would look like Finance" in press(admin.get(f"{AT}/add/"), "Add", label=" fínance ").text
    actions.create_keyed(Group, actor=None, key="finance-2", label="Finance")  # as a directory may
    offered = admin.get("/inbox/names/", {"kind": "group", "q": "fin"}).json()["results"]
    assert [(each["label"], each["detail"]) for each in offered] == [
        ("Finance", "Group"),
        ("Finance", "Group finance-2"),
    ]


def test_keys_are_made_from_names(admin):
    press(admin.get(f"{AT}/add/"), "Add", label="Økonomi Øst")
    press(admin.get("/admin/identity/serviceaccount/add/"), "Add", name="Deploy Bot")
    assert Group.objects.filter(key="okonomi-ost").exists()
    assert Account.objects.filter(service_name="deploy-bot").exists()


def test_a_group_that_a_directory_keeps_says_so_and_is_not_handed_on(cast, admin):
    provider = Provider.objects.create(key="corp", label="Corp", issuer="urn:corp")
    connection, _ = connections.create(actor=None, provider=provider, label="Staff")
    ScimGroup.objects.create(connection=connection, group=cast.finance, display_name="Finance")
    assert "The directory Staff keeps this group" in words(admin.get(f"{AT}/{cast.finance.pk}/change/"))
    assert "Delete it in the directory instead." in words(admin.get(f"{AT}/{cast.finance.pk}/delete/"))
    assert "Their groups" not in words(admin.get(f"/admin/identity/person/{cast.clerk.pk}/deactivate/"))


def test_what_is_held_already_does_not_count_against_a_pickers_limit(cast, admin, monkeypatch):
    monkeypatch.setattr(picker, "MAX_CHOSEN", 2)
    teams = [actions.create_keyed(Group, actor=None, key=f"team-{number}") for number in range(7)]
    actions.add_members(actor=None, memberships=[(team, cast.outsider) for team in teams[:4]])
    page = admin.get(f"/admin/identity/person/{cast.outsider.pk}/change/")
    assert "Saved." in words(page := press(page, "Save", name="Insider"))
    assert cast.outsider.groups.count() == 4

    assert "Add 2 at a time at most." in words(refused := press(page, "Save", in_groups=teams))
    assert filled(refused, "Save")["in_groups"] == [team.ref for team in teams]
    assert "Saved." in words(press(refused, "Save", in_groups=teams[:6]))
    assert cast.outsider.groups.count() == 6
