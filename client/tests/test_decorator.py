"""A gated function runs once for each approval, with the approved arguments."""

import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from openwop_inbox_client import AlreadyUsed, ApiError, InboxError, Pending, Refused, Unusable, gated

from .conftest import EXAMPLES, ended

AT_ONCE = {"groups": ["finance"], "timeout": 0}


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Payee(BaseModel):
    name: str
    iban: Annotated[str, Field(alias="IBAN", pattern="^[A-Z]{2}[0-9]+$")]


@dataclass
class Line:
    text: str
    count: int


def asked(call, *args, **kwargs):
    with pytest.raises(Pending):
        call(*args, **kwargs)


def test_edits_come_back_in_the_types_of_the_signature(site):
    @gated("Pay {payee.name}", amount_field="amount", currency="EUR", **AT_ONCE)
    def pay(payee: Payee, amount: Decimal, due: date, token: SecretStr, *lines: Line, speed=Speed.SLOW, **notes: int):
        """Send money.

        Nobody is shown this.
        """
        return payee, amount, due, token.get_secret_value(), lines, speed, notes

    given = Payee(name="Example", IBAN="DE02"), Decimal("250.10"), date(2030, 1, 31), SecretStr("hush"), Line("a", 1)
    asked(pay, *given, floor=2)
    item = site.edit(amount="100.10", due="2030-02-01", speed="fast", lines=[{"text": "b", "count": 2}])
    assert (item["title"], item["description"], item["amount"]["value"]) == ("Pay Example", "Send money.", "250.10")
    assert "hush" not in str(item)
    result = pay(*given, floor=2)
    assert result == (given[0], Decimal("100.10"), date(2030, 2, 1), "hush", (Line("b", 2),), Speed.FAST, {"floor": 2})
    assert result[0] is given[0]


def test_a_title_that_is_made_from_the_arguments_follows_an_edit(site, inbox):
    @gated("{{{shop!s:>4}}} Refund {amount:d} on {order[id]}", call_id="title", leave_out="shop", **AT_ONCE)
    def refund(order: dict[str, str], amount: int, shop: str):
        return amount

    asked(refund, {"id": "250"}, 250, "{x}")
    assert site.edit(amount=100)["title"] == "{ {x}} Refund 250 on 250"
    assert inbox.find("refund:title").title == "{ {x}} Refund 100 on 250"
    assert refund({"id": "250"}, 250, "{x}") == 100


@pytest.mark.parametrize("edit", [{"amount": 501}, {"amount": "100"}, {"note": 5}, {"more": 1}])
def test_the_server_refuses_an_edit_that_the_signature_does_not_allow(site, edit):
    @gated(call_id=f"shape {edit}".replace("{", "").replace("}", ""), **AT_ONCE)
    def refund(amount: Annotated[int, Field(le=500)], note="none"):
        raise AssertionError

    asked(refund, 250)
    with pytest.raises(AssertionError, match="validation_error"):
        site.edit(**edit)


def test_an_edit_that_only_python_can_fault_uses_nothing_up(site, inbox):
    @gated(**AT_ONCE)
    def book(day: date):
        raise AssertionError

    asked(book, date(2030, 1, 1))
    site.edit(day="2030-02-31")
    with pytest.raises(Unusable, match="day: Input should be a valid date") as caught:
        book(date(2030, 1, 1))
    assert not inbox.get(caught.value.request).redeemed


def test_of_racing_replays_one_runs(site, meanwhile):
    done = []

    @gated(call_id="{call}", leave_out=["call", "connection"], groups=["finance"])
    def refund(call, connection, amount: int):
        done.append(amount)

    racers = [meanwhile(refund, "call-1", object(), 250) for _ in range(6)]
    site.edit(amount=100)
    errors = [type(racer.exception(60)) for racer in racers]
    assert (done, errors.count(AlreadyUsed)) == ([100], 5)
    with pytest.raises(ApiError, match="inputs were different"):
        refund("call-1", None, 251)
    with pytest.raises(ValueError, match="name every call alike"):
        refund(None, None, 250)


def test_a_crash_after_redeeming_spends_the_approval(site):
    @gated(call_id="crash", **AT_ONCE)
    def restart():
        raise OSError

    asked(restart)
    site.approve()
    for error in (OSError, AlreadyUsed):
        with pytest.raises(error):
            restart()


def test_without_a_call_id_the_same_call_asks_again_once_it_has_run(site):
    class Shop:
        @gated(requested_by="{user}", leave_out=["self"], **AT_ONCE)
        def close_early(self, user: str, hours: "list[int]" = None):  # noqa: RUF013
            return hours

    asked(Shop().close_early, "github:treasurer")
    assert site.waiting("treasurer") == []
    site.approve()
    assert Shop().close_early("github:treasurer") is None
    asked(Shop().close_early, "github:treasurer")
    site.reject("Stay open")
    with pytest.raises(Refused, match="Stay open"):
        Shop().close_early("github:treasurer")


def test_an_argument_that_changes_during_the_wait_is_put_back(site):
    hosts = ["staging"]

    @gated(groups=["finance"], while_pending=lambda request: (hosts.append("production"), site.approve()))
    def wipe(hosts: list[str]):
        return hosts

    assert wipe(hosts) == ["staging"]


@pytest.mark.anyio
async def test_an_async_generator_is_gated_too(site):
    @gated(groups=["finance"], while_pending=lambda request: site.edit(count=2))
    async def export(count: int):
        for number in range(count):
            yield number

    assert [number async for number in export(5)] == [0, 1]


def test_what_cannot_be_shown_is_refused_and_never_left_out_silently(site):
    with pytest.raises(TypeError, match="leave_out"):
        gated(**AT_ONCE)(lambda connection: None)(sys.stdout)
    with pytest.raises(TypeError, match="has no parameter ctx"):
        gated(leave_out=["ctx"], **AT_ONCE)(lambda context: None)
    with pytest.raises(TypeError, match="who approves"):
        gated(print)


def test_the_careful_agent_survives_being_killed_and_never_refunds_twice(site, spawn):
    first = spawn(sys.executable, EXAMPLES / "careful_agent.py")
    site.item()
    first.kill()
    second = spawn(sys.executable, EXAMPLES / "careful_agent.py")
    assert site.ask("Why?") == "The customer was charged twice."
    site.edit(amount=125)
    assert ended(second)[:2] == (0, "Refunded 125 on 88213\n")
    code, printed, errors = ended(spawn(sys.executable, EXAMPLES / "careful_agent.py"))
    assert (code, printed, "not carried out again" in errors) == (1, "", True)


POLICY = """
policy: refunds
title: Refund of order {order}
fields: {order: {type: text}, amount: {type: number}}
autoApprove: {amount: {under: 50}}
steps: [{name: Finance, by: "group:finance"}]
"""


def test_a_policy_decides_who_approves_and_the_arguments_are_its_fields(site):
    site.load("refunds", POLICY)

    @gated(workflow="refunds", timeout=0)
    def refund(order: str, amount: int):
        return amount

    assert refund("1", 20) == 20
    asked(refund, "2", 250)
    site.edit(amount=100)
    assert refund("2", 250) == 100
    asked(refund, "3", 250)
    site.resolve({"action": "refine", "refineFeedback": {"scope": "whole", "text": "Wrong order"}})
    with pytest.raises(Refused, match='Clerk said: "Wrong order"') as caught:
        refund("3", 250)
    assert caught.value.outcome == "changes_requested"
    with pytest.raises(InboxError, match="cannot set requestedBy"):
        gated(workflow="refunds")(lambda requestedBy: None)("clerk@example.com")
