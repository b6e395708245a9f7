from identity import actions
from identity.models import Group
from openwop_host.engine.values import encode, number
from openwop_host.runs.models import Run
from tests.client import Api, path_of, refusal

KEY = "invoice-42-first-attempt"
BODY = {"workflowId": "approval", "inputs": {"title": "Pay", "approverGroupRefs": ["finance"]}}


def test_a_repeated_create_gives_the_same_run_whatever_has_changed_since(api, cast):
    first = api.service.post("/runs", BODY, idempotency_key=KEY)
    actions.delete_keyed(actor=None, row=cast.finance)
    again = api.service.post("/runs", dict(reversed(BODY.items())), idempotency_key=KEY)
    assert (again.status_code, again.json(), again["OpenWOP-Idempotent-Replay"]) == (201, first.json(), "true")
    assert Run.objects.count() == 1


def test_the_same_key_with_another_body_or_caller_is_refused(api, cast):
    api.service.post("/runs", BODY, idempotency_key=KEY)
    for client, body in ((api.service, BODY | {"tags": ["x"]}), (Api(cast.clerk, "runs:create"), BODY)):
        assert refusal(client.post("/runs", body, idempotency_key=KEY))[:2] == (409, "idempotency_key_mismatch")


def test_a_number_that_differs_past_a_floats_precision_is_another_request(api):
    def ask(total):
        data = {"artifactData": {"total": number(total), "lines": [{"b": 1, "a": 2}]}}
        return api.service.post("/runs", encode(BODY | {"inputs": BODY["inputs"] | data}), idempotency_key=KEY)

    assert [ask(f"0.1000000000000000000{digit}").status_code for digit in "112"] == [201, 201, 409]


def test_a_short_key_is_refused(api):
    assert refusal(api.service.post("/runs", BODY, idempotency_key="idem-1"))[:2] == (400, "idempotency_key_invalid")


def test_a_refusal_that_can_be_mended_is_not_remembered(api, cast):
    legal = actions.create_keyed(Group, actor=None, key="legal")
    actions.add_member(actor=None, group=legal, account=cast.outsider)
    path = f"{path_of(api.service.ask(approverGroupRefs=['legal']))}/interrupts/gate"
    body = {"resumeValue": {"action": "accept"}}
    assert api.clerk.post(path, body, idempotency_key=KEY).status_code == 403
    actions.add_member(actor=None, group=legal, account=cast.clerk)
    assert [api.clerk.post(path, body, idempotency_key=KEY).status_code for _ in range(2)] == [200, 200]


def test_a_final_refusal_is_replayed(api):
    cancel = f"{path_of(api.service.ask())}/cancel"
    api.service.post(cancel)
    api.service.post(cancel, idempotency_key=KEY)
    again = api.service.post(cancel, idempotency_key=KEY)
    assert (again.status_code, again["OpenWOP-Idempotent-Replay"]) == (409, "true")
