from zoneinfo import ZoneInfo

import pytest
from openwop_client import CreateRunRequest, OpenwopClient

from identity import actions, callers
from inbox.lists import snoozing
from inbox.notifications.models import Notice
from openwop_host.engine.fan_out import FanOut
from openwop_host.engine.values import moment
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.runs import rows
from openwop_host.runs.models import Gate
from tests.client import Api, load
from tests.clock import run_jobs
from tests.live import Site, eventually
from tests.notifications.mail_server import html, text

MINUTE, HOUR = 60_000, 3_600_000
FINANCE = ["analyst", "clerk", "treasurer"]
FOR_CLERK = {"approversList": ["clerk@example.com"]}


@pytest.fixture
def api(api, cast):
    api.requester = Api(cast.requester, "runs:create", "runs:read")
    return api


def choose(pages, person, pace, zone="UTC"):
    assert pages(person).post("/inbox/settings/", {"pace": pace, "time_zone": zone}).status_code == 302


def test_approvers_and_audience_are_each_told_in_their_own_words(api, smtp, settings):
    api.requester.ask(audience={"roles": ["controller"]}, amount={"value": "1200.50", "currency": "EUR"})
    run_jobs()
    assert smtp.readers() == sorted([*FINANCE, "controller"])
    assert smtp.subjects("clerk") == ["Approval needed: Pay invoice 42, 1,200.50 EUR"]
    assert smtp.subjects("controller") == ["For your information: Pay invoice 42, 1,200.50 EUR"]
    for body in (text(smtp.mails[0]), html(smtp.mails[0])):
        assert f"{settings.INBOX_BASE_URL}/inbox/{Gate.objects.get().pk}/" in body
        assert "1,200.50 EUR" in body


def test_with_nobody_to_tell_no_row_is_written(api):
    run = api.requester.ask(actions=["accept", "ask"])
    assert api.clerk.vote(run, "ask", question="Why?").status_code == 200
    assert api.clerk.vote(run).status_code == 200
    assert not Job.objects.exclude(kind__regex="^(housekeeping|seal|index-.*|recheck-.*)$").exists()


def test_nothing_goes_out_that_is_no_longer_true(api, cast, smtp, clock):
    smtp.stop()
    decided = api.requester.ask(title="Decided")
    api.requester.ask(title="Waiting")
    run_jobs()
    api.analyst.vote(decided)
    actions.remove_member(actor=None, group=cast.finance, account=cast.clerk)
    actions.deactivate(actor=None, accounts=[cast.treasurer])
    smtp.start()
    clock.wait(MINUTE)
    assert smtp.readers() == ["analyst", "requester"]
    assert smtp.subjects("analyst") == ["Approval needed: Waiting"]


def test_user_text_stays_text(api, smtp):
    api.service.ask(title="<b>Pay</b>\r\nBcc: x@example.com =?utf-8?q?hidden?= é\u202e", **FOR_CLERK)
    run_jobs()
    [mail] = smtp.mails
    assert mail["Subject"].strip() == "Approval needed: <b>Pay</b> Bcc: x@example.com = ?utf-8?q?hidden?= é[U+202E]"
    assert "Bcc" not in mail
    assert "&lt;b&gt;Pay" in html(mail) and "<b>" not in html(mail)
    assert "<b>Pay</b>" in text(mail)


def test_sensitive_values_stay_masked(api, smtp):
    workflow = load("""
        id: secret
        variables: [{name: what, type: string, sensitive: true}]
        nodes:
          - {id: gate, typeId: core.approvalGate, config: {approversList: [clerk@example.com]},
             inputs: {title: {variableName: what}}}
    """)
    api.service.start(workflow, what="Acquire Example Ltd")
    run_jobs()
    [mail] = smtp.mails
    assert "Acquire" not in mail["Subject"] + text(mail) + html(mail)


def test_a_batch_of_500_is_one_mail_each(api, smtp, clock):
    items = [{"title": f"Line {n}", "approverGroupRefs": ["finance"]} for n in range(500)]
    api.requester.start("approval-batch", items=items)
    for key in Job.objects.filter(kind="tell-opened").values_list("key", flat=True):
        outbox.run(key)
    assert outbox.run("mail:now")  # the sender gets there before the rest have opened
    run_jobs()
    clock.wait(MINUTE)
    assert smtp.readers() == FINANCE
    assert smtp.subjects("clerk") == ["500 requests need your decision"]
    assert "and 490 more" in text(smtp.mails[0])


def test_a_sliding_window_is_one_mail_and_one_outcome(api, smtp, settings):
    settings.INBOX_FAN_OUT = FanOut(max_fan_out=2)
    api.requester.start("approval-batch", items=[{"title": f"Line {n}", **FOR_CLERK} for n in range(5)])
    for action in ("accept", "accept", "accept", "reject", "accept"):
        run_jobs()
        api.clerk.vote(api.clerk.waiting()[0], action, feedback="No order")
    run_jobs()
    assert smtp.subjects("clerk") == ["2 requests need your decision"]
    [outcome] = smtp.to("requester")
    assert outcome["Subject"] == "1 rejected, 4 approved: Batch of approvals"
    assert "> No order" in text(outcome)


def test_the_requester_hears_the_question_and_the_outcome_and_the_asker_the_answer(api, smtp):
    run = api.service.ask(requestedBy="requester@example.com", actions=["accept", "ask"])
    run_jobs()
    smtp.mails.clear()
    api.clerk.vote(run, "ask", question="Which order?")
    run_jobs()
    reply = api.service.post(f"/api/approvals/{Gate.objects.get().pk}/answers", {"text": "Order 7"})
    assert reply.status_code < 300, reply.content
    run_jobs()
    api.clerk.vote(run)
    run_jobs()
    assert smtp.readers() == ["clerk", "requester", "requester"]
    assert smtp.subjects("requester") == ["Question: Pay invoice 42", "Approved: Pay invoice 42"]
    assert "> Which order?" in text(smtp.to("requester")[0])
    assert "> Order 7" in text(smtp.to("clerk")[0])


def test_only_those_brought_in_later_are_told_then(api, smtp, clock):
    workflow = load("""
        id: late
        nodes:
          - {id: gate, typeId: core.approvalGate, config: {title: Late, approversList: [clerk@example.com],
             escalation: {afterMs: 60000, approverRoleRefs: [controller]}}}
    """)
    api.service.start(workflow)
    run_jobs()
    assert smtp.readers() == ["clerk"]
    clock.wait(MINUTE)
    assert smtp.readers() == ["clerk", "controller"]


def test_reminders_are_one_mail_for_all_that_waits(api, cast, smtp, clock):
    runs = [api.requester.ask(title=title, requiredApprovals=2) for title in ("One", "Two")]
    run_jobs()
    for run in runs:
        api.analyst.vote(run)
    actions.add_member(actor=None, group=cast.finance, account=cast.outsider)
    smtp.mails.clear()
    clock.wait(47 * HOUR)
    assert not smtp.mails
    clock.wait(2 * HOUR)
    clock.wait(24 * HOUR)
    assert smtp.readers() == ["clerk", "outsider", "treasurer"]
    assert smtp.subjects("clerk") == ["2 requests are still waiting for you"]
    clock.wait(25 * HOUR)
    assert len(smtp.to("clerk")) == 2


def test_what_is_snoozed_brings_no_reminder(api, cast, smtp, clock):
    api.requester.ask()
    run_jobs()
    snoozing.snooze(callers.from_session(cast.clerk.member), [rows.get_gate(Gate.objects.get().pk)], 168)
    smtp.mails.clear()
    clock.wait(49 * HOUR)
    assert smtp.readers() == ["analyst", "treasurer"]


def test_a_warning_comes_before_the_deadline(api, smtp, clock):
    api.requester.ask(timeoutMs=4 * HOUR, **FOR_CLERK)
    run_jobs()
    clock.wait(2 * HOUR)
    assert len(smtp.mails) == 1
    clock.wait(HOUR)
    assert smtp.subjects("clerk")[1:] == ["Due soon: Pay invoice 42"]
    clock.wait(HOUR)
    assert smtp.subjects("requester") == ["Deadline passed: Pay invoice 42"]


def test_each_person_chooses_their_pace(api, cast, smtp, clock, pages):
    choose(pages, cast.clerk, "daily", "Asia/Tokyo")
    choose(pages, cast.analyst, "none")
    local = moment(outbox.now_ms()).astimezone(ZoneInfo("Asia/Tokyo"))
    clock.skip((24 + 9 - local.hour) * HOUR - local.minute * MINUTE)  # to 09:00 in Tokyo
    for title in ("One", "Two"):
        api.requester.ask(title=title)
        clock.wait(HOUR)
    clock.wait(20 * HOUR + 50 * MINUTE)
    assert smtp.readers() == ["treasurer", "treasurer"]
    clock.wait(10 * MINUTE)
    assert smtp.subjects("clerk") == ["2 requests need your decision"]
    assert not smtp.to("analyst")


def test_a_new_choice_holds_for_what_is_in_line(api, cast, smtp, pages):
    choose(pages, cast.clerk, "daily")
    api.service.ask(**FOR_CLERK)
    run_jobs()
    assert not smtp.mails
    choose(pages, cast.clerk, "immediate")
    run_jobs()
    assert smtp.readers() == ["clerk"]


def test_a_server_that_is_down_only_delays_mail(api, cast, smtp, clock, pages):
    smtp.stop()
    api.requester.ask()
    for _ in range(15):
        clock.wait(10 * MINUTE)
    assert not Notice.objects.filter(sent_at__isnull=False).exists()
    assert "ConnectionRefusedError" in pages(cast.admin).get("/admin/notices/mailserver/").text
    assert "Mail is delayed" in pages(cast.admin).get("/admin/").text
    smtp.start()
    clock.wait(10 * MINUTE)
    assert smtp.readers() == FINANCE
    assert "Mail is delayed" not in pages(cast.admin).get("/admin/").text


def test_a_refused_address_holds_nobody_up(api, cast, smtp, clock, pages):
    smtp.refused = {"clerk@example.com"}
    api.requester.ask()
    run_jobs()
    assert smtp.readers() == ["analyst", "treasurer"]
    assert "No such mailbox" in pages(cast.admin).get("/admin/notices/mailserver/").text
    smtp.refused = set()
    clock.wait(2 * MINUTE)
    assert smtp.readers() == FINANCE


def test_a_mail_that_is_sent_again_keeps_its_id(api, smtp, clock):
    smtp.loses_its_reply = True
    api.service.ask(**FOR_CLERK)
    run_jobs()
    smtp.loses_its_reply = False
    clock.wait(MINUTE)
    first, second = smtp.mails
    assert first["Message-ID"] == second["Message-ID"]


def test_a_server_that_hangs_holds_up_no_run(tmp_path, smtp):
    with Site(tmp_path, EMAIL_URL=f"smtp://127.0.0.1:{smtp.port}") as site:
        sdk = OpenwopClient(site.url, site.staff()["service"])
        site.start()
        smtp.hangs = True

        def ask(**inputs):
            request = CreateRunRequest(workflowId="approval", inputs={"title": "Pay", **FOR_CLERK, **inputs})
            return sdk.runs_create(request).runId

        ask()
        eventually(lambda: smtp.holding)
        runs = [ask(timeoutMs=1000) for _ in range(20)]
        eventually(lambda: all(sdk.runs_get(run).status == "failed" for run in runs))
        smtp.hangs = False
        eventually(lambda: smtp.subjects("clerk") == ["Approval needed: Pay"])


def test_admins_are_told_that_mail_is_off(cast, pages):
    assert "Mail is off" in pages(cast.admin).get("/admin/identity/person/").text
    assert "EMAIL_URL" in pages(cast.admin).get("/admin/notices/mailserver/").text


def test_an_admin_sends_a_test_mail_and_sees_the_real_error(cast, smtp, pages):
    assert pages(cast.clerk).post("/admin/notices/mailserver/").status_code == 302
    pages(cast.admin).post("/admin/notices/mailserver/")
    assert smtp.readers() == ["admin"]
    smtp.refused = {"admin@example.com"}
    assert "No such mailbox" in pages(cast.admin).post("/admin/notices/mailserver/", follow=True).text


def test_in_the_demo_people_read_their_own_mail(api, cast, pages, settings, tmp_path):
    clerk, outsider = pages(cast.clerk), pages(cast.outsider)
    assert clerk.get("/inbox/settings/mail/").status_code == 404
    assert "Read your mail" not in clerk.get("/inbox/settings/").text
    settings.INBOX_MAIL_IS_ON = settings.INBOX_MAIL_IS_KEPT = True
    settings.EMAIL_BACKEND, settings.INBOX_DATA_DIR = "inbox.notifications.demo_mail.Backend", tmp_path
    api.requester.ask()
    run_jobs()
    [mail] = clerk.get("/inbox/settings/mail/").context["mails"]
    assert "Pay invoice 42" in clerk.get(f"/inbox/settings/mail/{mail['key']}/").text
    assert outsider.get(f"/inbox/settings/mail/{mail['key']}/").status_code == 404
    assert "Pay invoice 42" not in outsider.get("/inbox/settings/mail/").text
