import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from identity import actions
from identity.models import AuditEntry, Group, Role
from openwop_host.runs import eligibility, rows
from openwop_host.runs.models import Gate, GroupGrant
from openwop_host.runs.routing import Router
from tests.client import Api, field_of, load, refusal

NOT_ELIGIBLE = (403, "forbidden", "not_eligible")
OWN_REQUEST = (403, "forbidden", "own_request")


def one_gate(variables="[]", **node):
    members = "".join(f", {key}: {value}" for key, value in node.items())
    return load(f"{{id: pay, variables: {variables}, nodes: [{{id: gate, typeId: core.approvalGate{members}}}]}}")


def test_refs_appear_on_the_event_exactly_as_written(api):
    refs = {
        "approversList": ["User:Clerk@Example.com"],
        "approverGroupRefs": ["grp:FINANCE"],
        "approverRoleRefs": ["controller"],
        "audience": {"subjects": ["outsider@example.com"], "roles": ["role:auditor"]},
    }
    data = api.service.payloads(api.service.ask(**refs), "interrupt.requested")[0]["data"]
    assert {key: data[key] for key in refs} == refs
    assert api.service.get("/.well-known/openwop").json()["interrupt"]["refKinds"] == ["principal", "group", "role"]


@pytest.mark.parametrize("job", ["outsider", "clerk", "controller"])
def test_the_eligible_are_the_union_of_people_groups_and_roles(api, cast, job):
    run_id = api.service.ask(
        approversList=[cast.outsider.subject_id], approverGroupRefs=["finance"], approverRoleRefs=["role:controller"]
    )
    assert getattr(api, job).waiting() == [run_id]
    assert getattr(api, job).vote(run_id).json()["status"] == "completed"


def test_a_role_can_be_held_through_a_group(api, cast):
    run_id = api.service.ask(approverRoleRefs=["controller"])
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.finance)
    assert api.clerk.inbox()[0]["through"] == "role:controller"
    assert api.clerk.vote(run_id).status_code == 200


@pytest.mark.parametrize("job", ["outsider", "admin", "controller"])
def test_outsiders_superusers_and_the_audience_cannot_decide(api, job):
    run_id = api.service.ask(audience={"roles": ["controller"]})
    assert getattr(api, job).inbox() == []
    assert refusal(getattr(api, job).vote(run_id, voter="clerk@example.com")) == NOT_ELIGIBLE
    assert api.service.status(run_id) == "waiting-approval"


def test_the_voter_is_whoever_authenticated(api, cast):
    run_id = api.service.ask()
    api.clerk.vote(run_id, voter="analyst", decidedBy="analyst", decidedAt="1999-01-01T00:00:00Z")
    said = api.service.payloads(run_id, "interrupt.resolved")[0]["resumeValue"]
    assert said["decidedBy"] == cast.clerk.subject_id
    assert "voter" not in said and not said["decidedAt"].startswith("1999")


def test_membership_is_live(api, cast):
    run_id = api.service.ask()
    actions.add_member(actor=None, group=cast.finance, account=cast.outsider)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    assert (api.outsider.waiting(), api.clerk.waiting()) == ([run_id], [])
    assert refusal(api.clerk.vote(run_id)) == NOT_ELIGIBLE
    assert api.outsider.vote(run_id).status_code == 200


def test_nobody_approves_their_own_request(api, cast):
    in_person = Api(cast.requester, "runs:create").ask()
    on_behalf = api.service.ask(requestedBy="Requester@example.com")
    cast.service.standing_requesters.add(cast.requester)
    by_standing = api.service.ask()
    assert api.requester.inbox() == []
    for run_id in (in_person, on_behalf, by_standing):
        assert refusal(api.requester.vote(run_id)) == OWN_REQUEST


def test_a_gate_can_take_its_requester_from_any_variable(api):
    one_gate(
        "[{name: by, type: string}]", config="{approverGroupRefs: [finance]}", inputs="{requestedBy: variables.by}"
    )
    assert refusal(api.clerk.vote(api.service.start("pay", by="clerk@example.com"))) == OWN_REQUEST


def test_only_a_definition_can_allow_self_approval(api):
    assert field_of(api.service.create(title="t", allowSelfApproval=True)) == "inputs.allowSelfApproval"
    run_id = api.service.start(
        one_gate(config="{approverGroupRefs: [finance], allowSelfApproval: true}"), requestedBy="clerk@example.com"
    )
    assert api.clerk.vote(run_id).status_code == 200


def test_a_service_can_be_made_to_name_its_requester(api, cast):
    cast.service.must_name_requester = True
    cast.service.save()
    assert field_of(api.service.create(title="t", approverGroupRefs=["finance"])) == "inputs.requestedBy"
    api.service.ask(requestedBy="requester@example.com")


def test_a_gate_without_refs_goes_to_the_role_approver(api, cast):
    assert refusal(api.service.create(one_gate()))[2] == "too_few_approvers"
    robot = Api(actions.create_service(actor=None, service_name="robot"), "approvals:respond")
    run_id = api.service.start("pay")
    assert refusal(api.clerk.vote(run_id)) == NOT_ELIGIBLE
    assert robot.vote(run_id).status_code == 200


@pytest.mark.parametrize(
    ("inputs", "field", "reason"),
    [
        ({}, "inputs.approversList", "no_approvers"),
        ({"approverGroupRefs": []}, "inputs.approversList", "no_approvers"),
        ({"approverGroupRefs": ["finance", "finanse"]}, "inputs.approverGroupRefs[1]", "unknown_ref"),
        ({"approversList": ["group:finance"]}, "inputs.approversList[0]", "unknown_ref"),
        (
            {"approverRoleRefs": ["controller"], "audience": {"groups": ["x"]}},
            "inputs.audience.groups[0]",
            "unknown_ref",
        ),
        ({"approverGroupRefs": ["finance"], "requestedBy": "nobody@example.com"}, "inputs.requestedBy", "unknown_ref"),
        ({"approverGroupRefs": ["finance"], "requiredApprovals": 5}, "inputs.requiredApprovals", "too_few_approvers"),
        (
            {"approversList": ["clerk@example.com"], "requestedBy": "clerk@example.com"},
            "inputs.approversList",
            "too_few_approvers",
        ),
    ],
)
def test_a_request_that_nobody_could_grant_is_refused_and_leaves_no_run(api, cast, inputs, field, reason):
    actions.grant_role(actor=None, role=Role.objects.get(key="approver"), holder=cast.outsider)
    response = api.service.create(title="t", **inputs)
    assert (field_of(response), refusal(response)[2]) == (field, reason)
    assert api.service.get("/runs").json()["runs"] == []


TWO_STEPS = """
id: two
nodes:
  - {id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}}
  - {id: second, typeId: core.approvalGate, config: {approverGroupRefs: [legal]}}
"""


def test_a_later_gate_is_checked_at_creation_and_is_stuck_if_its_group_goes_meanwhile(api, cast):
    assert "legal names no group" in api.service.create(load(TWO_STEPS)).json()["message"]
    legal = actions.create_keyed(Group, actor=None, key="legal")
    actions.add_member(actor=None, group=legal, account=cast.outsider)
    actions.grant_role(actor=None, role=Role.objects.get(key="approver"), holder=cast.controller)
    run_id = api.service.start("two")
    actions.delete_keyed(actor=None, row=legal)

    assert api.clerk.vote(run_id).json()["status"] == "waiting-approval"

    for job in ("analyst", "outsider", "controller", "admin"):
        assert refusal(getattr(api, job).vote(run_id, node="second")) == NOT_ELIGIBLE
    assert "name nothing: legal" in eligibility.stuck_cause(rows.get_gate(Gate.objects.get(outcome="").id), Router())


def test_inputs_are_no_way_round_a_gate(api):
    variables = "[{name: team, type: array, defaultValue: [finance]}, {name: title, type: string, defaultValue: x}]"
    one_gate(variables, inputs="{approverGroupRefs: variables.team, title: variables.title}")
    assert field_of(api.service.create("pay", team=["finance"])) == "inputs.team"
    assert field_of(api.service.create(title="t", approverGroupRefs=["finance"], result={})) == "inputs.result"
    assert "did you mean title?" in api.service.create("pay", titel="y").json()["message"]
    api.service.start("pay", title="A default that routes nothing can be replaced")


def test_a_default_that_chooses_the_gate_or_limits_its_edits_cannot_be_replaced(api):
    load("""
id: pay
variables:
  - {name: total, type: number, required: true}
  - {name: free, type: number, defaultValue: 100}
  - {name: fields, type: array, defaultValue: [note]}
nodes:
  - {id: size, typeId: core.identity, inputs: {large: variables.total > variables.free}}
  - id: gate
    typeId: core.approvalGate
    config: {approverGroupRefs: [finance]}
    inputs: {editableFields: variables.fields}
edges: [{sourceNodeId: size, targetNodeId: gate, condition: {type: truthy, left: large}}]
""")
    assert field_of(api.service.create("pay", total=500, free=1000)) == "inputs.free"
    assert field_of(api.service.create("pay", total=500, fields=[])) == "inputs.fields"
    assert api.service.status(api.service.start("pay", total=500)) == "waiting-approval"


def test_a_late_approver_is_told_who_decided_and_an_outsider_is_not(api):
    run_id = api.service.ask()
    api.clerk.vote(run_id)
    late, outsider = api.analyst.vote(run_id, "reject"), api.outsider.vote(run_id)
    assert (late.status_code, late.json()["message"]) == (409, "This request was approved by Clerk.")
    assert outsider.status_code == 409 and b"lerk" not in outsider.content
    assert api.service.status(run_id) == "completed"


def test_a_decision_is_audited_records_who_was_eligible_and_leaves_no_grant(api, cast):
    api.clerk.vote(api.service.ask(requestedBy="requester@example.com"))
    entry = AuditEntry.objects.get(action="vote.cast")
    assert (entry.actor, json.loads(entry.details)["key"]) == (cast.clerk, api.clerk.key.pk)
    assert json.loads(Gate.objects.get().eligible_then) == [cast.clerk.pk, cast.analyst.pk, cast.treasurer.pk]
    assert not GroupGrant.objects.exists()


def test_who_may_see_an_item(api, cast):
    run_id = api.service.ask(audience={"roles": ["controller"]})
    item = f"/api/approvals/{api.clerk.inbox()[0]['id']}"
    api.clerk.vote(run_id)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    for job in ("clerk", "analyst", "controller", "service", "admin"):
        assert getattr(api, job).get(item).json()["status"] == "granted"
    assert api.outsider.get(item).status_code == 404
    actions.grant_role(actor=None, role=Role.objects.get(key="auditor"), holder=cast.outsider)
    assert api.outsider.get(item).status_code == 200


def test_the_inbox_is_ordered_by_deadline_and_paged_without_repeats(api):
    both_ways = {"approversList": ["clerk@example.com"], "approverGroupRefs": ["finance"]}
    never, late, soon = api.service.ask(**both_ways), api.service.ask(timeoutMs=10**8), api.service.ask(timeoutMs=10**6)
    seen, url = [], "/api/approvals?limit=2"
    while url:
        page = api.clerk.get(url).json()
        seen += [item["runId"] for item in page["results"]]
        url = page["next"] and page["next"].removeprefix("http://127.0.0.1:8000")
    assert seen == [soon, late, never]


def test_the_inbox_takes_as_many_queries_for_many_items_as_for_one(api):
    counts = []
    api.clerk.inbox()  # a key's first use is noted
    for batch in (1, 20):
        for _ in range(batch):
            api.service.ask()
        with CaptureQueriesContext(connection) as queries:
            api.clerk.inbox()
        counts.append(len(queries))
    assert counts == [6, 6]


def test_someone_in_hundreds_of_groups_has_an_inbox(api, cast):
    for number in range(520):
        group = actions.create_keyed(Group, actor=None, key=f"g{number}")
        cast.outsider.groups.add(group.pk)
    made = [api.service.ask(approverGroupRefs=refs) for refs in (["g519"], ["g0", "g518"])]
    assert api.outsider.waiting() == made
