"""What surrounds the data on an item's page: description, files, people, consequences and history."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from identity import callers
from identity.models import Account, Cover
from inbox.item import markup
from openwop_host.approvals import attachments
from openwop_host.runs import rows
from openwop_host.runs.actions import cancel_run
from openwop_host.runs.models import Gate
from openwop_host.runs.tree import REQUEST_BUDGET
from tests.client import Api, load
from tests.pages.forms import gate_with, send, show, start

PAYMENT = """
id: payment
startableBy: [everyone]
nodes:
  - {id: gate, name: Check, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}}
  - id: pay
    name: Pay it
    typeId: core.openwop.http.fetch
    config: {url: "https://bank.example.com/hidden-path?key={{secrets.BANK}}", method: POST}
  - {id: sign, name: Sign, typeId: core.approvalGate, config: {approverRoleRefs: [controller]}}
  - {id: file, name: File, typeId: core.openwop.http.fetch, config: {url: "https://later.example.com/"}}
  - {id: warn, name: Warn, typeId: core.openwop.http.fetch, config: {url: "https://refused.example.com/"}}
edges:
  - {sourceNodeId: gate, targetNodeId: pay}
  - {sourceNodeId: pay, targetNodeId: sign}
  - {sourceNodeId: sign, targetNodeId: file}
  - {sourceNodeId: gate, targetNodeId: warn, triggerRule: any_failed}
"""


def test_markdown_formats_but_cannot_run_load_or_hide():
    assert "<strong>due</strong>" in markup.render("**due**")
    assert 'href="https://example.com/a"' in markup.render("[plan](https://example.com/a)")
    shown = markup.render("<img src=x> ![p](https://example.com/p.png) [a](javascript:x) [b](/admin/) &#x202E;1")
    assert re.findall(r"<(\w+)", shown) == ["p", "a"]
    assert "[a](javascript:x)" in shown
    assert "[U+202E]1" in shown
    assert "aside" in markup.render("[note]: https://example.com 'aside'")
    assert "deepest" in markup.render(">" * 300 + " deepest")


def test_the_page_says_what_approving_sets_off(cast, signed_in):
    page = show(signed_in(cast.clerk), start(cast.requester, PAYMENT)).text
    assert "Sends POST to bank.example.com" in page
    assert "Asks for another approval" in page
    assert re.search(r'aria-current="step">(?:(?!</li>).)*<bdi>Check<', page, re.DOTALL)
    for unseen in ("hidden-path", "BANK", "later.example.com", "refused.example.com"):
        assert unseen not in page


def test_an_item_of_a_batch_says_how_far_the_batch_is(cast, api, signed_in):
    api.service.start("approval-batch", items=[{"title": "Pay", "approverGroupRefs": ["finance"]}] * 3)
    first, second, _ = Gate.objects.order_by("id")
    send(client := signed_in(cast.clerk), first, "accept")
    assert "one of 3 items in “Batch of approvals”, with 1 ended" in show(client, second).text


def test_an_item_of_a_withdrawn_batch_says_so_before_a_job_has_closed_it(cast, batch, signed_in):
    cancel_run(callers.from_session(cast.service.member), batch(REQUEST_BUDGET + 1))
    page = show(signed_in(cast.clerk), Gate.objects.get(outcome=""))
    assert page.context["standing"] == "This request was withdrawn."


def test_a_child_says_what_its_parent_does_next(cast, signed_in):
    load("{id: check, nodes: [{id: gate, typeId: core.approvalGate, config: {approverGroupRefs: [finance]}}]}")
    nodes = [
        {"id": "lead", "typeId": "core.orchestrator.supervisor", "config": {"workers": ["check"]}},
        {"id": "work", "typeId": "core.dispatch"},
        {"id": "post", "typeId": "core.openwop.http.fetch", "config": {"url": "https://ledger.example.com/"}},
    ]
    Api(cast.service).start(load({"id": "parent", "nodes": nodes}))
    page = show(signed_in(cast.clerk), Gate.objects.get()).text
    assert "Chooses what happens next" in page
    assert "Sends GET to ledger.example.com, if its conditions are met" in page


@pytest.mark.parametrize(
    ("content", "tag"), [(b"%PDF-1.7", "pdf"), (b"\x89PNG\r\n\x1a\n", "picture"), (b"<svg/>", None), (b"<html>", None)]
)
def test_only_pdfs_and_pictures_are_served_inline_and_only_to_those_who_see_the_item(
    cast, ask, signed_in, content, tag
):
    file = attachments.upload(callers.from_session(cast.service.member), "scan.pdf", content)
    gate, client = ask(attachments=[file.id]), signed_in(cast.clerk)
    address = f"/inbox/{gate.id}/files/{file.id}/?inline"
    page = show(client, gate)
    assert page.context["files"][0]["kind"] == (tag or "text")
    assert "<svg/>" not in page.text
    served = client.get(address)
    assert served.content == content
    assert served["Content-Disposition"].startswith("inline" if tag else "attachment")
    assert served["X-Content-Type-Options"] == "nosniff"
    assert served["Content-Security-Policy"].startswith("default-src 'none'")
    assert signed_in(cast.outsider).get(address).status_code == 404


def test_the_data_downloads(cast, ask, signed_in):
    address = f"/inbox/{ask(artifactData={'rows': [1, 2]}).id}/data/"
    assert signed_in(cast.clerk).get(address).json() == {"rows": [1, 2]}
    assert signed_in(cast.outsider).get(address).status_code == 404


def test_a_large_group_is_counted_and_not_listed(cast, ask, signed_in):
    many = [Account(email=f"member-{n}@example.com") for n in range(1_200)]
    cast.finance.user_set.add(*Account.objects.bulk_create(many))
    page = show(signed_in(cast.clerk), ask()).text
    assert "and 1,196 more" in page
    assert page.count("member-") <= 6


def test_cover_is_explained_and_recorded(cast, ask, signed_in):
    now, gate, deputy = timezone.now(), ask(requiredApprovals=2), signed_in(cast.outsider)
    Cover.objects.create(absent=cast.clerk, deputy=cast.outsider, starts_at=now, ends_at=now + timedelta(days=1))
    assert "you are covering for Clerk" in show(deputy, gate).text
    assert "Outsider (for Clerk)" in show(signed_in(cast.analyst), gate).text
    send(deputy, gate, "accept")
    page = show(signed_in(cast.clerk), gate).text
    assert "Outsider has voted for you" in page
    assert ">for Clerk<" in page


def test_the_timeline_tells_the_story_in_my_time_zone(cast, signed_in, clock):
    Account.objects.filter(pk=cast.clerk.pk).update(time_zone="Asia/Tokyo")
    escalation = {"afterMs": 60_000, "approverRoleRefs": ["controller"]}
    gate, client = gate_with(cast, actions=["accept", "ask"], escalation=escalation), signed_in(cast.clerk)
    send(client, gate, "ask", comment="Why?")
    clock.wait(61_000)
    send(signed_in(cast.controller), rows.get_gate(gate.id), "accept")
    page = show(client, gate)
    assert [entry.kind for entry in page.context["timeline"]] == [
        "request",
        "question",
        "escalation",
        "accept",
        "ending",
    ]
    assert "Escalated to Controller" in page.text
    assert "JST</time>" in page.text


def test_forms_and_links_keep_the_lists_query(cast, ask, signed_in):
    gate = ask(actions=["accept", "edit-accept"], artifactData={"a": 1})
    page = show(signed_in(cast.clerk), gate, "?q=pay").text
    assert f'action="/inbox/{gate.id}/?q=pay"' in page
    assert 'action="/inbox/snooze/?q=pay"' in page
