"""The receipts of requests under a policy."""

import hashlib

import rfc8785

from tests.client import refusal
from tests.policies.conftest import api, approve, company, edit, eur, invoice, policy  # noqa: F401
from tests.receipts.conftest import claims_of, receipt_of, redeem, revoke

# ruff: noqa: F811
FOR_THE_REQUESTER = {"requestedBy": "requester@example.com"}


def digest(values):
    return hashlib.sha256(rfc8785.dumps(values)).hexdigest()


def test_after_an_edit_only_the_votes_on_the_final_fields_count(api, company):
    run_id = api.service.start("invoice", **invoice(500), **FOR_THE_REQUESTER)
    approve(api.analyst)
    edit(api.clerk, final := invoice(400))
    assert receipt_of(api, run_id) is None
    approve(api.analyst)
    claims = claims_of(api, run_id)
    assert (claims["exp"] - claims["iat"], claims["approversChosenByCaller"]) == (90 * 86_400, False)
    assert (claims["dataDigest"], claims["amount"]) == (digest(final), eur(400))
    assert [(step["name"], [voter["subjectId"] for voter in step["voters"]]) for step in claims["steps"]] == [
        ("Manager", [company.analyst.subject_id]),
        ("Budget", [company.clerk.subject_id]),
    ]
    tries = [redeem(api.service, receipt_of(api, run_id), "invoice", artifactData=v) for v in (invoice(500), final)]
    assert [each.status_code for each in tries] == [409, 201]


def test_a_fallback_is_told(api):
    run_id = api.service.start("invoice", **invoice(costCentre="NEW"), **FOR_THE_REQUESTER)
    approve(api.analyst, api.lead)
    voters = [step["voters"][0] for step in claims_of(api, run_id)["steps"]]
    assert [(voter["through"], voter["fallback"]) for voter in voters] == [
        ("user:analyst@example.com", False),
        ("group:leads", True),
    ]


def test_an_automatic_approval_names_its_rule_and_revoking_frees_its_values(api):
    run_id = api.service.start("invoice", **invoice(20), **FOR_THE_REQUESTER)
    claims = claims_of(api, run_id)
    [step] = claims["steps"]
    assert (step["voters"], "under 50" in step["rule"], claims["dataDigest"]) == ([], True, digest(invoice(20)))
    assert refusal(api.service.create("invoice", **invoice(20), **FOR_THE_REQUESTER))[2] == "duplicate"
    revoke(api.service, run_id)
    again = api.service.start("invoice", **invoice(20), **FOR_THE_REQUESTER)
    assert redeem(api.service, receipt_of(api, again), "invoice", artifactData=invoice(20)).status_code == 201


def test_a_step_for_the_person_in_a_field_is_the_callers_choice(api):
    policy({"by": {"field": "checker"}}, fields={"checker": {"type": "person"}}, validForMs=60_000)
    run_id = api.service.start("p", checker="clerk@example.com")
    approve(api.clerk)
    claims = claims_of(api, run_id)
    assert (claims["approversChosenByCaller"], claims["exp"] - claims["iat"]) == (True, 60)
