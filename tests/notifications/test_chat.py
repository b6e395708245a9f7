import json
import logging
import socket

import pytest

from identity.models import AuditEntry
from inbox.notifications import chat, chat_services
from inbox.notifications.models import ChatAddress
from openwop_host.jobs import http
from openwop_host.jobs.models import Job
from openwop_host.runs.models import Gate
from tests.clock import run_jobs
from tests.receiver import Receiver

TOKEN = "s3cr3tt0k3n"
LIST = "/admin/notices/chataddress/"


@pytest.fixture
def channel(cast, pages, settings):
    with Receiver() as receiver:
        settings.INBOX_EGRESS_ALLOW = [receiver.host]
        form = {"group": cast.finance.ref, "new_address": f"mmost://{receiver.host}/{TOKEN}?redirect=yes"}
        assert pages(cast.admin).post(f"{LIST}add/", form).status_code == 302
        chat.forget()  # a test never commits
        yield receiver


def test_a_group_hears_in_chat_and_user_text_stays_text(api, channel):
    api.service.ask(title="@channel <!here> [pay](x) *now*\n# Heading")
    api.service.ask(approverRoleRefs=["controller"])
    run_jobs()
    [request] = channel.requests
    said, link = request.json()["text"].split("\n")
    assert request.path == f"/hooks/{TOKEN}"
    assert said.startswith("Waiting for Finance: ") and "channel" in said
    assert not set(said) & set("@<>[]*")
    assert link.endswith(f"/inbox/{Gate.objects.earliest('pk').pk}/")


def said(channel):
    return [request.json()["text"].partition("\n")[0] for request in channel.requests]


def test_the_channel_hears_who_asked_and_the_outcome_with_no_stale_amount(api, channel):
    ask = {"amount": {"value": "9", "currency": "EUR"}, "artifactData": {"n": 9}, "actions": ["edit-accept"]}
    run = api.service.ask(title="Pay", requestedBy="requester@example.com", **ask)
    run_jobs()
    api.clerk.vote(run, "edit-accept", editedArtifactData={"n": 90})
    run_jobs()
    assert said(channel) == [
        "Waiting for Finance: Pay, 9 EUR, from Requester",
        "Approved with edits: Pay, from Requester",
    ]


def test_the_channel_hears_a_batch_s_outcomes_together(api, channel, clock):
    api.service.start("approval-batch", title="March", items=[{"title": "Line", "approverGroupRefs": ["finance"]}] * 3)
    for action in ("accept", "reject", "accept"):
        clock.wait(5_000)
        api.clerk.vote(api.clerk.waiting()[0], action)
    run_jobs()
    assert said(channel)[1:] == ["1 rejected, 2 approved: March, from billing"]


def test_a_batch_is_one_message(api, channel, clock):
    api.service.start("approval-batch", items=[{"title": "Line", "approverGroupRefs": ["finance"]}] * 200)
    run_jobs()
    clock.wait(5_000)
    [request] = channel.requests
    assert "200 requests" in request.json()["text"]


def test_a_failure_is_tried_again_and_never_repeats_the_address(api, cast, channel, clock, pages, caplog):
    caplog.set_level(logging.INFO)
    channel.replies = [(500, TOKEN.encode())]
    api.service.ask()
    run_jobs()
    admin = pages(cast.admin)
    shown = admin.get(LIST).text + admin.get(f"{LIST}{ChatAddress.objects.get().pk}/change/").text
    assert "refused the message" in shown
    assert TOKEN not in f"{shown}{caplog.text}{[*AuditEntry.objects.values()]}{[*Job.objects.values()]}"
    clock.wait(5_000)
    assert len(channel.requests) == 2
    assert not ChatAddress.objects.get().error


def test_an_admin_tests_replaces_and_removes_an_address(cast, channel, pages):
    admin, row = pages(cast.admin), f"{LIST}{ChatAddress.objects.get().pk}"
    assert admin.get(f"{row}/test/").status_code == 200 and not channel.requests
    assert admin.post(f"{row}/change/", {"new_address": f"mmost://{channel.host}/other"}).status_code == 302
    assert "took the test message" in admin.post(f"{row}/test/", follow=True).text
    assert [request.path for request in channel.requests] == ["/hooks/other"]
    admin.post(f"{row}/remove/", {"confirmed": "yes"})
    assert not ChatAddress.objects.exists()


def test_the_egress_rules_hold_when_sending(api, channel, settings, clock):
    channel.replies = [(307, {}, {"Location": f"{channel.url}/elsewhere"})]
    api.service.ask()
    run_jobs()
    settings.INBOX_EGRESS_ALLOW = []
    clock.wait(5_000)
    assert [request.path for request in channel.requests] == [f"/hooks/{TOKEN}"]
    assert "INBOX_EGRESS_ALLOW" in ChatAddress.objects.get().error


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        (f"syslog://{TOKEN}", "not an address for"),
        (f"json://example.com/{TOKEN}", "not an address for"),
        (f"mmosts://localhost/{TOKEN}", "INBOX_EGRESS_ALLOW"),
        (f"slack://T1/B2/{TOKEN}?template=card.json", "template"),
        (f"discord://{TOKEN}", "malformed"),
    ],
)
def test_other_addresses_are_refused(cast, pages, address, cause):
    page = pages(cast.admin).post(f"{LIST}add/", {"group": cast.finance.ref, "new_address": address}).text
    assert cause in page and TOKEN not in page
    assert not ChatAddress.objects.exists()


@pytest.mark.parametrize(
    ("address", "service"),
    [
        ("https://hooks.slack.com/services/T000/B000/XXXX", "Slack"),
        ("https://discord.com/api/webhooks/1234/abcd", "Discord"),
        ("https://chat.googleapis.com/v1/spaces/AAAA/messages?key=k&token=t", "Google Chat"),
        ("https://a.logic.azure.com:443/workflows/ab12/triggers/manual/paths/invoke?sig=abcd", "Microsoft Teams"),
        ("mmosts://chat.example.com/abcd", "Mattermost"),
    ],
)
def test_addresses_are_recognised_without_being_contacted(address, service):
    assert chat_services.service_of(address) == service


def test_a_message_goes_to_the_address_that_was_checked(monkeypatch, settings):
    """The name's first answer is the receiver, and any later one a second server."""
    with Receiver() as checked, Receiver() as other:
        settings.INBOX_EGRESS_ALLOW, lookups = ["chat.test"], []

        def resolve(host, port, *args, **options):
            lookups.append(host)
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", other.port if lookups[1:] else port))]

        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        monkeypatch.setenv("http_proxy", other.url)
        chat_services.post(f"mmost://chat.test:{checked.port}/{TOKEN}", "Hello")
        assert [request.json()["text"] for request in checked.requests] == ["Hello"]
        assert (lookups, other.requests) == (["chat.test"], [])


TEAMS = "workflows://chat.test:{port}/ab12/abcd"


@pytest.mark.parametrize("address", [TEAMS, "mmosts://chat.test:{port}/abcd"])
def test_a_name_that_leads_to_a_private_address_is_not_called(monkeypatch, address):
    with Receiver() as receiver:
        answer = (socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", receiver.port))
        monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: [answer])
        with pytest.raises(chat_services.ChatError, match="not public"):
            chat_services.post(address.format(port=receiver.port), "Hello")


def test_teams_gets_its_signature_and_its_card_from_the_guarded_client(monkeypatch):
    sent = []

    def send(method, url, *, body, **options):
        sent.append((method, url, body))
        return http.Reply(202, {}, b"")

    monkeypatch.setattr(http, "send", send)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: [])
    chat_services.post(TEAMS.format(port=443), "Grüße")
    [(method, url, body)] = sent
    assert method == "POST" and "/workflows/ab12/" in url and "sig=abcd" in url
    assert json.loads(body)["attachments"][0]["content"]["body"][-1]["text"] == "Grüße"
