import pytest

from identity import actions
from identity.models import Account, AuditEntry
from openwop_host.runs import eligibility, eligible_sets, rows
from openwop_host.runs.models import EligibleSet, Gate, Vote
from openwop_host.runs.routing import Router
from tests.client import Api, field_of, load, path_of, refusal

ALL = ["accept", "reject", "refine", "edit-accept", "ask"]
DRAFT = {"to": "customer@example.com", "text": "Hello", "refund": 10}
GUARDED = """
id: guarded
variables: [{name: result, type: object}]
nodes:
  - id: gate
    typeId: core.approvalGate
    config:
      approverGroupRefs: [finance]
      overrideRoleRefs: [controller]
      requiredApprovals: 3
      actions: [accept, reject, edit-accept]
      editableFields: [note, bank.name]
      artifactData: {note: a, total: 1, bank: {name: b, iban: c}}
      resultVariable: result
"""


def status(response):
    assert response.status_code == 200, response.content
    return response.json()["status"]


def test_a_quorum_counts_people_not_keys_or_repeats(api, cast):
    run_id = api.service.ask(requiredApprovals=2)
    for client in (api.clerk, api.clerk, Api(cast.clerk)):
        assert status(client.vote(run_id)) == "waiting-approval"
    assert (Vote.objects.count(), AuditEntry.objects.filter(action="vote.cast").count()) == (1, 1)
    assert api.service.events(run_id, "interrupt.resolved") == []
    assert (api.clerk.inbox(), api.analyst.inbox()[0]["approvals"]) == ([], 1)
    assert refusal(api.clerk.vote(run_id, "reject"))[2] == "already_voted"
    assert status(api.analyst.vote(run_id)) == "completed"


def test_one_reject_vetoes_by_default(api):
    run_id = api.service.ask(requiredApprovals=2)
    api.clerk.vote(run_id)
    assert status(api.analyst.vote(run_id, "reject")) == "failed"


def test_under_majority_one_reject_does_not_decide(api):
    run_id = api.service.ask(requiredApprovals=2, rejectionPolicy="majority")
    assert status(api.clerk.vote(run_id, "reject")) == status(api.analyst.vote(run_id)) == "waiting-approval"
    assert status(api.treasurer.vote(run_id, "reject")) == "failed"


def test_a_split_vote_is_stuck_until_someone_joins(api, cast):
    run_id = api.service.ask(
        approversList=["clerk@example.com"],
        approverRoleRefs=["controller"],
        requiredApprovals=2,
        rejectionPolicy="majority",
    )
    gate_id = api.clerk.inbox()[0]["id"]
    api.clerk.vote(run_id)
    assert not eligibility.stuck_cause(rows.get_gate(gate_id), Router())
    api.controller.vote(run_id, "reject")
    assert eligibility.stuck_cause(rows.get_gate(gate_id), Router())
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.outsider)
    assert status(api.outsider.vote(run_id)) == "completed"


def test_an_edit_makes_earlier_accepts_lapse_while_rejects_stand(api):
    run_id = api.service.ask(artifactData=DRAFT, actions=ALL, requiredApprovals=2, rejectionPolicy="majority")
    edited = DRAFT | {"refund": 7.5, "urgent": True, "cc": None}
    api.clerk.vote(run_id)
    api.treasurer.vote(run_id, "reject")
    for _ in range(2):  # sent twice
        assert status(api.analyst.vote(run_id, "edit-accept", editedArtifactData=edited)) == "waiting-approval"

    assert ([item["version"] for item in api.clerk.inbox()], api.treasurer.inbox()) == ([2], [])
    assert refusal(api.clerk.vote(run_id)) == (400, "validation_error", "version_required")
    assert refusal(api.clerk.vote(run_id, version=1)) == (409, "version_conflict", "stale_version")
    assert status(api.clerk.vote(run_id, version=2)) == "completed"
    result = api.service.run(run_id)["variables"]["result"]
    assert result["artifactData"] == edited
    assert [vote["version"] for vote in result["votes"]] == [1, 1, 2, 2]
    assert len({vote["contentDigest"] for vote in result["votes"]}) == 2


def test_an_edit_that_changes_nothing_is_an_accept(api):
    run_id = api.service.ask(artifactData=DRAFT, actions=ALL, requiredApprovals=2)
    api.clerk.vote(run_id)
    assert status(api.analyst.vote(run_id, "edit-accept", editedArtifactData=DRAFT)) == "completed"


@pytest.mark.parametrize(
    ("change", "field"),
    [({"total": 2}, "total"), ({"total": True}, "total"), ({"bank": {"name": "b"}}, "bank.iban"), ({"new": 1}, "new")],
)
def test_an_edit_stays_within_the_editable_fields(api, change, field):
    run_id, data = api.service.start(load(GUARDED)), {"note": "z", "total": 1, "bank": {"name": "y", "iban": "c"}}
    refused = api.clerk.vote(run_id, "edit-accept", editedArtifactData=data | change)
    assert field_of(refused) == f"resumeValue.editedArtifactData.{field}"
    assert api.clerk.vote(run_id, "edit-accept", editedArtifactData=data).status_code == 200


def test_an_override_needs_the_role_and_a_reason_and_is_not_for_requesters(api):
    run_id = api.service.start(load(GUARDED))
    assert refusal(api.clerk.vote(run_id, override=True, reason="Urgent"))[2] == "not_eligible"
    assert refusal(api.controller.vote(run_id))[2] == "not_eligible"
    assert field_of(api.controller.vote(run_id, override=True, reason=" ")) == "resumeValue.reason"
    assert status(api.controller.vote(run_id, override=True, reason="Urgent")) == "completed"
    assert api.service.payloads(run_id, "interrupt.resolved")[0]["decision"] == "overridden"
    [vote] = api.service.run(run_id)["variables"]["result"]["votes"]
    assert (vote["override"], vote["comment"], vote["through"]) == (True, "Urgent", "role:controller")
    own = api.service.start("guarded", requestedBy="controller@example.com")
    assert refusal(api.controller.vote(own, override=True, reason="Mine"))[2] == "own_request"


def test_the_client_can_tell_every_ending_apart(api, clock):
    runs = [api.service.ask(actions=ALL, timeoutMs=timeout) for timeout in (0, 0, 0, 1000, 0)]
    api.clerk.vote(runs[1], "reject")
    api.clerk.vote(runs[2], "refine", refineFeedback={"scope": "whole", "text": "Add the order"})
    api.service.post(f"{path_of(runs[4])}/cancel")
    clock.wait(1001)
    read = [api.service.run(run_id) for run_id in runs]
    assert [(run["status"], run.get("error", {}).get("details", {}).get("reason")) for run in read] == [
        ("waiting-approval", None),
        ("failed", "rejected"),
        ("failed", "changes_requested"),
        ("failed", "timeout"),
        ("cancelled", None),
    ]
    assert read[2]["error"]["details"]["refineFeedback"]["text"] == "Add the order"


def test_a_vote_after_the_deadline_loses_even_if_the_timer_is_late(api, clock):
    run_id = api.service.ask(timeoutMs=60_000, requiredApprovals=2)
    api.clerk.vote(run_id)
    clock.skip(60_001)
    assert api.analyst.inbox() == []
    assert refusal(api.analyst.vote(run_id)) == (409, "interrupt_already_resolved", "timeout")
    clock.wait(0)
    assert [vote["voter"]["name"] for vote in api.service.run(run_id)["error"]["details"]["votes"]] == ["Clerk"]


def test_a_waiting_agent_hears_the_question_and_then_the_decision(api):
    run_id = api.service.ask(actions=ALL)
    updates = f"/api{path_of(run_id)}/updates"
    assert api.service.get(updates).json()["approvals"] == []

    assert refusal(api.outsider.vote(run_id, "ask", question="Why?"))[2] == "not_eligible"
    assert status(api.clerk.vote(run_id, "ask", question="Which order?")) == "waiting-approval"
    heard = api.service.get(updates).json()
    [item] = heard["approvals"]
    assert (item["status"], item["messages"][0]["text"], heard["done"]) == ("pending", "Which order?", False)

    assert api.service.post(f"/api/approvals/{item['id']}/answers", {"text": "PO-7"}).status_code == 201
    assert api.service.get(f"{updates}?after={heard['after']}").json()["approvals"] == []
    assert [m["kind"] for m in api.clerk.get(f"/api/approvals/{item['id']}").json()["messages"]] == [
        "question",
        "answer",
    ]

    api.clerk.vote(run_id)
    heard = api.service.get(f"{updates}?after={heard['after']}").json()
    assert (heard["done"], heard["status"], heard["approvals"][0]["status"]) == (True, "completed", "granted")


def test_only_a_requester_answers_and_only_the_owner_listens(api, cast):
    run_id, clerk = api.service.ask(actions=ALL), Api(cast.clerk, "runs:create", "runs:read")
    [item] = api.service.get(f"/api{path_of(run_id)}/approvals").json()["results"]
    assert refusal(clerk.post(f"/api/approvals/{item['id']}/answers", {"text": "Fine"}))[2] == "not_requester"
    for route in ("updates", "approvals"):
        assert clerk.get(f"/api{path_of(run_id)}/{route}").status_code == 404


def test_decisions_of_a_large_group_share_one_list_of_who_was_eligible(api, cast):
    staff = [Account(email=f"staff{n}@example.com") for n in range(120)]
    actions.create_people(actor=None, people=staff)
    actions.add_members(actor=None, memberships=[(cast.finance, person) for person in staff])
    for asker, leavers in ((staff[1], []), (staff[2], []), (staff[1], [staff[0]])):
        actions.deactivate(actor=None, accounts=leavers)
        api.clerk.vote(api.service.ask(requestedBy=asker.email))
    decided = Gate.objects.order_by("id").rows()
    members = {person.pk for person in cast.finance.user_set.all()}
    left_out = [{staff[1].pk}, {staff[2].pk}, {staff[0].pk, staff[1].pk}]
    assert [eligible_sets.of(gate) for gate in decided] == [sorted(members - each) for each in left_out]
    assert EligibleSet.objects.count() == 2
    assert max(len(gate.eligible_then) for gate in decided) < 100
