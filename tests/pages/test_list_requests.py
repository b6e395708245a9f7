"""A list shows requests: one row each, with the request's outcome and no figure that has stopped being true."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from identity import cover
from openwop_host.runs.models import Gate
from tests.client import Api
from tests.pages.forms import send, show
from tests.pages.test_list import euros, listed
from tests.requests.workflows import CONTROLLER, EDITS, ORDER, define, gate

OPEN = {"startableBy": ["everyone"]}


def exported(client, view):
    return list(csv.DictReader(io.StringIO(client.get(f"/inbox/export/?view={view}").getvalue().decode("utf-8-sig"))))


def rows_of(client, **query):
    return client.get("/inbox/", query).context["rows"]


def waiting():
    return Gate.objects.filter(outcome="").earliest("id")


def test_two_steps_are_one_row_with_one_outcome(cast, signed_in):
    Api(cast.requester, "runs:create").start(define(gate("one", title="Laptop"), gate("two", **CONTROLLER), **OPEN))
    clerk, controller, requester = map(signed_in, (cast.clerk, cast.controller, cast.requester))
    send(clerk, waiting(), "accept")
    assert listed(controller, q="laptop") == ["Laptop"]
    assert "With Controller" in rows_of(requester, view="mine")[0]["facts"]
    send(controller, waiting(), "reject")
    for client, view in [(requester, "mine"), (clerk, "decided"), (controller, "decided")]:
        assert [(row["title"], row["when"]) for row in rows_of(client, view=view)] == [("Laptop", "Rejected")]
        assert listed(client, view=view, outcome="approved") == []
        assert listed(client, view=view, sort="oldest") == ["Laptop"]
        [line] = exported(client, view)
        assert (line["outcome"], len(line["votes"].splitlines())) == ("rejected", 2)
    assert "You approved, " in rows_of(clerk, view="decided")[0]["facts"]


def test_steps_side_by_side_are_one_row_and_someone_who_took_one_is_told_why_not_the_other(cast, signed_in):
    Api(cast.service).start(define(gate("one", title="Left"), gate("two", title="Right"), edges=[]))
    clerk = signed_in(cast.clerk)
    assert (len(listed(clerk)), clerk.get("/inbox/").context["count"]) == (1, "1")
    send(clerk, waiting(), "accept")
    assert "You approved “Left”, and different steps need different people." in show(clerk, waiting()).text


def test_an_edit_at_a_later_step_takes_the_figure_from_every_list(cast, signed_in):
    first = gate("one", ORDER, amount=euros("1200.00"))
    second = gate("two", ORDER, editableFields=["note"], **CONTROLLER, **EDITS)
    Api(cast.requester, "runs:create").start(define(first, second, **OPEN), order={"note": "a"})
    clerk, requester = signed_in(cast.clerk), signed_in(cast.requester)
    send(clerk, waiting(), "accept")
    assert rows_of(requester, view="mine")[0]["amount"] == "1,200.00 EUR"
    assert listed(clerk, view="decided", min="1000")
    send(signed_in(cast.controller), waiting(), "edit-accept", **{"field-0": "b"})
    for client, view in [(requester, "mine"), (clerk, "decided")]:
        [row], [line] = rows_of(client, view=view), exported(client, view)
        assert (strip_tags(row["amount"]), line["amount"], line["edited"]) == ("Edited", "", "edited")
        assert listed(client, view=view, min="1000") == []


def test_decided_holds_what_my_stand_in_decided_for_me(cast, ask, signed_in):
    now, clerk = timezone.now(), signed_in(cast.clerk)
    cover.arrange(actor=cast.clerk, absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1))
    send(clerk, ask("Mine"), "accept")
    send(signed_in(cast.outsider), ask("Theirs"), "reject")
    assert listed(clerk, view="decided") == ["Theirs", "Mine"]
    [row] = rows_of(clerk, view="decided", by="stand-in")
    assert "Outsider rejected for you" in row["facts"]


@pytest.mark.parametrize("words", ["societe", "SOCIÉTÉ", "l'oeuvre", "l\u02bcœuvre", "lodz"])
def test_search_ignores_accents_and_the_kind_of_apostrophe(cast, ask, signed_in, words):
    found = ask("Société de l\u2019Œuvre, Łódź").title
    ask("Other")
    assert listed(signed_in(cast.clerk), q=words) == [found]


def test_filters_by_amount_date_requester_and_workflow(cast, ask, signed_in):
    ask("Small", amount=euros("5"))
    ask("Large", amount=euros("500"), requestedBy=cast.outsider.email)
    Api(cast.service).start(define(gate("one", title="Own"), name="purchase"))
    clerk, today = signed_in(cast.clerk), timezone.localdate()
    assert listed(clerk, max="499.99") == listed(clerk, min="5", max="5") == ["Small"]
    assert listed(clerk, requester="outs") == ["Large"]
    assert listed(clerk, workflow="Purch") == ["Own"]
    assert len(listed(clerk, **{"from": today, "to": today})) == 3
    assert listed(clerk, to=today - timedelta(1)) == listed(clerk, **{"from": today + timedelta(1)}) == []
    assert clerk.get("/inbox/?to=2030-02-30").status_code == 400


def test_a_batch_is_not_repeated_on_the_next_page(cast, api, ask, signed_in):
    line = {"title": "Line", "approverGroupRefs": ["finance"]}
    api.service.start("approval-batch", title="Payroll", items=[line | {"timeoutMs": ms} for ms in (10**6, 10**9)])
    for _ in range(52):
        ask(timeoutMs=10**8)
    clerk = signed_in(cast.clerk)
    first = clerk.get("/inbox/")
    assert first.context["rows"][0]["title"] == "Payroll"
    assert listed(clerk, start=first.context["end"]) == ["Pay the invoice"] * 3


def test_a_question_for_me_is_in_for_me_until_i_reply(cast, ask, signed_in):
    asked, clerk, requester = ask(actions=["accept", "ask"]), signed_in(cast.clerk), signed_in(cast.requester)
    send(clerk, asked, "ask", comment="Why?")
    assert "Question for you" in rows_of(requester)[0]["facts"]
    assert "Question waiting" in rows_of(clerk)[0]["facts"]
    send(requester, asked, "reply", comment="Because.")
    assert (listed(requester), "New reply" in rows_of(clerk)[0]["facts"]) == ([], True)
