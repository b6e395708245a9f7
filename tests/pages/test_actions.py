import re

import pytest

from openwop_host.runs import rows
from openwop_host.runs.models import Gate
from tests.client import load
from tests.pages.forms import EVERY_ACTION, gate_with, send, show
from tests.requests.workflows import DRAFT, hand_in


def buttons(page):
    return set(re.findall(r'name="action"\s+value="(.+?)"', page.text))


@pytest.mark.parametrize("action", EVERY_ACTION)
def test_only_the_offered_action_is_shown_and_taken(cast, signed_in, action):
    gate, clerk = gate_with(cast, actions=[action], artifactData={"a": 1}), signed_in(cast.clerk)
    assert buttons(show(clerk, gate)) == {action.removesuffix("-accept")}
    for other in set(EVERY_ACTION) - {action}:
        assert "does not offer that action" in send(clerk, gate, other, comment="x").text
    assert rows.votes_of(gate.id) == []


def test_requesting_changes_needs_text_and_starts_the_next_round(cast, api, signed_in):
    config = {"approverGroupRefs": ["finance"], "actions": ["accept", "refine"]}
    nodes = [DRAFT, {"id": "gate", "typeId": "core.approvalGate", "config": config}]
    back = {"sourceNodeId": "gate", "targetNodeId": "draft", "loopback": {"on": "refine", "maxIterations": 2}}
    edges = [{"sourceNodeId": "draft", "targetNodeId": "gate"}, back]
    run_id, clerk = api.service.start(load({"id": "loop", "nodes": nodes, "edges": edges})), signed_in(cast.clerk)

    def next_round():
        hand_in(api, run_id)
        return Gate.objects.get(outcome="")

    gate = next_round()
    assert "Say what should change" in send(clerk, gate, "refine", comment=" ").text
    send(clerk, gate, "refine", comment="Shorter")
    assert "Round 2 of 3" in show(clerk, next_round()).text
    assert rows.votes_of(gate.id)[0]["refineFeedback"] == {"scope": "whole", "text": "Shorter"}
    assert "sent back for changes by Clerk" in send(signed_in(cast.analyst), gate, "accept").text
    send(clerk, Gate.objects.get(outcome=""), "refine", comment="Shorter still")
    last = show(clerk, next_round())
    assert "Round 3 of 3" in last.text
    assert buttons(last) == {"accept"}


def test_an_approver_asks_and_only_the_requester_replies(cast, signed_in):
    gate = gate_with(cast, actions=EVERY_ACTION, requiredApprovals=2)
    clerk, requester = signed_in(cast.clerk), signed_in(cast.requester)
    send(clerk, gate, "accept")
    assert buttons(show(clerk, gate)) == {"ask"}
    assert send(clerk, gate, "ask", comment="").status_code == 400
    assert "Why &lt;now&gt;?" in send(clerk, gate, "ask", comment="Why <now>?").text
    assert buttons(show(requester, gate)) == {"reply"}
    refused = send(clerk, gate, "reply", comment="Mine")
    assert (refused.status_code, "Mine</textarea>" in refused.text) == (403, True)
    send(requester, gate, "reply", comment="It is overdue.")
    assert "It is overdue." in show(clerk, gate).text


def test_only_its_holder_overrides_and_with_a_reason(cast, signed_in):
    gate = gate_with(cast, requiredApprovals=3, overrideRoleRefs=["controller"])
    clerk, controller = signed_in(cast.clerk), signed_in(cast.controller)
    assert buttons(show(clerk, gate)) == {"accept", "reject"}
    assert buttons(show(controller, gate)) == {"override"}
    assert send(clerk, gate, "override", comment="Urgent").status_code == 403
    assert "Give a reason" in send(controller, gate, "override", comment=" ").text
    send(controller, gate, "override", comment="Urgent")
    assert rows.get_gate(gate.id).outcome == "overridden"
    assert "Urgent" in show(clerk, gate).text


def test_a_rejection_short_of_a_majority_is_counted(cast, signed_in):
    gate, clerk = gate_with(cast, requiredApprovals=2, rejectionPolicy="majority"), signed_in(cast.clerk)
    send(clerk, gate, "reject")
    assert "1 of the 2 rejections" in show(clerk, gate).text


@pytest.mark.parametrize(
    ("outcome", "words"),
    [("timeout", "passed its deadline"), ("cancelled", "was withdrawn"), ("not_needed", "no longer needed")],
)
def test_an_item_that_nobody_decided_says_how_it_ended(cast, signed_in, outcome, words):
    gate = gate_with(cast, actions=EVERY_ACTION)
    Gate.objects.update(outcome=outcome)
    page = show(signed_in(cast.clerk), gate, "?edit")
    assert words in page.text
    assert not buttons(page)


@pytest.mark.parametrize(
    ("kind", "data"),
    [("external-event", {"eventType": "bank.paid", "correlation": {}}), ("custom", {"customKind": "bank.paid"})],
)
def test_a_wait_for_a_program_cannot_be_answered_on_the_page(cast, signed_in, kind, data):
    gate, owner = gate_with(cast, "core.interrupt", kind=kind, data=data), signed_in(cast.requester)
    page = show(owner, gate)
    assert "bank.paid" in page.text
    assert not buttons(page)
    assert send(owner, gate, "accept").status_code == 400
    assert not rows.get_gate(gate.id).outcome
