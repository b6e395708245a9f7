"""The record and the pack of a policy's request, through a correction, an edit and a carried vote."""

from tests.audit.conftest import id_of, record
from tests.audit.test_pack import check, pack_of
from tests.pages.conftest import signed_in  # noqa: F401
from tests.policies.conftest import approve, edit, eur, invoice, send_back
from tests.reports.conftest import auditor  # noqa: F401


def test_every_round_is_told_and_proved(api, auditor):  # noqa: F811
    run_id = api.service.start("invoice", **invoice(12_000), requestedBy="requester@example.com")
    approve(api.analyst)
    send_back(api.clerk)
    api.service.post(f"/api/requests/{id_of(run_id)}/resubmit", {"inputs": {"total": eur(11_500)}})
    approve(api.analyst)
    assert edit(api.clerk, invoice(11_500, supplier="Acme Ltd")).status_code == 200
    approve(api.analyst, api.controller)
    shown = record(auditor, run_id).context
    assert [[change.place for change in each["changes"]] for each in shown["versions"]] == [
        [],
        ["Total"],
        ["Supplier"],
    ]
    assert [each["outcome"] for each in shown["steps"][1]["rounds"]] == ["Changes requested", "Edited", "Approved"]
    assert [entry.who for entry in shown["timeline"]][-5:-1] == [
        "Budget · Round 3",
        "Clerk",
        "Controller · Round 3",
        "Controller",
    ]
    report = check(pack_of(auditor, run_id))
    assert (shown["verified"], report.problems, report.votes) == (True, [], 8)
