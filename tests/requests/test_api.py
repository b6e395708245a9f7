"""`/api/requests`, and who may start and see what."""

from urllib.parse import urlsplit

import pytest

from identity import actions
from openwop_host.runs import catalogue, eligibility
from openwop_host.runs.models import Gate
from openwop_host.runs.routing import Router
from tests.client import Api, field_of, path_of, refusal
from tests.fan_out.workflows import ITEM, children_of
from tests.requests.workflows import CONTROLLER, ORDER, define, gate, node, outcome, request_of

ASK = {"workflowId": "approval", "inputs": ITEM | {"artifactData": {"n": 1}, "reference": "order-7"}}


def test_asking_again_by_the_same_name_finds_the_same_request(api, cast):
    made = api.service.post("/api/requests", ASK)
    request = made.json()
    assert (made.status_code, request["outcome"], request["reference"]) == (201, "pending", "order-7")
    api.clerk.vote(request["runId"], "reject")
    actions.delete_keyed(actor=None, row=cast.finance)  # so it could not be asked now
    again, by_protocol = api.service.post("/api/requests", ASK), api.service.post("/runs", ASK)
    assert (again.status_code, again.json()["id"], again.json()["outcome"]) == (200, request["id"], "rejected")
    assert (by_protocol.status_code, by_protocol.json()["runId"]) == (201, request["runId"])
    other = api.service.post("/api/requests", ASK | {"inputs": ASK["inputs"] | {"artifactData": {"n": 2}}})
    assert refusal(other) == (409, "run_state_conflict", "reference_in_use")


def test_a_reference_belongs_to_one_owner_and_workflow(api):
    own = define(gate("a"), variables=[{"name": "reference", "type": "string"}], name="own")
    stranger = Api(actions.create_service(actor=None, service_name="other"))
    made = [who.post("/api/requests", ASK).json() for who in (api.service, stranger)]
    made += [
        api.service.post("/api/requests", {"workflowId": name, "inputs": {"reference": "order-7"}}).json()
        for name in (define(gate("a")), own, own)
    ]
    assert len({request["id"] for request in made}) == 5
    assert [request["reference"] for request in made] == ["order-7"] * 3 + [None] * 2
    branch = api.service.post(f"{path_of(made[0]['runId'])}:fork", {"mode": "branch", "fromSeq": 0}).json()["runId"]
    assert request_of(api.service, branch)["reference"] is None
    assert field_of(api.service.create(**ITEM, reference="x" * 201)) == "inputs.reference"


@pytest.mark.parametrize("many", [1, 100])
def test_the_list_filters_and_pages(api, cast, monkeypatch, many):
    monkeypatch.setattr("openwop_host.runs.finding.MANY_RUNS", many)
    monkeypatch.setattr("openwop_host.runs.finding.FEW", many + 1)
    first, second, third = (api.service.ask(reference=name).partition("/")[2] for name in "abc")
    api.clerk.vote(f"default/{second}")
    others = Api(cast.outsider, "runs:create", "runs:read").ask().partition("/")[2]

    def listed(query, who=api.service):
        return [request["id"] for request in who.get(f"/api/requests?{query}").json()["results"]]

    assert listed("") == listed("since=2020-01-01&workflowId=approval") == [third, second, first]
    assert (listed("outcome=approved"), listed("reference=a"), listed("until=2020-01-01")) == ([second], [first], [])
    page = api.service.get("/api/requests?outcome=pending&limit=1").json()
    assert listed(urlsplit(page["next"]).query) == [first]
    assert listed("", Api(cast.service, "audit:read"))[0] == others
    assert listed("", Api(cast.clerk, "audit:read")) == []  # a personal key can do no more than its owner
    for query, field in [("outcom=approved", "outcom"), ("outcome=yes", "outcome"), ("since=May", "since")]:
        assert field_of(api.service.get(f"/api/requests?{query}")) == field
    assert field_of(api.clerk.get("/api/approvals?status=all")) == "status"


def test_an_approver_sees_every_step_but_only_the_content_that_is_theirs(api, cast):
    nodes = (
        gate("a", ORDER),
        gate("b", "nodes.a.artifactData", **CONTROLLER),
        gate("c", "variables.other", approversList=["outsider@example.com"]),
    )
    run_id = api.service.start(define(*nodes), order={"public": 1}, other={"salary": 2})
    api.clerk.vote(run_id, node="a", comment="First")
    api.controller.vote(run_id, node="b")
    api.outsider.vote(run_id, node="c", comment="Private")
    reader = Api(cast.controller, "runs:read")
    seen = request_of(reader, run_id)
    assert [step["votes"][0]["voter"]["name"] for step in seen["steps"]] == ["Clerk", "Controller", "Outsider"]
    assert [step["votes"][0].get("comment") for step in seen["steps"]] == ["First", None, None]
    assert seen["artifactData"] is None
    assert [reader.get(f"/api/approvals/{step['approvalId']}").status_code for step in seen["steps"]] == [200, 200, 404]
    assert request_of(api.service, run_id)["artifactData"] == {"salary": 2}
    stranger = Api(actions.create_service(actor=None, service_name="other"))
    assert stranger.get(f"/api/requests/{seen['id']}").status_code == 404


@pytest.mark.parametrize(
    ("opened", "allowed"),
    [
        ({}, "admin"),
        ({"startableBy": ["group:finance"]}, "admin clerk"),
        ({"startableBy": ["everyone"]}, "admin clerk outsider"),
    ],
)
def test_people_start_only_what_was_opened_to_them(api, cast, opened, allowed):
    workflow = define(gate("a", **CONTROLLER), **opened)
    api.service.start(workflow)
    for job in ("admin", "clerk", "outsider"):
        person, expected = Api(getattr(cast, job), "runs:create"), 201 if job in allowed else 403
        assert person.create(workflow).status_code == expected
        batch = {"workflowId": "approval-batch", "inputs": {"workflowId": workflow, "items": [{}]}}
        assert person.post("/runs", batch).status_code == expected


def test_an_admin_narrows_a_built_in_or_switches_it_off(api, cast):
    clerk, outsider = (Api(who, "runs:create") for who in (cast.clerk, cast.outsider))
    catalogue.set_access("approval", actor_id=cast.admin.pk, refs=["finance"], switched_off=False)
    assert clerk.create(**ITEM).status_code == 201
    for answer in (outsider.create(**ITEM), outsider.create("approval-batch", items=[ITEM])):
        assert refusal(answer) == (403, "forbidden", "not_opened_to_you")
    catalogue.set_access("approval", actor_id=cast.admin.pk, refs=[], switched_off=True)
    assert refusal(api.service.create(**ITEM))[2] == "inactive_workflow"


@pytest.mark.parametrize("place", ["config", "input", "child", "item"])
def test_an_address_keeps_meaning_the_person_who_had_it(api, cast, place):
    named = {"approversList": ["user:Outsider@example.com"]}
    split = node("split", "orchestrator.supervisor", {"items": "variables.items"}, workflowId="approval")
    define(gate("gate", **named), name="child")
    later = {
        "config": [gate("gate", **named)],
        "input": [gate("gate", inputs={"approversList": "nodes.a.artifactData.approversList"})],
        "child": [node("sub", "subWorkflow", workflowId="child")],
        "item": [split, node("lines", "dispatch")],
    }[place]
    inputs = {"input": {"order": named}, "item": {"items": [{"title": "t"} | named]}}.get(place, {})
    run_id = api.service.start(define(gate("a", ORDER), *later), **{"order": {}} | inputs)
    actions.update_person(actor=None, person=cast.outsider, email="moved@example.com", name="")
    actions.update_person(actor=None, person=cast.controller, email="outsider@example.com", name="")
    api.clerk.vote(run_id, node="a")
    [asking] = children_of(api.service, run_id) or [run_id]
    assert [who.vote(asking).status_code for who in (api.controller, api.outsider)] == [403, 200]


@pytest.mark.parametrize("deleted", ["controller_role", "finance"])
def test_the_others_votes_count_after_a_group_or_role_is_deleted(api, cast, deleted):
    named = {"approversList": ["outsider@example.com", "admin@example.com"], "requiredApprovals": 2}
    run_id = api.service.ask(**named, approverGroupRefs=["finance"], audience={"roles": ["controller"]})
    stuck = api.service.ask(requiredApprovals=2)
    actions.delete_keyed(actor=None, row=getattr(cast, deleted))
    assert [who.vote(run_id).status_code for who in (api.outsider, api.admin)] == [200, 200]
    assert outcome(api.service, run_id) == "approved"
    cause = eligibility.stuck_cause(Gate.objects.get(run=stuck.partition("/")[2]).row, Router())
    assert bool(cause) == (deleted == "finance")
