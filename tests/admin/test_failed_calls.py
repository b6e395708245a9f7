import pytest

from identity import callers
from inbox.upkeep import calls
from openwop_host.approvals.decide import decide
from openwop_host.runs.models import Gate, Request, Run
from tests.admin.pressing import press, words
from tests.client import load, path_of
from tests.clock import run_jobs
from tests.receiver import Receiver

PAY = """
id: pay
name: Pay the invoice
nodes:
  - {id: gate, typeId: core.approvalGate, config: {title: Pay it, approverGroupRefs: [finance]}}
  - {id: pay, name: Send the payment, typeId: core.openwop.http.fetch,
     config: {method: POST, url: "%(url)s/pay", body: {amount: 5}, %(more)s}}
  - {id: file, typeId: core.openwop.http.fetch, config: {method: POST, url: "%(url)s/file"}}
edges: [{id: a, sourceNodeId: gate, targetNodeId: pay}, {id: b, sourceNodeId: pay, targetNodeId: file}]
"""


@pytest.fixture
def receiver(settings):
    with Receiver() as receiver:
        settings.INBOX_EGRESS_ALLOW = [receiver.host]
        yield receiver


@pytest.fixture
def approved(cast, api, receiver):
    """Has a payment approved, and sent to a receiver that gives these replies. Returns the request's id."""

    def approved(*replies, more=""):
        receiver.replies += replies
        load(PAY % {"url": receiver.url, "more": more})
        request_id = api.service.post("/api/requests", {"workflowId": "pay"}).json()["id"]
        clerk = callers.from_session(cast.clerk.member)
        decide(caller=clerk, run_id=request_id, node_id="gate", value={"action": "accept"})
        run_jobs()
        return request_id

    return approved


def page_of(admin, run_id):
    return admin.get(f"/admin/runs/run/{run_id}/change/")


def test_a_failed_call_is_retried_with_its_key_and_the_caller_sees_the_result(admin, api, approved, receiver):
    request_id = approved((403, {"why": "expired token"}), (403, {}))

    def execution():
        return api.service.get(f"/api/requests/{request_id}").json()["execution"]

    assert (execution()["status"], execution()["error"]["message"]) == ("failed", "The receiver answered 403.")
    assert "Failed calls 1" in words(admin.get("/admin/"))
    assert "Pay it" in words(admin.get("/admin/runs/run/", {"calls": "failing"}))
    page, other_tab = page_of(admin, request_id), page_of(admin, request_id)
    assert "did not accept our credentials" in words(page)
    assert "expired token" in words(page)

    page = press(page, "Retry")
    assert "retried already" in words(press(other_tab, "Retry"))
    run_jobs()
    assert "Failed calls 1" in words(admin.get("/admin/"))
    press(admin.get(page.wsgi_request.path), "Retry")
    run_jobs()

    assert [each.path for each in receiver.requests] == ["/pay", "/pay", "/pay", "/file"]
    assert len({(each.headers["Idempotency-Key"], each.body) for each in receiver.requests[:3]}) == 1
    done = execution()
    assert (done["status"], [each["status"] for each in done["retries"]]) == ("completed", ["failed", "completed"])
    assert (Gate.objects.count(), Request.objects.get().outcome) == (1, "approved")
    [effect, _] = api.service.get(f"{path_of(done['runId'])}/effects").json()["effects"]
    assert effect["providerKey"] == receiver.requests[0].headers["Idempotency-Key"]
    assert calls.failing_run_ids() == []


def test_a_short_outage_does_not_end_the_run_and_an_admin_need_not_wait(admin, approved, receiver, clock):
    request_id = approved(*[(503, {})] * 9)
    for _ in range(8):
        clock.wait(70_000)
    assert (len(receiver.requests), Run.objects.get().status) == (9, "running")
    assert calls.failing_run_ids() == [request_id]
    page = page_of(admin, request_id)
    assert "down or overloaded" in words(page)
    press(page, "Try now")
    run_jobs()
    assert Run.objects.get().status == "completed"
    assert len({each.headers["Idempotency-Key"] for each in receiver.requests[:10]}) == 1


def test_a_revoked_approval_is_not_retried(admin, api, approved, receiver):
    request_id = approved((400, {}))
    page = page_of(admin, request_id)
    assert api.service.post(f"/api/requests/{request_id}/revoke").status_code == 200
    assert "Its approval was revoked." in words(press(page, "Retry"))
    assert (Run.objects.count(), calls.failing_run_ids()) == (1, [])


def test_a_call_that_nobody_approved_is_not_retried(admin, api, receiver):
    receiver.replies.append((400, {}))
    load({"id": "bare", "nodes": [{"id": "a", "typeId": "core.openwop.http.fetch", "config": {"url": receiver.url}}]})
    run_id = api.service.post("/api/requests", {"workflowId": "bare"}).json()["id"]
    run_jobs()
    assert "was not approved" in words(admin.post(f"/admin/runs/run/{run_id}/change/", {"call": "retry"}, follow=True))
    assert (Run.objects.count(), calls.failing_run_ids()) == (1, [])


def test_a_call_without_a_key_warns_of_a_repeat_and_can_be_dismissed(admin, approved):
    page = page_of(admin, approved((500, {}), more="idempotency: {mode: disabled}"))
    assert "may do it twice" in words(page)
    page = press(page, "Dismiss")
    assert calls.failing_run_ids() == []
    press(page, "Retry")
    run_jobs()
    assert Run.objects.filter(status="completed").count() == 1
