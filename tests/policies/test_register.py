"""What an auditor's register says about a policy's requests."""

from tests.policies.conftest import approve, edit, eur, invoice
from tests.reports.conftest import auditor, shown, signed_in  # noqa: F401


def test_a_rule_a_fallback_and_an_edit_are_exceptions(api, auditor):  # noqa: F811
    api.requester.start("invoice", **invoice(10, number="rule"))
    api.requester.start("invoice", **invoice(number="plain"))
    approve(api.analyst, api.clerk)
    api.requester.start("invoice", **invoice(number="fallback", costCentre="NEW"))
    approve(api.analyst, api.lead)
    api.requester.start("invoice", **invoice(number="edit"))
    assert edit(api.analyst, invoice(700, number="edit")).status_code == 200
    approve(api.clerk)
    page = shown(auditor, outcome="approved")
    assert {row.title.split()[1]: row.exceptions for row in page["rows"]} == {
        "rule": ["Approved automatically"],
        "plain": [],
        "fallback": ["Went to a fallback"],
        "edit": ["Amount edited"],
    }
    assert page["sums"] == ["1,710.00 EUR"]
    edited = next(row for row in page["rows"] if "edit" in row.title)
    assert [vote.action for vote in edited.votes][1:] == ["Earlier approval carried over", "Approved"]


def test_an_automatic_approval_is_counted_but_not_timed(api, auditor, clock):  # noqa: F811
    api.requester.start("invoice", **invoice(10, number="rule"))
    api.requester.start("invoice", **invoice())
    clock.wait(4 * 3_600_000)
    approve(api.analyst, api.clerk)
    for by in ("workflow", "month"):
        [line] = auditor.get(f"/inbox/reports/{by}/").context["lines"]
        assert (line["count"], line["times"][0][0]) == ("2", "4 hours")


def test_an_open_one_shows_its_amount_and_who_has_it(api, auditor):  # noqa: F811
    api.requester.start("invoice", **invoice() | {"total": eur(900, "USD")})
    [row] = shown(auditor, workflow="invoice")["rows"]
    assert (row.money, [(wait.step, wait.with_whom) for wait in row.waits]) == ("900 USD", [("Manager", "Analyst")])
