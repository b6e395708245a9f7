from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from identity import actions, callers, grants
from identity.models import Account, AuditEntry, Group
from tests.cast import PASSWORD
from tests.identity.conftest import is_signed_in, logged, sign_in

pytestmark = pytest.mark.django_db
HEADER = "email,name,groups,roles\n"


def run(*args):
    out = StringIO()
    call_command(*args, stdout=out)
    return out.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "people.csv").write_bytes(text.encode(encoding))
        return run("import_people", str(tmp_path / "people.csv"))

    return load


def held(email):
    account = Account.objects.get(email=email)
    return account.name, {group.name for group in account.groups.all()}, {r.key for r in grants.roles_of(account)}


def test_create_key_prints_the_key_alone():
    caller = callers.from_key(run("create_key", "service:Deploy", "--workflow", "approval").removesuffix("\n"))
    assert caller.member.ref == "service:deploy"
    assert (caller.scopes, caller.workflows) == (set(callers.SERVICE_SCOPES), {"approval"})


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["service:deploy", "--scope", "runs:all"], "no scope runs:all"),
        (["service:deploy", "--workflow", ""], "not a workflow id"),
        (["nobody@example.com"], "Nobody has the email"),
    ],
)
def test_a_refused_key_creates_nothing(args, cause):
    with pytest.raises(CommandError, match=cause):
        run("create_key", *args)
    assert not Account.objects.exists()


def test_createsuperuser_makes_an_admin(monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", PASSWORD)
    run("createsuperuser", "--noinput", "--email", "Admin@example.com")
    assert sign_in("admin@example.com").get("/admin/").status_code == 200


def test_createsuperuser_asks_in_a_terminal_and_refuses_a_weak_password_or_a_taken_email(monkeypatch):
    with pytest.raises(CommandError, match="in a terminal"):
        run("createsuperuser")
    typed = iter(["short", *[PASSWORD] * 4])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: "admin@example.com")
    monkeypatch.setattr("identity.management.base.getpass", lambda prompt: next(typed))
    with pytest.raises(CommandError, match="too short"):
        run("createsuperuser")
    run("createsuperuser")
    assert sign_in("admin@example.com").get("/admin/").status_code == 200
    with pytest.raises(CommandError, match="already exists"):
        run("createsuperuser")


def test_changepassword_is_audited(cast, monkeypatch):
    monkeypatch.setattr("identity.management.base.getpass", lambda prompt: "plum kettle orbit")
    run("changepassword", cast.admin.email)
    assert is_signed_in(sign_in(cast.admin.email, "plum kettle orbit"))
    assert logged("person.password_changed") == [(None, cast.admin.ref, {"via": "command"})]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "buyer@example.com,Büyer,finance|accounts-payable,controller",
        "\ufeffStaff list;;;\r\n\r\nRoles;E-mail; NAME ;Groups\r\n;;;\r\n"
        "role:Controller; Buyer@Example.com ;Büyer;group:finance | Accounts Payable|\r\n",
        "email\tname\tgroups\troles\rbuyer@example.com\tBüyer\tFinance\r"
        "buyer@example.com\t\tAccounts Payable\tcontroller",
    ],
)
def test_files_are_read_as_people_write_them_and_can_be_repeated(load, text):
    load(text)
    assert held("buyer@example.com") == ("Büyer", {"finance", "accounts-payable"}, {"controller"})
    assert len(logged("group.member_added")) == 2
    entries = AuditEntry.objects.count()
    assert "Nothing changed" in load(text)
    assert AuditEntry.objects.count() == entries


def test_an_import_adds_and_never_removes(cast, load):
    actions.create_keyed(Group, actor=None, key="ap", label="Accounts Payable")
    load(HEADER + "clerk@example.com,Senior Clerk,accounts payable,")
    assert held("clerk@example.com") == ("Senior Clerk", {"finance", "ap"}, set())
    assert logged("person.changed") == [
        (None, cast.clerk.ref, {"before": {"name": "Clerk"}, "after": {"name": "Senior Clerk"}})
    ]
    assert is_signed_in(sign_in(cast.clerk.email))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("buyer,Buyer,,", "not an email"),
        ("buyer@example.com,Buyer, Senior,finance,controller", "more cells"),
        ('buyer@example.com,Buyer,"finance, legal",', "not one group"),
        ("buyer@example.com,Buyer,role:admin,", "not one group"),
        ("buyer@example.com,Doe, Zoe,finance,", "more cells"),
        ("buyer@example.com,Buyer,-,", "no name for a group"),
        ('buyer@example.com,"Buyer,,\nother@example.com,,,', "several lines"),
        ("first@example.com,Second,,", "earlier row"),
        ("buyer@example.com,\x1b[32mBuyer,,", "control character"),
    ],
)
def test_one_bad_row_stops_everything(load, row, cause):
    with pytest.raises(CommandError, match=f"Row 3: .*{cause}"):
        load(f"{HEADER}first@example.com,First,C++,\n{row}")
    assert not (Account.objects.exists() or Group.objects.exists() or AuditEntry.objects.exists())


def test_another_encoding_is_named(load):
    with pytest.raises(CommandError, match="Line 2 is not UTF-8"):
        load(HEADER + "buyer@example.com,Büyer,,", "cp1252")
