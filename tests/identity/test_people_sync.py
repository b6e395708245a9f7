"""The people file in its second month."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from identity import actions, directory, grants
from identity.models import Account, Group, Role
from tests.cast import PASSWORD
from tests.identity.conftest import is_signed_in, sign_in
from tests.identity.test_commands import held
from tests.identity.test_spreadsheets import workbook
from tests.scim.conftest import idp  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.django_db


@pytest.fixture
def load(tmp_path):
    def load(content, *options):
        (tmp_path / "people").write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("import_people", tmp_path / "people", *options, stdout=(out := StringIO()), stderr=out)
        return out.getvalue()

    return load


def active():
    return {str(each.email or each).partition("@")[0] for each in Account.objects.filter(is_active=True)}


def managers():
    return {p.email.partition("@")[0]: p.manager.email.partition("@")[0] for p in Account.objects.exclude(manager=None)}


def test_movers_and_leavers_are_named_and_only_sync_removes_them(cast, load):
    file = "email,groups,roles\nclerk@example.com,legal,\ncontroller@example.com,,\nanalyst@example.com,finance,\n"
    before = active()
    for options in (["--sync", "--dry-run"], []):
        said = load(file, *options)
        assert "user:treasurer@example.com: No longer in the file" in said
        assert "user:clerk@example.com: No longer in group:finance" in said
        assert "user:controller@example.com: No longer has role:controller" in said
        assert active() == before
    assert "Kept, or no admin would be left: admin@example.com" in load(file, "--sync")
    assert active() == {"clerk", "controller", "analyst", "admin", "billing"}
    assert (held(cast.clerk.email)[1], held(cast.controller.email)[2]) == ({"legal"}, set())
    assert "Nothing changed" in load(file, "--sync")


def test_sync_touches_only_what_the_columns_speak_of(cast, load):
    actions.set_manager(actor=None, person=cast.clerk, manager=cast.controller)
    load("email\nclerk@example.com\ncontroller@example.com", "--sync")
    assert held(cast.clerk.email) == ("Clerk", {"finance"}, set())
    assert (held(cast.controller.email)[2], managers()) == ({"controller"}, {"clerk": "controller"})


def test_sync_leaves_alone_what_scim_owns(cast, load, idp):
    head = idp.user("head")
    enterprise = {"urn:ietf:params:scim:schemas:extension:enterprise:2.0:User": {"manager": {"value": head}}}
    idp.group("Бухгалтерия", idp.user("buyer", displayName="Buyer", **enterprise))
    load("email,name,groups,manager\nbuyer@corp.example.com,Other,finance,\n", "--sync")
    assert held("buyer@corp.example.com") == ("Buyer", {"bukhgalteriya", "finance"}, set())
    assert ("head" in active(), managers()) == (True, {"buyer": "head"})


def test_one_admin_can_take_over_from_another_but_a_newcomer_cannot(cast, load):
    load("email,roles\nadmin@example.com,\nnew@example.com,admin\nclerk@example.com,", "--sync")
    assert held(cast.admin.email)[2] == {"admin"}
    load("email,roles\nclerk@example.com,admin", "--sync")
    assert [each.email for each in grants.direct_holders(Role.objects.get(key="admin")).filter(is_active=True)] == [
        cast.clerk.email
    ]


def test_deactivating_many_needs_saying_so(cast, load):
    load("email\n" + "".join(f"p{number}@example.com\n" for number in range(10)))
    with pytest.raises(CommandError, match=r"deactivate 15 of 17 people.*--deactivate-many"):
        load("email\nclerk@example.com", "--sync")
    with pytest.raises(CommandError, match="lists nobody"):
        load("email\n", "--sync", "--deactivate-many")
    assert len(active()) == 18
    load("email\nclerk@example.com", "--sync", "--deactivate-many")
    assert active() == {"clerk", "admin", "billing"}


@pytest.mark.parametrize(
    "content",
    [
        "userPrincipalName,displayName,mail\nb_x#EXT#@corp.example.com,Büyer One,buyer@example.com",
        "First Name [Required],Last Name [Required],Email Address [Required]\nBüyer,One,buyer@example.com",
        "Work Email\tGiven name\tSurname\nbuyer@example.com\tBüyer\tOne".encode("utf-16"),
        workbook([["Staff"], [], ["Full name", "E-mail"], ["Büyer One", "buyer@example.com"]]),
    ],
    ids=["entra", "google", "utf-16", "xlsx"],
)
def test_the_usual_exports_need_no_editing(load, content):
    load(content)
    assert list(Account.objects.values_list("email", "name")) == [("buyer@example.com", "Büyer One")]


def test_other_columns_can_be_mapped(load):
    file = "Courriel;Service;Équipe;Role\nbuyer@example.com;Finance;Payables;Manager"
    with pytest.raises(CommandError, match=r"No column is known to hold the email.*Courriel"):
        load(file)
    load(file, *(f"--column={each}" for each in ("courriel=email", "Service=groups", "Équipe=groups", "Role=ignore")))
    assert held("buyer@example.com") == ("", {"finance", "payables"}, set())


def test_managers_by_email_or_name_in_any_order(cast, load):
    load("email,name,manager\na@example.com,A,B\nb@example.com,B,Treasurer <TREASURER@example.com>")
    assert managers() == {"a": "b", "b": "treasurer"}
    for row, cause in [
        ("treasurer@example.com,,a@example.com", "circle of managers"),
        ("a@example.com,,nobody@example.com", "neither in the file nor known"),
        ("c@example.com,Clerk,clerk", "could be clerk@example.com or c@example.com"),
    ]:
        with pytest.raises(CommandError, match=f"Row 2: .*{cause}"):
            load(f"email,name,manager\n{row}")
    load("email,manager\na@example.com,\nb@example.com,a@example.com", "--sync")
    assert managers() == {"b": "a"}


def test_names_and_addresses_in_any_script(load):
    file = "email,name,groups\njörg@xn--bcher-kva.example,Émile,Økonomi|Бухгалтерия|C++|C#\n"
    load(file + "JO\u0308RG@bücher.example,,财务|才务")
    person = Account.objects.get()
    assert {group.name for group in person.groups.all()} == {"okonomi", "bukhgalteriya", "c", "c-2", "caiwu", "caiwu-2"}
    assert "Nothing changed" in load(file.replace("xn--bcher-kva", "bücher"))
    assert directory.bind("user", "user:Jörg@bücher.example").id == person.pk
    assert directory.by_email(["jörg@bücher.example"]) == {"jörg@bücher.example": person.pk}
    with pytest.raises(actions.ValidationError, match="already exists"):
        actions.create_person(actor=None, email="jörg@bücher.example")
    actions.set_password(actor=None, person=person, password=PASSWORD, via="command")
    assert is_signed_in(sign_in("Jörg@bücher.example"))
    assert Group.objects.get(label__icontains="бухгалтерия").key == "bukhgalteriya"
    assert not Account.objects.filter(name__icontains="é*").exists()
    assert not Account.objects.filter(name__istartswith="mé[").exists()


def test_the_people_search_ignores_the_case_of_any_letter(cast, admin):
    actions.create_person(actor=None, email="buyer@example.com", name="Émile Desk")
    assert "buyer@example.com" in admin.get("/admin/identity/person/", {"q": "émile"}).text
