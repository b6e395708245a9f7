"""What a receipt says, and which requests have one."""

import hashlib
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from identity.models import Cover
from openwop_host.runs.models import Run
from tests.client import Api, field_of, load, path_of, refusal
from tests.fan_out.workflows import ITEM, children_of
from tests.receipts.conftest import ORDER, claims_of, receipt_of, redeem, revoke
from tests.requests.workflows import (
    CONTROLLER,
    DRAFT,
    EDITS,
    back,
    define,
    edge,
    gate,
    hand_in,
    joining,
    node,
    request_of,
)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def voter(person, through="group:finance", **more):
    plain = {"cover": False, "override": False, "fallback": False}
    return {"subjectId": person.subject_id, "through": through} | plain | more


def test_a_receipt_holds_the_final_content_and_the_votes_that_count(api, cast, settings):
    file = api.service.post("/api/attachments?filename=plan.txt", b"the plan").json()["id"]
    inputs = {"amountField": "amount", "amount": {"currency": "EUR"}, "requiredApprovals": 2, "attachments": [file]}
    run_id = api.service.ask(artifactData=ORDER, reference="r1", requestedBy="requester@example.com", **inputs, **EDITS)
    api.clerk.vote(run_id)
    api.analyst.vote(run_id, "edit-accept", editedArtifactData=ORDER | {"amount": 100})
    assert receipt_of(api, run_id) is None
    api.treasurer.vote(run_id, version=2)
    claims = claims_of(api, run_id)
    assert claims.pop("exp") - claims.pop("iat") == 86_400
    assert claims == {
        "iss": settings.INBOX_BASE_URL,
        "jti": run_id.rpartition("/")[2],
        "title": "Pay invoice 42",
        "workflow": "approval",
        "workflowVersion": "1",
        "owner": {"subjectId": cast.service.subject_id, "ref": "service:billing"},
        "requester": {"subjectId": cast.requester.subject_id, "ref": "user:requester@example.com"},
        "reference": "r1",
        "approversChosenByCaller": True,
        "dataDigest": sha256('{"amount":100,"order":"88213"}'),
        "files": [{"name": "plan.txt", "sha256": sha256("the plan")}],
        "amount": {"value": "100", "currency": "EUR"},
        "steps": [{"name": "Approval", "voters": [voter(cast.analyst), voter(cast.treasurer)]}],
    }


def test_only_the_owner_is_given_it_and_it_is_the_same_each_time(api, cast, approved, clock):
    run_id = approved(requestedBy="requester@example.com")
    first = receipt_of(api, run_id)
    clock.skip(5000)
    assert api.service.get("/api/requests").json()["results"][0]["receipt"] == first is not None
    others = [Api(who, "runs:read") for who in (cast.clerk, cast.requester)] + [
        Api(cast.admin, "runs:read", "runs:admin")
    ]
    assert [request_of(other, run_id)["receipt"] for other in others] == [None] * 3


@pytest.mark.parametrize("as_first_released", [False, True])
def test_no_other_outcome_has_one_nor_a_fork_that_copied_a_grant(api, cast, as_first_released):
    run_id = api.service.start(define(gate("a"), gate("b")))
    api.clerk.vote(run_id, node="a")
    operator = Api(cast.service, "runs:read", "runs:create", "runs:admin")
    after_the_grant = api.service.events(run_id)[-1]["sequence"]
    forks = [
        operator.post(f"{path_of(run_id)}:fork", {"mode": "branch", "fromSeq": at}).json()["runId"]
        for at in (after_the_grant, 1)
    ]
    for run in Run.objects.all() if as_first_released else ():
        origin = {name: value for name, value in json.loads(run.origin).items() if name != "copied"}
        Run.objects.filter(pk=run.pk).update(origin=json.dumps(origin))
    api.analyst.vote(run_id, "reject", "b")
    api.clerk.vote(forks[1], node="a")
    for fork in forks:
        api.analyst.vote(fork, node="b")
    replay = operator.post(f"{path_of(forks[1])}:fork", {"mode": "replay"}).json()["runId"]
    found = [request_of(api.service, each) for each in (run_id, *forks, replay)]
    assert [(each["outcome"], bool(each["receipt"])) for each in found] == [
        ("rejected", False),
        ("approved", False),
        ("approved", True),
        ("no_decision", False),
    ]


def test_cover_override_and_refusals_that_were_made_good_are_told(api, cast):
    now = timezone.now()
    Cover.objects.create(absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(days=1))
    nodes = (
        gate("a"),
        gate("appeal", overrideRoleRefs=["controller"]),
        DRAFT,
        gate("c", actions=["accept", "refine"]),
    )
    edges = [edge("a", "appeal", "any_failed"), edge("appeal", "draft"), edge("draft", "c"), back("c", "draft")]
    run_id = api.service.start(define(*nodes, edges=edges))
    api.analyst.vote(run_id, "reject", "a")
    api.controller.vote(run_id, node="appeal", override=True, reason="Urgent")
    hand_in(api, run_id)
    api.treasurer.vote(run_id, "refine", "c", refineFeedback={"scope": "whole"})
    hand_in(api, run_id)
    api.outsider.vote(run_id, node="c", version=2)
    assert claims_of(api, run_id)["steps"] == [
        {"name": "a", "voters": [], "refusals": [{"outcome": "rejected", "by": [cast.analyst.subject_id]}]},
        {"name": "appeal", "voters": [voter(cast.controller, "role:controller", override=True)]},
        {
            "name": "c",
            "voters": [voter(cast.outsider, cover=True, onBehalfOf=cast.clerk.subject_id)],
            "refusals": [{"outcome": "changes_requested", "by": [cast.treasurer.subject_id]}],
        },
    ]


@pytest.mark.parametrize(
    ("ports", "variable", "expected"),
    [
        ({}, {}, False),
        ({"approverGroupRefs": "variables.who"}, {}, True),
        ({"approverGroupRefs": "variables.who"}, {"defaultValue": ["finance"]}, False),
        ({"approverGroupRefs": "variables.copy"}, {}, True),
        ({"approverGroupRefs": "variables.who[:1]"}, {}, True),
    ],
)
def test_it_says_whether_the_caller_chose_the_approvers(api, ports, variable, expected):
    nodes = [node("set", "setVariable", {"value": "variables.who"}, name="copy"), gate("a", inputs=ports)]
    load(
        {
            "id": "w",
            "variables": [{"name": "who", "type": "array", **variable}, {"name": "copy", "type": "array"}],
            "nodes": nodes,
        }
    )
    run_id = api.service.start("w", **({} if variable else {"who": ["finance"]}))
    api.clerk.vote(run_id, node="a")
    assert claims_of(api, run_id)["approversChosenByCaller"] is expected


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ('{"b": 10.50, "a": [1e2, "é"]}', '{"a":[100,"é"],"b":10.5}'),
        ('{"n": 100000000000000000000}', '{"n":100000000000000000000}'),
        ('{"note": "[redacted]"}', '{"note":"[redacted]"}'),
        ('{"n": 9007199254740993}', None),
        ('{"n": 0.10000000000000000001}', None),
    ],
)
def test_the_digest_is_left_out_where_its_form_would_alter_a_number(api, written, canonical):
    body = '{"workflowId": "approval", "inputs": {"title": "t", "approverGroupRefs": ["finance"], "artifactData": %s}}'
    run_id = api.service.post("/runs", (body % written).encode()).json()["runId"]
    api.clerk.vote(run_id)
    assert claims_of(api, run_id).get("dataDigest") == (canonical and sha256(canonical))
    sent = f'{{"receipt": "{receipt_of(api, run_id)}", "workflow": "approval", "artifactData": {written}}}'
    assert api.service.post("/api/redemptions", sent.encode()).status_code == 201


def test_masked_data_has_no_digest_and_is_redeemed_with_its_real_value(api):
    variables = [{"name": "iban", "type": "string", "sensitive": True}]
    load({"id": "w", "variables": variables, "nodes": [gate("a", "{iban: variables.iban}")]})
    run_id = api.service.start("w", iban="DE02")
    api.clerk.vote(run_id, node="a")
    assert "dataDigest" not in claims_of(api, run_id)
    tries = [
        redeem(api.service, receipt_of(api, run_id), "w", artifactData={"iban": v}) for v in ("[redacted]", "DE02")
    ]
    assert [each.status_code for each in tries] == [409, 201]


def test_steps_that_saw_different_content_each_have_their_own(api):
    file = api.service.post("/api/attachments?filename=a.txt", b"a").json()["id"]
    first = gate("a", "variables.order", attachments=[file], amount={"value": "5", "currency": "EUR"})
    run_id = api.service.start(define(first, gate("b", "variables.other")), order={"n": 1}, other={"n": 2})
    api.clerk.vote(run_id, node="a")
    api.analyst.vote(run_id, node="b")
    claims = claims_of(api, run_id)
    assert (claims.keys() & {"dataDigest", "amount"}, claims["files"]) == (set(), [])
    assert [(step["dataDigest"], len(step.get("files", []))) for step in claims["steps"]] == [
        (sha256('{"n":1}'), 1),
        (sha256('{"n":2}'), 0),
    ]


def test_an_edit_within_the_editable_fields_leaves_one_content(api):
    second = gate("b", "nodes.a.artifactData", editableFields=["note"], **EDITS)
    run_id = api.service.start(define(gate("a", "variables.order"), second), order={"n": 1, "note": ""})
    api.clerk.vote(run_id, node="a")
    api.analyst.vote(run_id, "edit-accept", "b", editedArtifactData={"n": 1, "note": "x"})
    assert claims_of(api, run_id)["dataDigest"] == sha256('{"n":1,"note":"x"}')


def test_what_a_step_showed_without_granting_cannot_be_redeemed(api):
    edges = [edge("a", "end", "any_success"), edge("b", "end", "any_success")]
    nodes = gate("a", "variables.order"), gate("b", "variables.other", **CONTROLLER), node("end")
    run_id = api.service.start(define(*nodes, edges=edges), order={"n": 1}, other={"n": 2})
    api.clerk.vote(run_id, node="a")
    assert claims_of(api, run_id)["dataDigest"] == sha256('{"n":1}')
    assert redeem(api.service, receipt_of(api, run_id), "w", artifactData={"n": 2}).status_code == 409
    assert request_of(api.service, run_id)["artifactData"] == {"n": 1}


def test_an_item_of_a_plain_batch_has_its_receipt_at_once(api):
    first, second = children_of(api.service, api.service.start("approval-batch", items=[ITEM] * 2))
    api.clerk.vote(first)
    assert (claims_of(api, first)["workflow"], receipt_of(api, second)) == ("approval", None)


@pytest.mark.parametrize("action", ["accept", "reject"])
def test_an_item_waits_for_its_parents_steps(api, action):
    define(gate("gate"), name="line")
    run_id = api.service.start(define(*joining(), gate("release", **CONTROLLER)), items=[{}])
    [item] = children_of(api.service, run_id)
    api.clerk.vote(item)
    assert (request_of(api.service, item)["outcome"], receipt_of(api, item)) == ("approved", None)
    api.controller.vote(run_id, action, "release")
    receipt = receipt_of(api, item)
    assert bool(receipt) == (action == "accept")
    if receipt:
        assert revoke(api.service, run_id).status_code == 200
        assert (receipt_of(api, item), refusal(redeem(api.service, receipt, "line"))[2]) == (None, "not_approved")


def test_validity_is_the_callers_for_the_built_in_and_the_authors_otherwise(api, approved):
    run_id = api.service.start(define(gate("a"), metadata={"customProperties": {"validForMs": 120_000}}))
    api.clerk.vote(run_id, node="a")
    both = [claims_of(api, each) for each in (approved(validForMs=60_000), run_id)]
    assert [claims["exp"] - claims["iat"] for claims in both] == [60, 120]
    for wrong in (0, 1.5, 10**12):
        assert field_of(api.service.create(title="t", validForMs=wrong)) == "inputs.validForMs"


def test_a_corrected_request_vouches_for_the_correction(api, cast):
    run_id = api.service.ask(artifactData=ORDER, actions=["accept", "refine"], requiredApprovals=2)
    api.treasurer.vote(run_id)
    api.clerk.vote(run_id, "refine", refineFeedback={"scope": "whole"})
    inputs = {"artifactData": {"amount": 5}, "requiredApprovals": 1, "validForMs": 60_000}
    corrected = api.service.post(f"/api/requests/{run_id.rpartition('/')[2]}/resubmit", {"inputs": inputs}).json()
    assert corrected["receipt"] is None
    api.analyst.vote(corrected["runId"], version=api.analyst.inbox()[0]["version"])
    claims = claims_of(api, run_id)
    assert (claims["jti"], claims["dataDigest"]) == (corrected["id"], sha256('{"amount":5}'))
    assert (claims["exp"] - claims["iat"], claims["approversChosenByCaller"]) == (60, True)
    refusals = [{"outcome": "changes_requested", "by": [cast.clerk.subject_id]}]
    assert claims["steps"] == [{"name": "Approval", "voters": [voter(cast.analyst)], "refusals": refusals}]
    tries = [redeem(api.service, receipt_of(api, run_id), artifactData=data) for data in (ORDER, {"amount": 5})]
    assert [each.status_code for each in tries] == [409, 201]
