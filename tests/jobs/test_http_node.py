import pytest
from django.apps import apps

from openwop_host.effects import sending
from openwop_host.engine.errors import Refusal
from tests.client import load, path_of
from tests.clock import run_jobs

SECRET = "s3cr3t/t0ken+value"
QUICK = {"initialDelayMs": 0}


def define(inputs=None, variables=(), **config):
    node = {"id": "call", "typeId": "core.openwop.http.fetch", "config": config, "inputs": inputs or {}}
    declared = [{"type": "object", **variable} for variable in variables]
    return load({"id": "calls", "variables": declared, "nodes": [node]})


def finish(api, **inputs):
    run_id = api.service.start("calls", **inputs)
    run_jobs()
    return run_id


def outputs(api, run_id):
    assert api.service.status(run_id) == "completed"
    return api.service.payloads(run_id, "node.completed")[0]["outputs"]


def failure(api, run_id):
    error = api.service.run(run_id)["error"]
    return error["code"], error.get("details", {}).get("reason")


def ledger(api, run_id):
    return api.service.get(f"{path_of(run_id)}/effects").json()["effects"]


def states(api, run_id):
    return [entry["state"] for entry in ledger(api, run_id)]


def keys(receiver):
    return [request.headers["Idempotency-Key"] for request in receiver.requests]


def test_a_request_is_sent_and_its_reply_becomes_the_outputs(api, receiver):
    define(
        {"variables": "variables.order", "body": "variables.order"},
        [{"name": "order"}],
        url=receiver.url + "/orders/{{id}}?n={{ count }}",
        method="POST",
    )
    order = {"id": "a/../b?c#d@é", "count": 2}
    receiver.replies.append((201, {"paid": True}, {"X-Ref": "7", "Set-Cookie": "session=1"}))
    run_id = finish(api, order=order)
    [sent], got, [entry] = receiver.requests, outputs(api, run_id), ledger(api, run_id)
    assert (sent.method, sent.path, sent.json()) == ("POST", "/orders/a%2F..%2Fb%3Fc%23d%40%C3%A9?n=2", order)
    assert (got["status"], got["body"], got["attempts"], got["headers"]["x-ref"]) == (201, {"paid": True}, 1, "7")
    assert "set-cookie" not in got["headers"]
    assert [got["idempotencyKey"]] == keys(receiver) == [entry["providerKey"]]
    assert (entry["nodeId"], entry["attempt"], entry["state"]) == ("call", 1, "completed")
    assert api.admin.get(f"{path_of(run_id)}/effects").status_code in (403, 404)
    finish(api, order=order)
    assert len(set(keys(receiver))) == 2


@pytest.mark.parametrize("given", [{"id": ".."}, {"id": "."}, {"id": ""}, {"id": [1]}, {}])
def test_a_value_cannot_lead_to_another_path(api, receiver, given):
    define({"variables": "variables.order"}, [{"name": "order"}], url=receiver.url + "/orders/{{id}}/pay")
    assert failure(api, finish(api, order=given))[0] == "validation_error"
    assert not receiver.requests


@pytest.mark.parametrize(
    ("said", "kept"), [(b"a\0\xff", "a\ufffd\ufffd"), (b'{"a":1,"a":2}', '{"a":1,"a":2}'), (b"", "")]
)
def test_a_reply_that_is_not_acceptable_json_is_text(api, receiver, said, kept):
    define(url=receiver.url)
    receiver.replies.append((200, said))
    assert outputs(api, finish(api))["body"] == kept


def test_passing_faults_are_retried_under_one_key(api, receiver):
    define(url=receiver.url, retry=QUICK | {"maxAttempts": 5})
    receiver.replies += [(503, {}), (429, {}), (408, {}), lambda handler: None]
    run_id = finish(api)
    assert outputs(api, run_id)["attempts"] == 5
    assert len(set(keys(receiver))) == len({entry["effectId"] for entry in ledger(api, run_id)}) == 1
    assert states(api, run_id) == ["escaped", "released", "released", "escaped", "completed"]


@pytest.mark.parametrize(("status", "sends"), [(500, 3), (404, 1), (302, 1)])
def test_a_failure_says_what_the_receiver_answered(api, receiver, status, sends):
    define(url=receiver.url, retry=QUICK)
    receiver.replies += [(status, b"no such order")] * 3
    error = api.service.run(finish(api))["error"]
    assert (error["code"], len(receiver.requests)) == ("upstream_unavailable", sends)
    assert error["details"] == {"reason": "http_status", "status": status, "body": "no such order"}


def test_a_reply_that_is_too_large_fails_the_node_though_the_effect_happened(api, receiver):
    define(url=receiver.url)
    receiver.replies.append((200, b"a" * (sending.MAX_REPLY_BYTES + 1)))
    run_id = finish(api)
    assert (failure(api, run_id)[1], states(api, run_id)) == ("reply_too_large", ["completed"])


def test_a_private_host_is_denied_unless_listed(api, receiver, settings):
    define(url=receiver.url)
    settings.INBOX_EGRESS_ALLOW = []
    run_id = finish(api)
    assert (failure(api, run_id)[0], states(api, run_id), receiver.requests) == ("egress_denied", ["released"], [])


def test_without_a_key_there_is_one_attempt(api, receiver):
    define(url=receiver.url, idempotency={"mode": "disabled"}, retry=QUICK)
    receiver.replies.append((503, {}))
    assert (failure(api, finish(api))[0], keys(receiver)) == ("upstream_unavailable", [None])


def test_an_authors_own_key_is_kept(api, receiver):
    define(url=receiver.url, headers={"idempotency-key": "invoice-42"})
    assert (ledger(api, finish(api))[0]["keying"], keys(receiver)) == ("business-identity", ["invoice-42"])


def test_nothing_is_sent_after_a_cancel(api, receiver):
    define(url=receiver.url)
    run_id = api.service.start("calls")
    assert states(api, run_id) == ["claimed"]
    api.service.post(f"{path_of(run_id)}/cancel")
    run_jobs()
    assert (receiver.requests, states(api, run_id)) == ([], ["released"])


@pytest.mark.parametrize(("mode", "sends", "end"), [("auto", 2, "completed"), ("disabled", 1, "failed")])
def test_a_pause_during_a_send_repeats_it_only_under_a_key(api, receiver, monkeypatch, mode, sends, end):
    define(url=receiver.url, idempotency={"mode": mode})
    run_id, send = api.service.start("calls"), sending.send

    def pause_and_send(*args):
        api.service.post(f"{path_of(run_id)}:pause", {"drainPolicy": "immediate"})
        return send(*args)

    with monkeypatch.context() as patch:
        patch.setattr(sending, "send", pause_and_send)
        run_jobs()
    assert api.service.status(run_id) == "paused"
    api.service.post(f"{path_of(run_id)}:resume")
    run_jobs()
    assert (len(receiver.requests), len(set(keys(receiver))), api.service.status(run_id)) == (sends, 1, end)
    assert states(api, run_id) == ["completed"]


@pytest.mark.parametrize("status", [200, 400])
def test_a_secret_is_sent_and_never_kept(api, receiver, monkeypatch, caplog, status):
    def stored():
        return str([list(model.objects.values()) for model in apps.get_models()])

    def echo(handler):
        said = handler.headers["Authorization"]
        return status, {"path": handler.path, said: [said]}, {"X-Echo": said}

    monkeypatch.setenv("INBOX_SECRET_ERP", SECRET)
    define(url=receiver.url + "/pay?key={{secrets.ERP}}", headers={"Authorization": "Bearer {{secrets.ERP}}"})
    receiver.replies.append(echo)
    api.service.start("calls")
    before = stored()
    run_jobs()
    [sent] = receiver.requests
    assert (sent.path, sent.headers["Authorization"]) == ("/pay?key=s3cr3t%2Ft0ken%2Bvalue", f"Bearer {SECRET}")
    assert "Bearer [redacted]" in stored()
    assert "s3cr3t" not in before + stored() + caplog.text


def test_a_secret_can_be_the_whole_address(api, receiver, monkeypatch):
    monkeypatch.setenv("INBOX_SECRET_HOOK", f"{receiver.url}/hooks/long-hidden-part")
    define(url="{{secrets.HOOK}}")
    receiver.replies.append(lambda handler: (200, handler.path.encode()))
    assert outputs(api, finish(api))["body"] == "/hooks/[redacted]"


@pytest.mark.parametrize(("value", "reason"), [("", "missing_secret"), ("a\r\nB: c", "invalid_secret")])
def test_an_unusable_secret_is_named(api, receiver, monkeypatch, value, reason):
    monkeypatch.setenv("INBOX_SECRET_ERP", value)
    define(url=receiver.url, headers={"Authorization": "{{secrets.ERP}}"})
    error = api.service.run(finish(api))["error"]
    assert ("INBOX_SECRET_ERP" in error["message"], error["details"]["reason"], receiver.requests) == (True, reason, [])


def test_data_cannot_name_a_secret(api, receiver, monkeypatch):
    monkeypatch.setenv("INBOX_SECRET_ERP", SECRET)
    ports = dict.fromkeys(("variables", "headers", "body"), "variables.given")
    define(ports, [{"name": "given"}], url=receiver.url + "/{{note}}", method="PUT")
    finish(api, given={"note": "{{secrets.ERP}}"})
    define({"url": "variables.given.url"}, [{"name": "given"}])
    finish(api, given={"url": receiver.url + "/{{secrets.ERP}}"})
    assert [request.path for request in receiver.requests] == ["/%7B%7Bsecrets.ERP%7D%7D"] * 2
    assert receiver.requests[0].headers["note"] == receiver.requests[0].json()["note"] == "{{secrets.ERP}}"


def test_a_line_break_in_a_header_from_data_is_refused(api, receiver):
    define({"headers": "variables.given"}, [{"name": "given"}], url=receiver.url)
    assert failure(api, finish(api, given={"Note": "a\r\n b"}))[0] == "validation_error"
    assert not receiver.requests


@pytest.mark.parametrize("status", [200, 422])
def test_a_reply_to_a_sensitive_request_is_masked(api, receiver, status):
    define({"body": "variables.bank"}, [{"name": "bank", "sensitive": True}], url=receiver.url, method="POST")
    receiver.replies.append((status, {"iban": "DE-hidden"}, {"X-Iban": "DE-hidden"}))
    run_id = finish(api, bank={"iban": "DE-hidden"})
    assert receiver.requests[0].json() == {"iban": "DE-hidden"}
    assert api.service.status(run_id) == ("completed" if status == 200 else "failed")
    assert "hidden" not in str([api.service.run(run_id), api.service.events(run_id), ledger(api, run_id)])


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"url": "https://{{host}}/"}, "url"),
        ({"url": "https://example.com{{rest}}"}, "url"),
        ({"url": "{{secrets.BASE}}{{rest}}"}, "url"),
        ({"url": "https://example.com/{{secrets.{{name}}}}"}, "url"),
        ({"url": "https://example.com", "headers": {"Host": "other"}}, "headers.Host"),
        ({"url": "https://example.com", "headers": {"Note": "a\nb"}}, "headers.Note"),
        ({"url": "https://example.com", "body": {}}, "method"),
        ({"url": "https://example.com", "method": "POST", "body": "{{secrets.ERP}}"}, "body"),
        ({"inputs": {"url": "variables.given.url"}, "headers": {"Key": "{{secrets.ERP}}"}}, "headers.Key"),
    ],
)
def test_an_unsafe_definition_is_refused(db, config, field):
    with pytest.raises(Refusal) as refused:
        define(variables=[{"name": "given"}], **config)
    assert refused.value.details["field"] == f"nodes[0].config.{field}"


def test_a_retry_sends_the_first_request_though_its_input_has_changed(api, receiver):
    call = {"url": receiver.url, "method": "POST", "retry": QUICK}
    nodes = [
        {"id": "call", "typeId": "core.openwop.http.fetch", "config": call, "inputs": {"body": "variables.note"}},
        {"id": "change", "typeId": "core.setVariable", "config": {"name": "note", "value": "second"}},
    ]
    variables = [{"name": "note", "type": "string", "defaultValue": "first"}]
    load({"id": "calls", "variables": variables, "nodes": nodes, "edges": []})
    receiver.replies.append((503, {}))
    assert api.service.run(finish(api))["variables"]["note"] == "second"
    assert [request.body for request in receiver.requests] == [b"first", b"first"]
