import pytest

from identity import actions, directory
from identity.models import Account, AuditEntry, Group
from inbox.people import impact
from tests.admin.pressing import filled, press, words
from tests.client import Api, load

AT = "/admin/identity"
WORKFLOW = """
id: payment
name: Payment
variables: [{name: title, type: string, required: true}]
nodes:
  - {id: gate, name: Sign-off, typeId: core.approvalGate, config: {%s}, inputs: {title: {variableName: title}}}
"""


def agree(page):
    return press(page, "Save anyway" if "Save anyway" in page.text else page.context["button"])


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
        "leave": (f"person/{one.pk}/change/", {"email": one.email}),
        "remove": (f"group/{board.pk}/change/", {"members": "remove", "_selected_action": one.pk}),
        "ungrant": (f"group/{board.pk}/change/", {"label": "Board"}),
        "withdraw": (f"role/{role.pk}/change/", {"label": "Controller"}),
        "delete": (f"group/{board.pk}/delete/", {"confirmed": "yes"}),
        "bulk delete": ("group/", {"action": "delete_selected", "_selected_action": [board.pk]}),
        "delete role": (f"role/{role.pk}/delete/", {}),
    }[route]
    entries = AuditEntry.objects.count()
    page = admin.post(f"{AT}/{path}", form)
    found = page.context["impact"]
    assert [item.name for item in found.open_steps] == ["Sign the lease"]
    assert [workflow.name for workflow in found.workflows] == ["payment"]
    assert "1 open request would be stuck" in page.text
    assert directory.holds_role(one.pk, "controller")
    assert AuditEntry.objects.count() == entries

    agree(page)
    assert not directory.holds_role(one.pk, "controller")


def test_nothing_is_asked_while_enough_people_remain(cast, admin, ask):
    ask(requiredApprovals=2)
    page = admin.get(f"{AT}/group/{cast.finance.pk}/change/")
    question = press(page, "Remove", tick=[cast.clerk])
    assert "would be stuck" not in question.text
    page = press(question, "Remove")
    assert AuditEntry.objects.filter(action="group.member_removed").count() == 1
    # Two would remain, but one of them is the requester.
    assert "would be stuck" in press(page, "Remove", tick=[cast.analyst]).text


def test_what_is_stuck_already_or_overdue_is_not_blamed_on_the_change(cast, admin, ask, clock):
    ask(requiredApprovals=3)
    ask(approverGroupRefs=[], approversList=[cast.analyst.ref], timeoutMs=60_000)
    load(WORKFLOW % "approverGroupRefs: [finance], requiredApprovals: 4")
    actions.deactivate(actor=None, accounts=[cast.clerk])
    clock.skip(61_000)
    assert admin.get(f"{AT}/person/{cast.analyst.pk}/deactivate/").context.get("impact") is None


def test_a_new_email_strands_a_workflow_that_names_the_old(cast, admin):
    load(WORKFLOW % "approversList: [controller@example.com]")
    path = f"{AT}/person/{cast.controller.pk}/change/"
    page = admin.post(path, {"email": "cfo@example.com"})
    assert "controller@example.com names no person" in page.text
    agree(page)
    assert Account.objects.get(pk=cast.controller.pk).email == "cfo@example.com"


def test_revoking_the_key_of_the_only_approver_warns(cast, admin):
    bot = Api(cast.service, "approvals:respond")
    load(WORKFLOW % "")
    assert "would refuse new requests" in admin.get(f"{AT}/apikey/{bot.key.pk}/revoke/").text


def test_a_large_selection_counts_every_item_and_lists_the_first(cast, admin, ask, monkeypatch):
    monkeypatch.setattr(impact, "MOST_ROWS", 1)
    monkeypatch.setattr(impact, "SHOWN", 2)
    for _ in range(3):
        ask()
    form = {"action": "deactivate_selected", "_selected_action": [cast.clerk.pk, cast.analyst.pk, cast.treasurer.pk]}
    page = admin.post(f"{AT}/person/", form)
    assert "3 open requests" in page.text
    assert "the first 2" in page.text


TWO_STEPS = """
id: two
name: Purchase
nodes:
  - {id: first, name: Team, typeId: core.approvalGate, config: {title: Team, approverGroupRefs: [finance]}}
  - {id: second, name: Sign-off, typeId: core.approvalGate, config: {title: Sign-off, approverRoleRefs: [controller]}}
edges: [{id: e, sourceNodeId: first, targetNodeId: second}]
"""


def test_a_warning_counts_the_later_steps_of_requests_under_way(cast, admin, api):
    load(TWO_STEPS)
    for _ in range(2):
        assert api.service.post("/runs", {"workflowId": "two"}).status_code == 201
    assert "would be stuck" not in admin.get(f"{AT}/person/{cast.clerk.pk}/deactivate/").text
    warning = words(admin.get(f"{AT}/person/{cast.controller.pk}/deactivate/"))
    assert "2 requests under way would be stuck at a later step Sign-off:" in warning


def test_a_warning_keeps_the_form_and_is_given_again_for_another_change(cast, admin, ask):
    ask("Sign the lease", approverGroupRefs=[], approverRoleRefs=["controller"])
    load(WORKFLOW % "approversList: [controller@example.com]")
    page = press(admin.get(f"{AT}/person/{cast.controller.pk}/change/"), "Save", name="Typed with care", roles=[])
    assert filled(page, "Save anyway")["name"] == ["Typed with care"]
    page = press(page, "Save anyway", email="cfo@example.com")
    assert "would refuse new requests" in page.text
    assert directory.holds_role(cast.controller.pk, "controller")
    press(page, "Save anyway")
    assert Account.objects.get(email="cfo@example.com").name == "Typed with care"


POLICY = """
policy: travel
name: Travel
fields: {where: {type: text}}
steps: [{name: Team, by: "group:finance"}, {name: Sign-off, by: "role:controller", otherwise: outsider@example.com}]
"""


def test_a_policys_later_step_is_in_a_warning_only_if_its_fallback_goes_too(cast, admin, api):
    load(POLICY)
    assert api.service.post("/runs", {"workflowId": "travel", "inputs": {"where": "Oslo"}}).status_code == 201
    assert "would be stuck" not in admin.get(f"{AT}/person/{cast.controller.pk}/deactivate/").text
    both = press(admin.get(f"{AT}/person/"), "Deactivate", tick=[cast.controller, cast.outsider])
    assert "1 request under way would be stuck" in words(both)
