"""Today's code opens what the released version stored, and people and programs carry on where they were."""

import hmac
import json
import shutil

import pytest
import requests

from tests.at_rest.copies import leaks
from tests.live import Site, eventually
from tests.notifications.mail_server import text
from tests.upgrade import release
from tests.upgrade.clients import Browser, approval, authenticator_code, email, path_of
from tests.upgrade.store import BANK_TOKEN, CHAT_TOKEN, IBAN, MAJORS, PDF, WHOLE_LOG


def losses(old, new, place=""):
    """Where `new` no longer says what `old` did. An object may have gained members."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for name in old for loss in losses(old[name], new.get(name, ...), f"{place}.{name}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for n, pair in enumerate(zip(old, new, strict=True)) for loss in losses(*pair, f"{place}[{n}]")]
    return [] if old == new else [f"{place}: {old!r} became {new!r}"]


def voters(votes):
    return [vote["voter"]["ref"].removeprefix("user:").partition("@")[0] for vote in votes]


def result(store, name):
    return store.service.wait_for("completed", store.runs[name])["variables"]["result"]


@pytest.fixture
def admin(store):
    return Browser(store.url).sign_in("admin")


def test_runs_events_items_workflows_and_the_directory_read_as_they_did(store):
    today = store.shown_today
    assert not [loss for path, (_, old) in store.shown.items() for loss in losses(old, today[path].json(), path)]


def test_each_old_run_is_a_request_with_its_outcome(store):
    requests = {request["runId"]: request for request in store.requests_today}
    expected = {
        **dict.fromkeys(["approved", "paid"], "approved"),
        **{name: name for name in ("rejected", "withdrawn")},
        **dict.fromkeys(["open", "half-voted", "between steps", "batch", "loop", "parent"], "pending"),
    }
    assert {name: requests[store.runs[name]]["outcome"] for name in expected} == expected
    assert [step["status"] for step in requests[store.runs["between steps"]]["steps"]] == ["granted", "pending"]
    assert requests[store.runs["edited"]]["artifactData"] == {"count": 7}
    lines = sorted((each["title"], each["outcome"]) for each in requests.values() if each["title"].startswith("Line"))
    assert lines == [("Line 0", "approved"), ("Line 1", "rejected"), ("Line 2", "pending")]


def test_old_cursors_give_the_same_next_pages(store):
    def listed(page):
        [entries] = (page[name] for name in ("runs", "deliveries", "results") if name in page)
        return [entry.get("id") or entry.get("deliveryId") or entry["runId"] for entry in entries]

    for path, (_, old) in store.pages.items():
        today = store.shown_today[path]
        assert today.ok, f"{path}: {today.text}"
        assert listed(today.json()) == listed(old) != [], path


def test_a_call_repeated_with_its_idempotency_key_gets_its_first_answer(store):
    faults = []
    for name, call in store.repeatable.items():
        again = call.send()
        if (again.status_code, again.headers.get("OpenWOP-Idempotent-Replay")) != (call.first.status_code, "true"):
            faults.append(f"{name} was not replayed: {again.status_code} {again.text}")
        elif call.first.content:
            faults += losses(call.first.json(), again.json(), str(name))
    assert not faults


def test_keys_keep_their_limits(store):
    create = {"workflowId": "approval", "inputs": approval("Not for this key")}
    assert store.keys["limited"].send("POST", "/runs", create).status_code == 403
    assert store.keys["limited"].start("purchase", {"order": {"item": "Desk"}})
    assert store.keys["clerk"].send("POST", "/runs", create).status_code == 403
    assert store.keys["revoked"].send("GET", "/runs").json()["error"] == "credential_revoked"
    assert store.keys["leaver"].send("GET", "/api/approvals").status_code == 401


def test_an_open_item_is_for_the_same_people(store):
    path, accept = f"{path_of(store.runs['open'])}/interrupts/gate", {"resumeValue": {"action": "accept"}}
    for job, reason in [("requester", "own_request"), ("controller", "not_eligible")]:
        assert "Open invoice" not in store.keys[job].inbox()
        assert store.keys[job].send("POST", path, accept).json()["details"]["reason"] == reason
    assert "Open invoice" in store.keys["analyst"].inbox()
    assert store.keys["analyst"].vote(store.runs["open"]) == "completed"


def test_a_half_voted_item_needs_one_other_person(store):
    assert store.keys["clerk"].vote(store.runs["half-voted"]) == "waiting-approval"
    store.keys["analyst"].vote(store.runs["half-voted"])
    assert voters(result(store, "half-voted")["votes"]) == ["clerk", "analyst"]


def test_an_edit_stands_and_the_accept_before_it_stays_lapsed(store):
    path, stale = f"{path_of(store.runs['edited'])}/interrupts/gate", {"action": "accept", "version": 1}
    assert store.keys["analyst"].send("POST", path, {"resumeValue": stale}).json()["error"] == "version_conflict"
    assert "Edited order" in store.keys["treasurer"].inbox()
    store.keys["analyst"].vote(store.runs["edited"], version=2)
    assert result(store, "edited")["artifactData"] == {"count": 7}


def test_a_question_and_a_clarification_are_answered(store):
    [item] = store.service.items(store.runs["questioned"])
    thread = store.service.post(f"/api/approvals/{item['id']}/answers", {"text": "One each."})["messages"]
    assert [message["text"] for message in thread] == ["Why so many?", "One each."]
    assert store.keys["clerk"].vote(store.runs["questioned"]) == "completed"
    path, answers = f"{path_of(store.runs['clarification'])}/interrupts/gate", {"answers": {"which": "Example Ltd"}}
    assert store.keys["clerk"].post(path, {"resumeValue": answers})["status"] == "completed"


def test_a_run_between_two_steps_takes_the_second(store):
    assert store.keys["controller"].vote(store.runs["between steps"], node="second") == "completed"
    votes = [vote for item in store.service.items(store.runs["between steps"]) for vote in item["votes"]]
    assert sorted(voters(votes)) == ["clerk", "controller"]


def test_a_step_that_opens_now_is_posted_to_the_old_callback_url(store, outside):
    run_id = store.runs["before the first step"]
    store.keys["analyst"].vote(run_id, node="first")
    [sent] = eventually(lambda: [sent for sent in outside.callbacks.requests if sent.json()["runId"] == run_id])
    assert (sent.path, sent.json()["nodeId"]) == ("/secret-path", "second")
    assert store.keys["controller"].vote(run_id, node="second") == "completed"


def test_a_batch_ends_with_its_last_item(store):
    [last] = store.service.items(store.runs["batch"], "pending")
    store.keys["analyst"].vote(last["runId"])
    lines = store.service.wait_for("completed", store.runs["batch"])["variables"]["results"]
    assert [line["childStatus"] for line in lines] == ["completed", "failed", "completed"]
    assert [voters(line["votes"]) for line in lines] == [["clerk"], ["clerk"], ["analyst"]]


def test_a_loop_goes_on_with_the_token_of_its_second_round(store):
    store.service.post(f"/interrupts/{store.token}", {"resumeValue": {"text": "Sadly not."}})
    [item] = store.service.items(store.runs["loop"], "pending")
    store.keys["clerk"].vote(store.runs["loop"], version=item["version"])
    assert result(store, "loop")["artifactData"] == {"text": "Sadly not."}


def test_a_sub_workflow_returns_to_its_parent(store):
    [review] = store.service.items(store.runs["parent"])
    store.keys["clerk"].vote(review["runId"])
    eventually(lambda: "Sign the contract" in store.keys["controller"].inbox())
    assert store.keys["controller"].vote(store.runs["parent"]) == "completed"


def test_a_paused_run_resumes_and_a_scope_stays_taken(store):
    assert store.keys["clerk"].vote(store.runs["paused"]) == "paused"
    store.service.post(f"{path_of(store.runs['paused'])}:resume", {})
    assert voters(result(store, "paused")["votes"]) == ["clerk"]
    twin = {"workflowId": "approval", "inputs": approval("Another"), "scopeId": "invoice-42"}
    refused = store.service.send("POST", "/runs", twin, headers={"OpenWOP-Dedup": "enforce"})
    assert refused.json()["error"] == "run_already_active"


def test_a_finished_run_replays_without_a_difference(store):
    for name in ("approved", "paid"):
        source = path_of(store.runs[name])
        replay = store.service.post(f"{source}:fork", {"mode": "replay"})["runId"]
        store.service.wait_for("completed", replay)
        assert store.service.get(f"{source}:diff?against={replay}")["divergedAtSeq"] is None


def test_timers_fire(store):
    assert store.service.wait_for("failed", store.moving["overdue"])["error"]["details"]["reason"] == "timeout"
    store.service.wait_for("waiting-approval", store.moving["delayed"])
    assert store.keys["clerk"].vote(store.moving["delayed"]) == "completed"
    eventually(lambda: "Renew the lease" in store.keys["controller"].inbox())
    assert store.keys["controller"].vote(store.moving["escalating"]) == "completed"


def test_calls_go_out_with_their_secret_and_a_sensitive_value_that_stays_hidden(store, outside):
    store.service.wait_for("completed", store.moving["paying"])
    store.keys["clerk"].vote(store.runs["unpaid"])
    assert store.service.wait_for("completed", store.runs["unpaid"])["variables"]["iban"] == "[redacted]"
    retried, new = outside.bank.requests
    assert retried.headers["Idempotency-Key"] == store.payment_key != new.headers["Idempotency-Key"]
    for sent in (retried, new):
        assert (sent.headers["Authorization"], sent.json()) == (f"Bearer {BANK_TOKEN}", {"iban": IBAN})
    assert IBAN not in store.service.send("GET", f"{path_of(store.runs['unpaid'])}/events/poll").text


def test_no_secret_is_left_readable(store):
    assert store.readable == set(store.secrets())  # as the released version stored them
    assert leaks(store.today, store.secrets()) == set()


def test_a_batch_of_sensitive_items_goes_on(store, outside):
    for _ in range(2):
        [item] = store.service.items(store.runs["payroll"], "pending")
        store.keys["clerk"].vote(item["runId"])
    store.service.wait_for("completed", store.runs["payroll"])
    [sent] = [sent for sent in outside.hooks.requests if sent.path == "/payroll"]
    assert sent.json()["paid"] == [f"planted-{n} planted-default" for n in ("one", "two", "three")]


@pytest.mark.parametrize("store", ["in place"], indirect=True)
def test_the_copy_from_before_the_migration_can_be_gone_back_to(store, tmp_path):
    if store.today.env.get("DATABASE_URL"):
        pytest.skip("PostgreSQL is not copied")
    [copy] = (store.today.folder / "data").glob("before-migration-*")
    with Site(tmp_path, SECRET_KEY=(copy.parent / "secret-key").read_text()) as earlier:
        store.today.manage("decrypt_copy", shutil.copy(copy, tmp_path))
        (tmp_path / "data").mkdir()
        (tmp_path / copy.stem).rename(tmp_path / "data" / "inbox.sqlite3")
        earlier.program = release.program(minutes_ago=0)
        assert "intact" in earlier.manage("verify_audit")
        assert earlier.sql("SELECT count(*) > 20 FROM runs_run") == [(1,)]


def test_attachments_are_whole(store):
    later = store.service.ask("Invoice with a later file", attachments=[store.unused_attachment])
    for run_id, file, content in [
        (store.runs["with a file"], store.attachment, PDF),
        (later, store.unused_attachment, PDF[:99]),
    ]:
        [item] = store.service.items(run_id)
        assert store.keys["clerk"].send("GET", f"/api/approvals/{item['id']}/attachments/{file}").content == content
        assert store.keys["clerk"].vote(run_id) == "completed"


def test_a_stand_in_still_covers(store):
    store.keys["deputy"].vote(store.runs["covered"])
    [vote] = result(store, "covered")["votes"]
    assert voters([vote]) == ["deputy"] and email("director") in json.dumps(vote)


@pytest.mark.parametrize("major", MAJORS)
def test_pending_and_new_deliveries_are_signed_with_the_old_secret(store, outside, major):
    hook = store.webhooks[major]
    new = store.service.start("approval", approval("Watched too"), tags=["watched"])
    store.keys["clerk"].vote(new)

    def delivered():
        return {sent.json()["runId"]: sent for sent in outside.hooks.requests if sent.path == f"/{major[-1]}"}

    for run_id in (store.moving["undelivered"], new):
        shown_id = run_id.rpartition("/")[2] if MAJORS[major] else run_id
        sent = eventually(lambda shown_id=shown_id: delivered().get(shown_id))
        signed = f"{sent.headers['OpenWOP-Timestamp']}.".encode() + sent.body
        assert (
            sent.headers["OpenWOP-Signature"]
            == f"sha256={hmac.digest(hook['secret'].encode(), signed, 'sha256').hex()}"
        )
        assert sent.headers["OpenWOP-Webhook-Id"] == hook["webhookId"]


def test_pending_mail_chat_and_callbacks_go_out(store, outside):
    eventually(lambda: any("Not yet mailed" in text(mail) for mail in outside.mail.to("director")))
    [said] = eventually(lambda: [sent for sent in outside.chat.requests if "Not yet in chat" in sent.json()["text"]])
    assert said.path == f"/hooks/{CHAT_TOKEN}"
    eventually(lambda: store.moving["uncalled"] in [sent.json()["runId"] for sent in outside.callbacks.requests])


def test_an_upgrade_signs_nobody_out_and_a_restore_everybody(store):
    in_place = store.today is store.site
    for browser in (store.clerk, store.admin):  # with a copy of the cookies, which a refusal would delete
        reply = requests.get(f"{store.url}/inbox/", cookies=browser.session.cookies.copy(), allow_redirects=False)
        assert (reply.status_code == 200) == in_place


def test_a_person_signs_in_with_their_authenticator_and_finds_their_settings(store):
    clerk = Browser(store.url).sign_in("clerk")
    assert clerk.location.startswith(f"{store.url}/accounts/")
    clerk.submit(code=authenticator_code(store.seed, steps_ahead=1))  # this step's code may be the one that set it up
    assert clerk.is_signed_in() and "Snoozed invoice" not in clerk.text
    assert "Snoozed invoice" in clerk.open("/inbox/?view=snoozed").text
    assert clerk.open("/inbox/settings/").page.xpath("//option[@selected][@value='Asia/Tokyo']")
    clerk.approve(store.service.items(store.runs["snoozed"])[0])
    assert voters(result(store, "snoozed")["votes"]) == ["clerk"]


def test_a_recovery_code_works_unless_it_was_used(store):
    clerk = Browser(store.url).sign_in("clerk")
    asking = clerk.location
    assert clerk.submit(code=store.used_recovery_code).location == asking
    assert clerk.submit(code=store.recovery_codes[0]).is_signed_in()


def test_an_invitation_can_still_be_taken_up(store):
    Browser(store.url).set_password(store.unused_link)
    assert Browser(store.url).sign_in("newcomer").is_signed_in()


def test_a_person_from_the_directory_signs_on_approves_and_leaves(store):
    buyer = Browser(store.url).sign_in_through_provider("id-buyer")
    buyer.approve(store.service.items(store.runs["for the buyer"])[0])
    [vote] = result(store, "for the buyer")["votes"]
    assert (voters([vote]), vote["through"]) == (["buyer"], "group:deal-desk")
    store.directory.call("DELETE", f"/Users/{store.buyer}")
    assert not buyer.is_signed_in()


def test_the_admin_site_and_every_old_item_and_record_open(store, admin):
    lists = {link for link in admin.open("/admin/").page.xpath("//a/@href") if link.startswith(f"{store.url}/admin/")}
    shown = " ".join(admin.open(link).text for link in lists if "logout" not in link)
    for kept in ("Zoë Clerk", "Deal Desk", "Purchases only", "Corp sign-on", "Corp directory", "cooling-off"):
        assert kept in shown
    for run_id in store.runs.values():
        for item in store.service.items(run_id):
            if item["kind"] == "approval":
                assert item["title"] in admin.open(f"/inbox/{item['id']}/").text
                assert item["title"] in admin.open(f"/inbox/{item['id']}/record/").text
    found = admin.open("/inbox/audit/?q=café").text
    assert "Leaver" in found and "A second boat" not in found


def test_the_audit_log_is_whole_and_goes_on_under_the_same_key(store, admin):
    store.keys["clerk"].vote(store.service.ask("Logged today"))
    log, kept = admin.audit_log(), len(store.audit_log)
    assert not losses(store.audit_log, log[:kept]) and len(log) > kept > 50
    verdict = store.keys["auditor"].get(WHOLE_LOG)
    assert verdict["anomalies"] == [] and len(verdict["checkpoints"]) > len(store.checkpoints) > 0
    assert not losses(store.checkpoints, verdict["checkpoints"][: len(store.checkpoints)])
    discovery = requests.get(f"{store.url}/.well-known/openwop", headers={"OpenWOP-Version": "2"}).json()
    public_key = store.discovery["auditLogIntegrity"]["checkpointPublicKey"]
    assert discovery["auditLogIntegrity"]["checkpointPublicKey"] == public_key
    assert "intact" in store.today.manage("verify_audit")
