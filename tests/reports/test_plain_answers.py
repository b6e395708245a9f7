"""Totals, pages and reports go by shape. They must say what counting the requests one by one says."""

import random
from collections import Counter, defaultdict
from datetime import timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from inbox.reports import figures, index, shapes
from inbox.reports.filters import Filters
from inbox.reports.models import Entry, Round, Shape, amount_key
from openwop_host.engine.values import moment
from openwop_host.runs.models import Vote
from tests.reports.conftest import money
from tests.requests.workflows import CONTROLLER, define, gate

DAY = 86_400_000


def fill(api, clock):
    chance, two_steps = random.Random(7), define(gate("a"), gate("b", **CONTROLLER))
    for _ in range(24):
        voter, action = chance.choice([api.clerk, api.analyst]), chance.choice(["accept", "accept", "reject", None])
        amount = money(chance.choice(["0.1", "99.99", "100", "-3", "1" + "0" * 20]), chance.choice(["EUR", "USD"]))
        is_plain = chance.random() < 0.5
        run_id = api.service.ask(amount=amount) if is_plain else api.service.start(two_steps)
        index.catch_up()
        clock.wait(chance.randrange(4 * DAY))
        if action:
            voter.vote(run_id, action, "gate" if is_plain else "a")
            clock.wait(chance.randrange(DAY))
        if action == "accept" and not is_plain:
            api.controller.vote(run_id, chance.choice(["accept", "reject"]), "b")
    index.catch_up()


def refs_of(asked):
    return {ref for _since, refs in asked.asked for ref in refs}


def facts(entry, by):
    """Each as its line's query, its outcome and how long that took."""
    if by in ("workflow", "month"):
        month = timezone.localdate(moment(entry.created_at)).isoformat()[:7]
        took = entry.decided_at and entry.decided_at - entry.created_at
        return [(entry.workflow_id if by == "workflow" else month, entry.outcome, took)]
    return [
        (key, asked.outcome, asked.closed_at and asked.closed_at - asked.opened_at)
        for asked in entry.rounds.all()
        for key in (refs_of(asked) if by == "group" else [asked.name])
    ]


def plain_lines(entries, by):
    bands, times = defaultdict(Counter), defaultdict(list)
    for key, outcome, took in (fact for entry in entries for fact in facts(entry, by)):
        bands[key][shapes.band_of(outcome)] += 1
        times[key] += [] if took is None else [took]
    return {key: (bands[key], *(figures.percentile(sorted(times[key]), p) for p in (0.5, 0.9))) for key in bands}


def test_every_figure_is_that_of_the_requests_one_by_one(api, cast, clock):
    later = timezone.localdate() + timedelta(days=20)
    fill(api, clock)
    voted = set(Vote.objects.filter(voter=cast.analyst).values_list("gate__request", flat=True))
    cases = [
        ({}, lambda entry: True),
        ({"outcome": "approved"}, lambda entry: entry.outcome == "approved"),
        ({"approver": "analyst"}, lambda entry: entry.pk in voted),
        ({"group": "role:controller"}, lambda entry: any("role:controller" in refs_of(r) for r in entry.rounds.all())),
        ({"least": "-3", "most": "99.99"}, lambda entry: entry.amount and Decimal(entry.amount) < 100),
        ({"since": later}, lambda entry: timezone.localdate(moment(entry.created_at)) >= later),
    ]
    everything = list(Entry.objects.prefetch_related("rounds").order_by("-pk"))
    with timezone.override(ZoneInfo("Asia/Kathmandu")):
        for asked, matches in cases:
            filters, entries, sums = Filters(asked, None), list(filter(matches, everything)), Counter()
            for entry in (entry for entry in entries if entry.amount):
                sums[entry.currency] += Decimal(entry.amount)
            totals = filters.totals()
            assert (totals.count, {currency: total for total, currency in totals.sums}) == (len(entries), sums)
            assert filters.newest(2) + filters.newest(50, before=entries[1].pk) == entries
            for by in figures.BY:
                found = {
                    line.query.get(by) or line.query["since"][:7]: (line.bands, line.median, line.slowest_tenth)
                    for line in figures.lines(filters, by)
                }
                assert found == plain_lines(entries, by), (asked, by)
    assert not Shape.objects.filter(entries=None).exists() and Round.objects.count() > len(everything)


def test_amount_keys_sort_as_amounts_do():
    amounts = ["-100", "-99.5", "-0.01", "0", "0.000000000000000001", "0.1", "0.11", "1", "9.99", "10", "101", "9" * 30]
    assert sorted(set(map(amount_key, amounts))) == list(map(amount_key, amounts))
    assert amount_key("10.50") == amount_key("10.5")


@pytest.mark.parametrize("many", [1, 100])
def test_common_and_rare_words_find_the_same(api, monkeypatch, many):
    monkeypatch.setattr("inbox.reports.filters.MANY_MATCHES", many)
    for title in ("Oak desks", "Oak chairs", "Steel desks", "Desks of oak"):
        api.service.ask(title=title, amount=money("10", "EUR"))
    index.catch_up()
    filters = Filters({"q": "desks OAK"}, None)
    assert [entry.title for entry in filters.newest(50)] == ["Desks of oak", "Oak desks"]
    assert filters.totals() == (2, [(20, "EUR")], 0)
