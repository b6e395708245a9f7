"""Asking, waiting and redeeming from Python."""

import pickle
import socket
import socketserver
import threading
from decimal import Decimal

import anyio
import pytest

from openwop_inbox_client import (
    AlreadyUsed,
    ApiError,
    AsyncInbox,
    Inbox,
    InboxError,
    Pending,
    Refused,
    Unreachable,
    Unusable,
)

from .conftest import free_port

FINANCE = {"groups": ["finance"]}


def test_a_wait_outlasts_a_restart_and_answers_questions(site, inbox, meanwhile):
    data = {"amount": Decimal("10.50"), "rate": Decimal("0.12345678901234567890123")}
    request = inbox.ask("Restart", data=data, takes_questions=True, **FINANCE)
    waited = meanwhile(Inbox(patience=0).wait, request, on_question=lambda asked: f"{asked.author.name}: {asked.text}")
    assert site.ask("Why?") == "Clerk: Why?"
    site.kill()
    assert inbox.wait(request, timeout=0.3).is_pending
    site.start()
    assert site.ask("Sure?") == "Clerk: Sure?"
    assert len(site.approve()["messages"]) == 4
    assert inbox.redeem(waited.result(60)) == data


@pytest.mark.anyio
async def test_the_async_client_does_the_same(site):
    inbox = AsyncInbox()

    async def explain(question):
        return "Because."

    request = await inbox.ask("Async", data={"n": 1}, editable=True, takes_questions=True, **FINANCE)
    with pytest.raises(Pending):
        await inbox.redeem(request)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(anyio.to_thread.run_sync, lambda: (site.ask("Why?"), site.edit(n=2)))
        request = await inbox.wait(request.id, on_question=explain)
    assert await inbox.redeem(request) == {"n": 2}
    with pytest.raises(AlreadyUsed, match="billing used that approval at"):
        await inbox.redeem(request)


def test_a_reference_finds_its_request_again_files_and_all(site, inbox, tmp_path):
    (plan := tmp_path / "plan é.txt").write_text("one")
    first, again = (inbox.ask("Files", files=[plan], reference="r/1 &", **FINANCE) for _ in range(2))
    assert first.id == again.id == inbox.find("r/1 &").id
    plan.write_text("two")
    with pytest.raises(ApiError, match="inputs were different"):
        inbox.ask("Files", files=[plan], reference="r/1 &", **FINANCE)


def test_twins_with_files_share_one_request(site, inbox, tmp_path, meanwhile):
    (plan := tmp_path / "plan.txt").write_text("one")
    asked = [meanwhile(inbox.ask, "Twins", files=[plan], **FINANCE) for _ in range(6)]
    assert len({each.result().id for each in asked}) == 1


def test_without_a_reference_a_spent_request_is_followed_by_a_new_one_and_a_refusal_stands(site, inbox):
    seen = []
    for end in ["redeem", "withdraw"] * 3 + ["reject"]:
        request = inbox.ask("Every night", **FINANCE)
        assert request.id == inbox.ask("Every night", **FINANCE).id not in seen
        seen.append(request.id)
        if end == "redeem":
            site.approve()
            inbox.redeem(inbox.ask("Every night", **FINANCE))
        elif end == "withdraw":
            assert inbox.withdraw(request).outcome == "withdrawn"
    site.reject("Not tonight")
    with pytest.raises(Refused, match='Clerk said: "Not tonight"') as caught:
        inbox.redeem(inbox.ask("Every night", **FINANCE))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.words, copy.request.id) == (str(caught.value), ["Not tonight"], seen[-1])


def test_a_revoked_approval_cannot_be_used_and_a_late_withdrawal_changes_nothing(site, inbox):
    request = inbox.ask("Revoke", **FINANCE)
    site.approve()
    approved = inbox.withdraw(request)
    assert (approved.outcome, inbox.revoke(request).receipt) == ("approved", None)
    with pytest.raises(Unusable, match="billing revoked"):
        inbox.redeem(approved)


def test_a_person_answers_a_question(site, inbox):
    request = inbox.ask_question("Which account?", **FINANCE)
    with pytest.raises(Pending):
        inbox.answer_to(request)
    site.resolve({"answers": {"answer": "The second"}})
    person, text = inbox.answer_to(inbox.wait(request))
    assert (person.name, text) == ("Clerk", "The second")


def test_a_call_whose_answer_is_lost_is_repeated_and_counts_once(site, inbox):
    lost = []

    class LosesFirstAnswer(socketserver.BaseRequestHandler):
        def handle(self):
            sent = b""
            while not sent.endswith(b"}"):
                sent += self.request.recv(65536)
            with socket.create_connection(("127.0.0.1", site.port)) as server:
                server.sendall(sent.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                lost.append(server.makefile("rb").read())
            if len(lost) > 1:
                self.request.sendall(lost[-1])

    request = inbox.ask("Lossy", **FINANCE)
    site.approve()
    with socketserver.TCPServer(("127.0.0.1", 0), LosesFirstAnswer) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        Inbox(f"http://127.0.0.1:{proxy.server_address[1]}").redeem(inbox.get(request))
        proxy.shutdown()
    assert [answer.split()[1] for answer in lost] == [b"201", b"201"]


def test_mistakes_are_named(site, inbox, tmp_path):
    (empty := tmp_path / "empty.diff").touch()
    mistakes = {
        "INBOX_URL": lambda: Inbox("approvals.example.com"),
        "not known": lambda: Inbox(key="wrong").get("a" * 32),
        "Check INBOX_URL": lambda: Inbox(f"{site.url}/inbox").get("a" * 32),
        "no-such-group": lambda: inbox.ask("t", groups="no-such-group"),
        "no workflow nothing": lambda: inbox.ask("t", workflow="nothing"),
        "empty.diff is empty": lambda: inbox.ask("t", files=[empty], **FINANCE),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(InboxError, match=message):
            mistake()
    with pytest.raises(TypeError, match="unknown option group"):
        inbox.ask("t", group="finance")
    with pytest.raises(Unreachable):
        Inbox(f"http://127.0.0.1:{free_port()}", patience=0.3).keys()
