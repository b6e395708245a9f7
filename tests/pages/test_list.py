import csv
import io
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from identity import actions, callers, cover
from openwop_host.runs import listing
from tests.pages.forms import send

HOUR = 3_600_000


def titles(page):
    return re.findall(r'<bdi class="row-title">(.*?)</bdi>', page.text)


def test_a_visitor_is_asked_to_sign_in(client, ask):
    for path in ("/inbox/", f"/inbox/{ask().id}/"):
        assert client.get(path).url == f"/accounts/login/?next={path}"


def test_a_row_says_what_how_much_who_and_when(cast, ask, signed_in):
    ask(amount={"value": "12345678901234567890.50", "currency": "EUR"}, requiredApprovals=2, timeoutMs=int(5.5 * HOUR))
    page = signed_in(cast.clerk).get("/inbox/")
    for fact in ("Pay the invoice", "12,345,678,901,234,567,890.50", "EUR", "Requester", "just now"):
        assert fact in page.text
    assert "0 of 2" not in page.text
    assert "Due in 5 hours" in page.text
    assert "no-store" in page["Cache-Control"]


def test_the_soonest_deadline_comes_first(cast, ask, signed_in):
    ask("Whenever")
    ask("Later", timeoutMs=9 * HOUR)
    ask("Soon", timeoutMs=HOUR)
    assert titles(signed_in(cast.clerk).get("/inbox/")) == ["Soon", "Later", "Whenever"]


def test_those_who_cannot_decide_have_an_empty_inbox(cast, ask, signed_in):
    ask()
    for person in (cast.outsider, cast.admin, cast.requester):
        assert "Nothing is waiting for you" in signed_in(person).get("/inbox/").text


def test_joining_or_leaving_a_group_counts_at_once(cast, ask, signed_in):
    ask()
    client = signed_in(cast.outsider)
    actions.add_member(actor=None, group=cast.finance, account=cast.outsider)
    assert titles(client.get("/inbox/")) == ["Pay the invoice"]
    actions.remove_member(actor=None, group=cast.finance, account=cast.outsider)
    assert titles(client.get("/inbox/")) == []


def test_pages_hold_each_item_once(cast, ask, signed_in):
    asked = [ask(f"Item {n}", timeoutMs=(n + 1) * HOUR).title for n in range(53)]
    client = signed_in(cast.clerk)
    first = client.get("/inbox/")
    second = client.get(re.search(r'rel="next" href="(.*?)"', first.text)[1])
    assert (titles(first), titles(second)) == (asked[:50], asked[50:])
    assert "Next page" not in second.text


def test_a_spent_cursor_leads_to_the_first_page(cast, signed_in):
    assert signed_in(cast.clerk).get("/inbox/", {"start": "99"}).url == "/inbox/"


@pytest.mark.parametrize(
    "name",
    ["view", "q", "sort", "through", "due", "outcome", "min", "max", "from", "requester", "by", "batch", "start"],
)
def test_a_broken_address_is_explained(cast, ask, signed_in, name):
    ask()
    for value in ("\0", "f" * 500):
        page = signed_in(cast.clerk).get("/inbox/", {name: value})
        assert (page.status_code, titles(page)) == (400, ["Pay the invoice"])
        assert 'role="alert"' in page.text


def test_fifty_rows_take_as_many_queries_as_one(cast, ask, signed_in, django_assert_num_queries):
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.clerk)
    client = signed_in(cast.clerk)
    ask()
    with CaptureQueriesContext(connection) as queries:
        client.get("/inbox/")
    for_one = len(queries)
    for _ in range(49):
        ask(approversList=[cast.analyst.email], approverRoleRefs=["controller"], requestedBy=cast.outsider.email)
    with django_assert_num_queries(for_one):
        assert len(titles(client.get("/inbox/"))) == 50


def listed(client, **query):
    return titles(client.get("/inbox/", query))


def euros(value):
    return {"value": value, "currency": "EUR"}


def test_an_item_moves_through_the_views(cast, ask, signed_in):
    gate = ask(requiredApprovals=2, audience={"roles": ["controller"]})

    def views(person):
        return [view for view in ("", "others", "info", "decided", "mine") if listed(signed_in(person), view=view)]

    people = cast.clerk, cast.analyst, cast.controller, cast.requester, cast.outsider
    assert [views(person) for person in people] == [[""], [""], ["info"], ["mine"], []]
    send(signed_in(cast.clerk), gate, "accept")
    assert [views(person) for person in people] == [["others", "decided"], [""], ["info"], ["mine"], []]
    send(signed_in(cast.analyst), gate, "accept")
    assert [views(person) for person in people] == [["decided"], ["decided"], [], ["mine"], []]
    assert listed(signed_in(cast.requester), view="mine", outcome="approved")
    assert not listed(signed_in(cast.requester), view="mine", outcome="open")


def test_an_edit_brings_an_item_back_and_is_searched(cast, api, signed_in):
    run = api.service.ask(requiredApprovals=2, actions=["accept", "edit-accept"], artifactData={"payee": "Old"})
    api.clerk.vote(run)
    api.analyst.vote(run, "edit-accept", editedArtifactData={"payee": "New"})
    clerk = signed_in(cast.clerk)
    assert listed(clerk, q="new") == ["Pay invoice 42"]
    assert listed(clerk, q="old") == listed(clerk, view="others") == []


def test_a_deputy_is_told_for_whom_they_stand_in(cast, ask, signed_in):
    ask()
    now = timezone.now()
    cover.arrange(actor=cast.clerk, absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1))
    assert "Covering for Clerk" in signed_in(cast.outsider).get("/inbox/").text


def test_search_reads_title_requester_amount_and_data_in_any_case(cast, ask, signed_in):
    ask("Straße ÖST", amount=euros("1250.50"))
    ask(
        "Rebate of 100%", artifactData={"lines": [{"payee": "ΣΟΦΊΑ\0", "order": 7731}]}, requestedBy=cast.outsider.email
    )
    for words in ("STRASSE öst", "1,250.5", "1250.50 eur", "REQUESTER"):
        assert listed(signed_in(cast.clerk), q=words) == ["Straße ÖST"], words
    for words in ("σοφία", "7731", "%", "outsider@ rebate"):
        assert listed(signed_in(cast.clerk), q=words) == ["Rebate of 100%"], words
    assert listed(signed_in(cast.clerk), q="_") == listed(signed_in(cast.controller), q="rebate") == []


def test_filters_and_orders(cast, ask, signed_in):
    actions.grant_role(actor=None, role=cast.controller_role, holder=cast.clerk)
    ask("Credit", amount=euros("-0.5"))
    ask("Large", amount=euros("100"), approverRoleRefs=["controller"])
    ask("None")
    ask("Small", amount=euros("99.99"), timeoutMs=HOUR)
    clerk = signed_in(cast.clerk)
    assert listed(clerk, sort="amount") == ["Large", "Small", "Credit", "None"]
    assert listed(clerk, sort="newest") == listed(clerk, sort="oldest")[::-1] == ["Small", "None", "Large", "Credit"]
    assert listed(clerk, min="99.991") == listed(clerk, through=f"role:{cast.controller_role.pk}") == ["Large"]
    assert listed(clerk, due="24") == ["Small"]


@pytest.mark.parametrize("others", [0, 2, 5])
def test_the_order_by_amount_holds_however_many_of_the_largest_are_for_others(
    cast, ask, signed_in, monkeypatch, others
):
    monkeypatch.setattr("openwop_host.runs.listing.SHORTLIST", 4)
    ask("No amount")
    for value in "12345":
        ask(value, amount=euros(value))
    for _ in range(others):
        ask("Not mine", amount=euros("9"), approverGroupRefs=[], approverRoleRefs=["controller"])
    source, seen = listing.Listing(callers.from_session(cast.clerk.member), order="amount"), []
    found = source.find(3)
    while found:
        seen += [gate.title for gate in listing.load([entry.id for entry in found])]
        found = source.find(3, source.after(found[-1].key))
    assert seen == ["5", "4", "3", "2", "1", "No amount"]


@pytest.mark.parametrize("query", [{}, {"sort": "oldest"}, {"view": "mine"}])
def test_a_batch_is_one_row_that_leaves_room_for_the_rest(cast, api, ask, batch, signed_in, query):
    ask("Before")
    root = batch(120)
    ask("After")
    api.analyst.vote(api.analyst.waiting()[1])
    client = signed_in(cast.requester if "view" in query else cast.clerk)
    page = client.get("/inbox/", query)
    assert sorted(titles(page)) == ["After", "Before", "March payroll"]
    assert "1 of 120 done" in page.text
    assert listed(client, q="march", **query) == ["March payroll"]
    assert len([title for title in listed(client, batch=root, **query) if title.startswith("Line")]) == 50


def test_the_next_item_opens_after_a_decision(cast, ask, signed_in):
    first, second, _, third = ask("Fuel one"), ask("Fuel two"), ask("Other"), ask("Fuel three")
    clerk, went = signed_in(cast.clerk), []
    for gate in (second, third, first):
        went.append(clerk.post(f"/inbox/{gate.id}/?q=fuel", {"action": "accept", "version": 1}).url)
    assert went == [f"/inbox/{third.id}/?q=fuel", f"/inbox/{first.id}/?q=fuel", "/inbox/?q=fuel"]


def test_a_snoozed_item_comes_back_by_itself_and_before_its_deadline(cast, ask, signed_in, clock):
    gates, clerk = [ask("Due", timeoutMs=3 * HOUR), ask("Calm"), ask("Recalled")], signed_in(cast.clerk)
    clerk.post("/inbox/snooze/", {"pick": [gate.id for gate in gates], "do": "24"})
    assert listed(clerk) == []
    assert listed(clerk, view="snoozed") == listed(signed_in(cast.analyst)) == ["Due", "Calm", "Recalled"]
    clerk.post("/inbox/snooze/?view=snoozed", {"pick": gates[2].id, "do": "wake"})
    clock.skip(2 * HOUR)
    assert listed(clerk) == ["Due", "Recalled"]
    clock.skip(22 * HOUR)
    assert listed(clerk) == ["Calm", "Recalled"]


def test_an_export_has_outcomes_and_voters_and_no_formula(cast, ask, signed_in):
    clerk = signed_in(cast.clerk)
    send(clerk, ask("=1+1", amount=euros("-5.10")), "reject")
    ask("Still open")
    text = clerk.get("/inbox/export/?view=decided").getvalue().decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["title"], row["amount"], row["outcome"]) == ("'=1+1", "-5.10", "rejected")
    assert row["votes"].startswith("Clerk (user:clerk@example.com): reject at ")


def test_pages_allow_only_the_sites_own_files(cast, signed_in):
    admin = signed_in(cast.admin)
    for path in ("/inbox/", "/accounts/login/", "/nowhere/"):
        assert admin.get(path)["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert admin.get("/admin/")["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")


@pytest.mark.parametrize("path", ["/api/approvals", "/inbox/export/"])
def test_a_large_batch_is_listed_with_as_few_queries_as_a_small_one(cast, api, batch, signed_in, path):
    client = api.clerk if path.startswith("/api") else signed_in(cast.clerk)

    def queries():
        client.get(path).getvalue()  # the first use of a key or a session writes
        with CaptureQueriesContext(connection) as made:
            response = client.get(path)
            assert b"Line 1" in response.getvalue()
        return len(made)

    batch(2)
    few = queries()
    batch(20)
    assert queries() == few > 0
