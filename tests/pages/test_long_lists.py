"""A long list chooses its gates by their summaries, and must hold just what it holds without them."""

from datetime import timedelta
from importlib import import_module
from itertools import product

import pytest
from django.db import connection
from django.http import QueryDict
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from identity import callers, cover
from inbox.lists import sifting
from inbox.lists.models import Summary
from inbox.lists.query import Query
from inbox.reports import index, text
from openwop_host.jobs.models import Job
from openwop_host.runs.listing import Listing
from openwop_host.runs.models import Gate, Run
from tests.client import load
from tests.pages.forms import EVERY_ACTION, send
from tests.pages.test_list import HOUR, euros, listed
from tests.requests.workflows import CONTROLLER, define, gate

FOLLOWING = {"amountField": "total", "actions": EVERY_ACTION}
POLICY = {
    "policy": "claim",
    "name": "Claim",
    "fields": {"why": {"type": "text"}},
    "steps": [{"name": "Check", "by": "group:finance"}],
}
FILTERS = ["", "min=6", "max=5", "outcome=open", "outcome=approved", "requester=outs", "workflow=two", "to=2001-01-01"]
FILTERS += [f"q={words}" for words in ("fuel", "outsider+fuel", "payroll+line", "every+field", "absent", "l&min=2")]


@pytest.fixture
def history(cast, api, ask, batch, signed_in):
    """Requests of every kind, all indexed. Returns a function that changes some and makes another."""
    now, (clerk, analyst) = timezone.now(), map(signed_in, (cast.clerk, cast.analyst))
    cover.arrange(actor=cast.clerk, absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(1))
    asked = [
        ask(f"Fuel {n}", amount=euros(str(n)), requiredApprovals=1 + n % 2, timeoutMs=(20 - n) * HOUR) for n in range(9)
    ]
    for each in asked[:5]:
        send(clerk, each, "accept")
    send(analyst, asked[1], "reject")
    send(signed_in(cast.outsider), asked[6], "accept")
    ask("Fuel for another", requestedBy=cast.outsider.email)
    ask("Fuel for others", amount=euros("99"), approverGroupRefs=[], approverRoleRefs=["controller"])
    batch(3)
    steps = define(gate("one", amount=euros("7")), gate("two", **CONTROLLER), name="two-steps")
    api.clerk.vote(api.service.start(steps, requestedBy=cast.requester.email), node="one")
    corrected = ask("Corrected", amount=euros("1"), actions=EVERY_ACTION)
    send(clerk, corrected, "refine", comment="More")
    api.service.post(f"/api/requests/{corrected.request_id}/resubmit", {"inputs": {"amount": euros("50")}})
    load(POLICY)
    api.service.start("claim", why="Lunch", requestedBy=cast.requester.email)
    send(clerk, Gate.objects.get(root_workflow_id="claim"), "refine", comment="Where?")
    edited = api.service.ask(amount=euros("90"), artifactData={"total": "90"}, requiredApprovals=2, **FOLLOWING)
    index.catch_up()

    def change():
        send(clerk, asked[8], "accept")
        send(analyst, asked[3], "accept")
        assert api.analyst.vote(edited, "edit-accept", editedArtifactData={"total": "2"}).status_code == 200
        ask("Fresh fuel", amount=euros("6.5"))

    return change


def paged(source, find):
    found, page = [], find(source, 3)
    while page:
        found += page
        page = find(source, 3, source.after(page[-1].key)) if len(page) == 3 else []
    return found


@pytest.mark.parametrize("few", [1, 4])
def test_every_search_filter_and_order_gives_what_the_plain_list_does(cast, history, monkeypatch, few):
    for name, value in {"LONG": 4, "FEW": few, "AHEAD": 0}.items():
        monkeypatch.setattr(sifting, name, value)
    history()
    views, seen = [(cast.clerk, ""), (cast.clerk, "decided"), (cast.requester, "mine")], set()
    with CaptureQueriesContext(connection) as made:
        for (person, view), filters, sort in product(views, FILTERS, ["", "amount", "oldest"]):
            asked = f"view={view}&sort={sort}&{filters}"
            source = Query(callers.from_session(person.member), QueryDict(asked)).listing
            plain = Listing.find(source, 1000)
            assert paged(source, type(source).find) == plain, asked
            seen |= {filters} if plain else set()
    assert set(FILTERS) - seen == {"to=2001-01-01", "q=absent"}
    assert sum("FROM lists_summary s WHERE (" in query["sql"] for query in made) > 100


@pytest.mark.parametrize("most", [0, 100])
def test_the_admin_finds_what_the_gates_hold(cast, history, signed_in, monkeypatch, most):
    monkeypatch.setattr(text, "MOST_MATCHES", most)
    history()
    admin = signed_in(cast.admin)
    for phrase in ("fuel", "fuel for", "fresh", "every field", "for fuel"):
        gates = Gate.objects.filter(search__contains=phrase)
        assert bool(gates) == (phrase != "for fuel")
        for model, wanted in (("gate", gates), ("run", Run.objects.filter(pk__in=gates.values("run")))):
            page = admin.get(f"/admin/runs/{model}/", {"q": phrase})
            assert set(page.context["cl"].result_list) == set(wanted), (model, phrase)


def test_a_list_does_without_an_index_that_is_far_behind_and_hurries_its_job(cast, ask, signed_in, monkeypatch):
    for name, value in {"LONG": 2, "FEW": 2}.items():
        monkeypatch.setattr(sifting, name, value)
    monkeypatch.setattr(text, "MOST_CHANGES", 1)
    Job.objects.filter(kind="index-register").delete()
    for title in ("Fuel", "Paper", "More fuel"):
        ask(title)
    assert listed(signed_in(cast.clerk), q="fuel") == ["Fuel", "More fuel"]
    assert Job.objects.filter(kind="index-register").exists()


def test_the_upgrade_fills_the_summaries_as_the_job_does(history):
    def stored():
        return {row[1:] for row in Summary.objects.values_list()}

    by_job = stored()
    Summary.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute(import_module("inbox.lists.migrations.0003_summaries").FILL)
    assert stored() == by_job
    assert (
        Summary.objects.filter(is_unworded=True).count() == Summary.objects.exclude(later_amount_key=None).count() == 1
    )
