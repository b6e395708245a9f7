"""A leaver's name and address go from all that we recorded. What people wrote stays, and is listed."""

import io
import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.utils import timezone

from identity import actions, audit, cover
from identity.aliases import actions as aliases
from identity.audit import redacting
from identity.models import Account, AuditEntry
from identity.sso import links
from identity.sso.models import Provider
from openwop_host.retention import erasing, holds
from openwop_host.runs import rerouting
from openwop_host.runs.models import Gate, Vote
from tests.audit.plain import seal_as_released
from tests.client import Api
from tests.clock import run_jobs
from tests.policies.conftest import act, approve, cost_centres, invoice, policy
from tests.requests.workflows import ORDER, define, edge, gate, request_of
from tests.retention.searching import log_verifies, tables, where
from tests.retention.test_periods import browser_of, key_of
from tests.scim.conftest import ENTERPRISE, Directory

OLD, ADDRESS = "q.maiden@example.com", "quokka@example.com"
TRACES = ("quokka", "maiden", "Zoë", "qk-octo", "203.0.113.9", "idp-key-77")


@pytest.fixture
def leaver(company):
    person = actions.create_person(actor=None, email=OLD, name="Zoë Maiden")
    actions.add_member(actor=company.admin, group=company.finance, account=person)
    person.api = Api(person, "runs:create", "runs:read", "approvals:respond", label="Zoë Maiden's laptop")
    return person


def marries(leaver):
    actions.update_person(actor=None, person=leaver, email=ADDRESS, name="Zoë Quokka")


def erase(person, *options):
    actions.deactivate(actor=None, accounts=[person])
    call_command("erase_person", person.email, *options, stdout=(out := io.StringIO()))
    return out.getvalue()


def test_a_table_is_named_however_many_leave_with_them(company, leaver):
    marries(leaver)
    cost_centres(OPS="quokka")
    others = Account.objects.bulk_create(Account(email=f"temp{n}@example.com") for n in range(60))
    admin = browser_of(company.admin)
    for leavers, is_named in (([*others, leaver], True), (others, False)):
        chosen = {"action": "deactivate_selected", "_selected_action": [each.pk for each in leavers]}
        asked = admin.post("/admin/identity/person/", chosen).text
        assert f"Deactivate these {len(leavers)}?" in asked
        assert ("The table cost-centres names them." in asked) == is_named


def test_a_table_that_lists_them_is_named_when_they_leave_and_gives_new_requests_no_address(api, company, leaver):
    marries(leaver)
    cost_centres(OPS="quokka")
    leaving = browser_of(company.admin).get(f"/admin/identity/person/{leaver.pk}/deactivate/")
    assert "The table cost-centres names them." in leaving.text
    erase(leaver, "--yes")
    run_id = api.requester.start("invoice", **invoice())
    approve(api.analyst)
    assert [item["runId"] for item in api.lead.inbox()] == [run_id]
    assert where(*TRACES) == set()


def test_a_requests_page_tells_whom_a_step_went_to_before_it_was_reassigned(api, company):
    address = f"/inbox/requests/{key_of(api.requester.start('invoice', **invoice()))}/"
    approve(api.analyst)
    assert "As the owner of" in browser_of(company.requester).get(address).text
    step = Gate.objects.open().get().pk
    rerouting.reassign(actor_id=company.admin.pk, gate_id=step, refs=[company.lead.ref], reason="On sick leave")
    page = browser_of(company.requester).get(address)
    told = [f"{entry.who} {entry.what}" for entry in page.context["timeline"]]
    assert told[-2:] == ["Budget · sent to Clerk", "admin@example.com reassigned it from Clerk to Lead"]
    assert "As the owner of" not in page.text and "sick" not in page.text
    assert browser_of(company.admin).get(f"{address}record/").context["timeline"][-1].detail == "Reason: On sick leave"


def test_no_trace_of_them_is_left(api, company, leaver):
    by_name = api.service.ask(approversList=[OLD], artifactData={"long": "x" * 20_000})
    leaver.api.vote(by_name, feedback="Fine")
    seal_as_released()
    marries(leaver)
    aliases.set_aliases(actor=None, person=leaver, aliases=["github:qk-octo"])
    audit.record(leaver, "person.signed_in", leaver.ref, address="203.0.113.9")
    provider = Provider.objects.create(key="corp", label="Corp", issuer="x")
    links.create(provider=provider, key="idp-key-77", email=ADDRESS, name="Z. Quokka")

    for named in (ADDRESS.upper(), "github:qk-octo"):
        inputs = {"title": "Pay", "requestedBy": named, "approverGroupRefs": ["finance"]}
        asked = api.service.post(
            "/api/requests", {"workflowId": "approval", "inputs": inputs}, idempotency_key=named[:2] * 15
        )
        api.clerk.vote(asked.json()["runId"])
    moved = api.service.ask(audience={"subjects": [ADDRESS]}, approversList=["clerk@example.com"])
    rerouting.reassign(
        actor_id=company.admin.pk, gate_id=Gate.objects.open().get().pk, refs=[leaver.ref], reason="Away"
    )
    period = {"starts_at": timezone.now(), "ends_at": timezone.now() + timezone.timedelta(days=1)}
    cover.arrange(actor=leaver, absent=leaver, deputy=company.outsider, **period)
    assert api.outsider.vote(moved).status_code == 200

    secret = [{"name": "order", "type": "object", "sensitive": True}, {"name": "who", "type": "array"}]
    steps = gate("one", ORDER, {"approversList": "variables.who"}), gate("two", ORDER)
    define(*steps, edges=[edge("one", "two")], variables=secret)
    sealed = api.service.start("w", order={"iban": "DE1"}, who=[leaver.ref])
    approve(leaver.api, api.clerk)
    actions.set_manager(actor=None, person=company.requester, manager=leaver)
    cost_centres(OPS="quokka")
    api.requester.start("invoice", **invoice())
    approve(leaver.api)
    policy({"by": "manager"}, otherwise="group:leads")
    leaver.api.start("p")
    for item in api.lead.inbox():
        api.lead.vote(item["runId"], node=item["nodeId"])
    run_jobs()
    assert where(*TRACES) >= {
        "runs_event",
        "runs_gate",
        "runs_vote",
        "runs_pinnedref",
        "api_idempotencyrecord",
        "proof_link",
    }
    receipt = request_of(api.service, sealed)["receipt"]

    before = tables()
    assert "Nothing has changed" in erase(leaver) and tables()["runs_event"] == before["runs_event"]
    assert "No request's own text mentions them" in erase(leaver, "--yes")
    assert where(*TRACES) == set()
    assert log_verifies() and AuditEntry.objects.get(action="person.erased").target == f"user:{leaver.subject_id}"
    logged = AuditEntry.objects.filter(action__startswith="vote.").order_by("id")
    assert [json.loads(each.details)["vote"] for each in logged] == [
        json.loads(vote.record) for vote in Vote.objects.order_by("id")
    ]
    leaver.refresh_from_db()
    assert leaver.name in browser_of(company.admin).get(f"/inbox/requests/{key_of(by_name)}/").text
    assert api.service.status(by_name) == api.service.status(sealed) == "completed"
    redeeming = {"receipt": receipt, "workflow": "w", "artifactData": {"iban": "DE1"}}
    assert api.service.post("/api/redemptions", redeeming).status_code in (200, 201)
    with pytest.raises(ValidationError, match="cannot come back"):
        actions.reactivate(actor=None, accounts=[leaver])
    with pytest.raises(CommandError, match="already"):
        erase(leaver, "--yes")


def test_what_people_wrote_stays_and_is_listed(api, company, leaver):
    data = {"payee": OLD, "owner": f"user:{OLD}", "long": "x" * 20_000}
    in_data, in_comment, clean = api.service.ask(artifactData=data), api.service.ask(), api.service.ask()
    api.clerk.vote(in_comment, feedback="As ZOË MAIDEN said")
    for run_id in (in_data, clean):
        leaver.api.vote(run_id)
    still_open = api.service.ask(title="Farewell gift for Zoë Maiden")
    cost_centres(**{"Zoë Maiden": "clerk"})
    define(gate("ok", approversList=[OLD]))
    before = request_of(api.service, in_data)
    told = erase(leaver, "--yes")
    assert [key_of(each) in told for each in (in_data, in_comment, still_open, clean)] == [True, True, True, False]
    assert "yours to edit: w" in told and "yours to edit: cost-centres" in told
    after = request_of(api.service, in_data)
    assert (after["artifactData"], after["receipt"]) == (data, before["receipt"])
    assert api.service.run(in_data)["inputs"]["artifactData"] == data and log_verifies()


@pytest.mark.parametrize("part", ["asked", "voted", "named", "held"])
def test_an_open_or_held_request_stands_in_the_way(api, company, leaver, part):
    inputs = {"asked": {"requestedBy": OLD}, "voted": {"requiredApprovals": 2}, "named": {"approversList": [OLD]}}
    run_id = api.service.ask(**inputs.get(part, {}))
    if part in ("voted", "held"):
        leaver.api.vote(run_id)
    if part == "held":
        holds.place(actor=company.admin, request_ids=[key_of(run_id)], reason="Dispute")
    with pytest.raises(CommandError, match="is active"):
        call_command("erase_person", OLD, "--yes")
    with pytest.raises(CommandError, match=key_of(run_id)):
        erase(leaver, "--yes")
    assert not where("erased.invalid", "person.erased")
    actions.reactivate(actor=None, accounts=[leaver])


def test_a_namesake_who_has_their_old_address_loses_nothing(api, company, leaver):
    theirs = api.service.ask(approversList=[OLD])
    leaver.api.vote(theirs)
    marries(leaver)
    namesake = actions.create_person(actor=None, email=OLD, name="Zoë Maiden")
    actions.add_member(actor=None, group=company.finance, account=namesake)
    others = api.service.ask(approversList=[OLD])
    act(Api(namesake))
    erase(leaver, "--yes")
    voters = [request_of(api.service, each)["steps"][0]["votes"][0] for each in (theirs, others)]
    assert [(vote["voter"]["ref"], vote["through"]) == (f"user:{OLD}",) * 2 for vote in voters] == [False, True]
    assert OLD not in json.dumps(voters[0]) and voters[1]["voter"]["name"] == "Zoë Maiden"
    assert json.loads(AuditEntry.objects.get(target=f"user:{OLD}").details)["name"] == "Zoë Maiden"
    assert AuditEntry.objects.filter(action="group.member_added", details__contains=OLD).count() == 1
    assert log_verifies()


def test_an_erasure_that_was_cut_short_is_finished_by_the_next(api, leaver, monkeypatch):
    leaver.api.vote(api.service.ask(approversList=[OLD]))
    marries(leaver)
    real, turns = redacting.redact, iter(range(2))
    with monkeypatch.context() as patched, pytest.raises(StopIteration):
        patched.setattr(erasing, "ENTRIES_AT_ONCE", 1)
        patched.setattr(redacting, "redact", lambda *args, **more: (next(turns), real(*args, **more)))
        erase(leaver, "--yes")
    erase(leaver, "--yes")
    assert where(*TRACES) == set() and log_verifies()
    assert AuditEntry.objects.filter(action="person.erased").count() == 1


def test_someone_from_a_directory_goes_from_its_records_too(company):
    idp = Directory("corp")
    head = idp.user("quokka", displayName="Zoë Quokka", name={"givenName": "Zoë", "familyName": "Quokka"})
    manager = {"value": "quokka@corp.example.com", "displayName": "Zoë Quokka"}
    report = idp.user("buyer", **{ENTERPRISE: {"manager": manager}})
    idp.group("Purchasing", head, report)
    idp.patch(f"Users/{head}", {"op": "replace", "path": "active", "value": False})
    erase(Account.objects.get(email="quokka@corp.example.com"), "--yes")
    assert where(*TRACES) == set() and log_verifies()
    assert idp.ids("Users") == [report]
