import json

from openwop_host.runs.models import Gate, Vote
from tests.client import load, refusal
from tests.identity.conftest import sign_in

POLICY = """
policy: access
startableBy: [group:finance]
fields: {level: {type: number}}
samePerson: countOnce
steps:
  - {name: Manager, by: manager}
  - {name: Owner, by: "user:%s@example.com", confirmIdentity: true, when: {level: {over: 1}}}
"""


def open_gate():
    return Gate.objects.open().get()


def votes():
    return [json.loads(vote.record) for vote in Vote.objects.order_by("pk")]


def test_a_step_asks_for_it_and_the_others_do_not(company, api):
    load(POLICY % "controller")
    run = api.requester.start("access", level=2)
    assert api.analyst.vote(run, node=open_gate().node_id).status_code == 200
    assert refusal(api.controller.vote(run, node=open_gate().node_id))[2] == "key_cannot_confirm"
    sign_in(company.controller.email).post(f"/inbox/{open_gate().pk}/", {"action": "accept", "version": 1})
    assert ([vote.get("confirmedBy") for vote in votes()], api.requester.status(run)) == (
        [None, "password"],
        "completed",
    )


def test_a_vote_that_will_count_there_too_must_be_confirmed(company, api):
    load(POLICY % "analyst")
    run = api.requester.start("access", level=2)
    assert refusal(api.analyst.vote(run, node=open_gate().node_id))[2] == "key_cannot_confirm"
    sign_in(company.analyst.email).post(f"/inbox/{open_gate().pk}/", {"action": "accept", "version": 1})
    assert ([vote["confirmedBy"] for vote in votes()], api.requester.status(run)) == (["password"] * 2, "completed")


def test_an_edit_by_key_does_not_approve_such_a_step(company, api):
    load(POLICY % "analyst")
    run = api.requester.start("access", level=1)
    edit = api.analyst.vote(run, "edit-accept", open_gate().node_id, editedArtifactData={"level": 2})
    assert edit.status_code == 200
    assert api.requester.status(run) == "waiting-approval"
    gate = open_gate()
    sign_in(company.analyst.email).post(f"/inbox/{gate.pk}/", {"action": "accept", "version": gate.version})
    assert (votes()[-1]["confirmedBy"], api.requester.status(run)) == ("password", "completed")
