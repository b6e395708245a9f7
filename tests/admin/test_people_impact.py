import pytest

from identity import actions, directory
from identity.models import Account, AuditEntry, Group
from inbox.people import impact
from tests.client import Api, load
from tests.identity.conftest import admin  # noqa: F401
from tests.pages.conftest import ask  # noqa: F401

# ruff: noqa: F811
AT = "/admin/identity"
WORKFLOW = """
id: payment
name: Payment
variables: [{name: title, type: string, required: true}]
nodes:
  - {id: gate, name: Sign-off, typeId: core.approvalGate, config: {%s}, inputs: {title: {variableName: title}}}
"""


def agree(browser, path, page):
    """Sends the confirmation's form as a browser would."""
    return browser.post(path, {**dict(page.context["selection"]), "strand": "yes", "confirmed": "yes"})


@pytest.mark.parametrize(
    "route", ["deactivate", "bulk", "leave", "remove", "ungrant", "withdraw", "delete", "bulk delete", "delete role"]
)
def test_every_route_warns_before_it_strands(cast, admin, ask, route):
    role, one = cast.controller_role, cast.controller
    board = actions.create_keyed(Group, actor=None, key="board")
    actions.add_member(actor=None, group=board, account=one)
    actions.grant_role(actor=None, role=role, holder=board)
    actions.withdraw_role(actor=None, role=role, holder=one)
    ask("Sign the lease", approverGroupRefs=[], approverRoleRefs=["controller"])
    ask("Pay the florist")
    load(WORKFLOW % "approverRoleRefs: [controller]")
    path, form = {
        "deactivate": (f"person/{one.pk}/deactivate/", {"confirmed": "yes"}),
        "bulk": ("person/", {"action": "deactivate_selected", "_selected_action": [cast.clerk.pk, one.pk]}),
        "leave": (f"person/{one.pk}/change/", {"email": one.email, "initial-in_groups": [board.pk]}),
        "remove": (f"group/{board.pk}/change/", {"label": "Board", "remove_accounts": [one.pk]}),
        "ungrant": (f"group/{board.pk}/change/", {"label": "Board", "initial-roles": [role.pk]}),
        "withdraw": (f"role/{role.pk}/change/", {"label": "Controller", "initial-groups": [board.pk]}),
        "delete": (f"group/{board.pk}/delete/", {"confirmed": "yes"}),
        "bulk delete": ("group/", {"action": "delete_selected", "_selected_action": [board.pk]}),
        "delete role": (f"role/{role.pk}/delete/", {}),
    }[route]
    entries = AuditEntry.objects.count()
    page = admin.post(f"{AT}/{path}", form)
    stranded = page.context["stranded"]
    assert [item.name for item in stranded.items] == ["Sign the lease"]
    assert [workflow.name for workflow in stranded.workflows] == ["payment"]
    assert "1 open item would be stuck" in page.text
    assert directory.holds_role(one.pk, "controller")
    assert AuditEntry.objects.count() == entries

    assert agree(admin, f"{AT}/{path}", page).status_code == 302
    assert not directory.holds_role(one.pk, "controller")


def test_nothing_is_asked_while_enough_people_remain(cast, admin, ask):
    ask(requiredApprovals=2)
    path = f"{AT}/group/{cast.finance.pk}/change/"
    assert admin.post(path, {"label": "Finance", "remove_accounts": [cast.clerk.pk]}).status_code == 302
    assert AuditEntry.objects.filter(action="group.member_removed").count() == 1
    # Two would remain, but one of them is the requester.
    assert "would be stuck" in admin.post(path, {"label": "Finance", "remove_accounts": [cast.analyst.pk]}).text


def test_what_is_stuck_already_or_overdue_is_not_blamed_on_the_change(cast, admin, ask, clock):
    ask(requiredApprovals=3)
    ask(approverGroupRefs=[], approversList=[cast.analyst.ref], timeoutMs=60_000)
    load(WORKFLOW % "approverGroupRefs: [finance], requiredApprovals: 4")
    actions.deactivate(actor=None, accounts=[cast.clerk])
    clock.skip(61_000)
    assert admin.get(f"{AT}/person/{cast.analyst.pk}/deactivate/").context["stranded"] is None


def test_a_new_email_strands_a_workflow_that_names_the_old(cast, admin):
    load(WORKFLOW % "approversList: [controller@example.com]")
    path = f"{AT}/person/{cast.controller.pk}/change/"
    page = admin.post(path, {"email": "cfo@example.com"})
    assert "controller@example.com names no person" in page.text
    agree(admin, path, page)
    assert Account.objects.get(pk=cast.controller.pk).email == "cfo@example.com"


def test_revoking_the_key_of_the_only_approver_warns(cast, admin):
    bot = Api(cast.service, "approvals:respond")
    load(WORKFLOW % "")
    assert "would refuse new runs" in admin.get(f"{AT}/apikey/{bot.key.pk}/revoke/").text


def test_a_large_selection_counts_every_item_and_lists_the_first(cast, admin, ask, monkeypatch):
    monkeypatch.setattr(impact, "MOST_ROWS", 1)
    monkeypatch.setattr(impact, "SHOWN", 2)
    for _ in range(3):
        ask()
    form = {"action": "deactivate_selected", "_selected_action": [cast.clerk.pk, cast.analyst.pk, cast.treasurer.pk]}
    page = admin.post(f"{AT}/person/", form)
    assert "3 open items" in page.text
    assert "the first 2" in page.text
