import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from identity import actions

HOUR = 3_600_000


def titles(page):
    return re.findall(r"<bdi>(.*?)</bdi>", page.text)


def test_a_visitor_is_asked_to_sign_in(client, ask):
    for path in ("/inbox/", f"/inbox/{ask().id}/"):
        assert client.get(path).url == f"/accounts/login/?next={path}"


def test_a_row_says_what_how_much_who_and_when(cast, ask, signed_in):
    ask(amount={"value": "12345678901234567890.50", "currency": "EUR"}, requiredApprovals=2, timeoutMs=int(5.5 * HOUR))
    page = signed_in(cast.clerk).get("/inbox/")
    for fact in ("Pay the invoice", "12,345,678,901,234,567,890.50", "EUR", "From Requester", "To Finance"):
        assert fact in page.text
    assert "0 of 2 approved" in page.text
    assert "Due in 5\N{NO-BREAK SPACE}hours" in page.text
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
    second = client.get("/inbox/" + re.search(r'rel="next" href="(.*?)"', first.text)[1])
    assert (titles(first), titles(second)) == (asked[:50], asked[50:])
    assert "Next page" not in second.text


def test_a_broken_or_spent_cursor_leads_to_the_first_page(cast, signed_in):
    for after in ("\0", "f" * 500, "99"):
        assert signed_in(cast.clerk).get("/inbox/", {"after": after}).url == "/inbox/"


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
