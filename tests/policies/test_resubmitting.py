"""A policy's request is corrected by the same operation as any other."""

from identity import callers
from inbox.requests import withdrawing
from openwop_host.runs.models import Request
from tests.client import field_of, refusal
from tests.clock import run_jobs
from tests.notifications.conftest import smtp  # noqa: F401
from tests.notifications.mail_server import text
from tests.policies.conftest import act, approve, edit, eur, invoice, send_back
from tests.requests.test_corrections import resubmit


def started(api):
    return api.service.start("invoice", **invoice() | {"requestedBy": "requester@example.com"})


def test_the_person_it_is_for_corrects_it(api, company, smtp):  # noqa: F811
    run_id = started(api)
    send_back(api.analyst)
    run_jobs()
    assert smtp.subjects("requester")[0].startswith("Changes requested: ")
    assert Request.objects.to_correct(company.requester.pk).count() == 1
    assert refusal(resubmit(api.service, run_id))[2] == "unchanged"
    assert field_of(resubmit(api.service, run_id, costCentre="NOPE")) == "inputs.costCentre"
    assert resubmit(api.analyst, run_id, total=eur(400)).status_code == 403
    for _ in range(2):
        request = resubmit(api.requester, run_id, total=eur(400)).json()
        assert (request["runId"], request["outcome"], request["amount"]) == (run_id, "pending", eur(400))
    assert not Request.objects.to_correct(company.requester.pk)
    assert refusal(resubmit(api.service, run_id, total=eur(300)))[2] == "not_sent_back"
    assert act(api.analyst).status_code == 200


def test_it_can_be_withdrawn_instead(api, company):
    run_id = started(api)
    send_back(api.analyst)
    withdrawing.withdraw(callers.from_session(company.requester.member), Request.objects.get())
    assert (api.service.status(run_id), Request.objects.get().outcome) == ("cancelled", "withdrawn")
    assert not Request.objects.to_correct(company.requester.pk)


def test_a_policy_s_mail_tells_of_lateness_lapses_and_automatic_approval(api, smtp, clock):  # noqa: F811
    started(api)
    run_jobs()
    clock.wait(6 * 86_400_000)
    assert any(subject.startswith("Overdue: ") for subject in smtp.subjects("analyst"))
    approve(api.analyst)
    run_jobs()
    smtp.mails.clear()
    assert edit(api.clerk, invoice(600)).status_code == 200
    api.service.start("invoice", **invoice(20, number="43"), requestedBy="requester@example.com")
    run_jobs()
    assert smtp.readers() == ["analyst", "requester"]
    assert smtp.subjects("analyst") == ["Changed, approve again: Invoice 42 from Acme, 600 EUR"]
    assert smtp.subjects("requester") == ["Approved: Invoice 43 from Acme, 20 EUR"]


def test_an_approval_that_a_correction_ends_is_not_put_down_to_an_earlier_edit(api, smtp):  # noqa: F811
    run_id = started(api)
    assert edit(api.analyst, invoice(600)).status_code == 200
    send_back(api.clerk)
    run_jobs()
    smtp.mails.clear()
    assert resubmit(api.requester, run_id, number="42-A").status_code == 200
    run_jobs()
    [mail] = [text(mail) for mail in smtp.mails if "analyst" in mail["To"]]
    assert "Your approval no longer counts" in mail and "Corrected" in mail
    assert "Edited by" not in mail


def test_mail_names_edited_fields_by_their_labels(api, smtp):  # noqa: F811
    started(api)
    approve(api.analyst)
    assert edit(api.clerk, invoice(600, number="43")).status_code == 200
    run_jobs()
    [mail] = [text(mail) for mail in smtp.mails if "analyst" in mail["To"]]
    assert "Edited by Clerk: Invoice number, Total" in map(str.strip, mail.splitlines())
