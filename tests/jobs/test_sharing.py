"""One caller's hanging receivers hold up nobody else."""

from collections import Counter

import pytest

from openwop_host.jobs import outbox, sharing
from openwop_host.jobs.models import Job
from tests.jobs.processes import CeleryInstallation, Installation
from tests.live import eventually

ANOTHER_SERVICE = """from identity import actions
print(actions.issue_key(actor=None, owner=actions.create_service(actor=None, service_name="other"))[1])"""
ITEM = {"title": "Pay", "approverGroupRefs": ["finance"]}


def queue(count, owner, host, kind="callback"):
    for n in range(count):
        outbox.schedule(kind, f"{owner}-{host}-{n}", {}, to=outbox.To(owner, f"https://{host.format(n)}/{n}?secret"))


def start_and_hang():
    """Returns how many began, by owner."""
    keys, _ = sharing.next_up(outbox.now_ms())
    Job.objects.filter(key__in=keys).update(sending=True, claim="held", due_at=outbox.now_ms() + 10_000)
    return Counter(int(key.partition(":")[2].partition("-")[0]) for key in keys)


def test_each_owner_whose_receivers_hang_leaves_room_for_the_next(db, clock):
    for owner, share in enumerate([32, 16, 8, 4, 2, 1, 1, 0]):
        queue(40, owner, f"{{}}.of{owner}.example.com")
        assert start_and_hang().total() == share
    clock.skip(10_000)  # whoever held the places was killed
    assert start_and_hang() == dict.fromkeys(range(8), 7) | {0: 8}


def test_a_host_that_hangs_gets_its_share_and_one_place_for_each_other_owner(db):
    queue(100, 1, "down.example.com")
    assert start_and_hang() == {1: 22}
    assert not outbox.run("callback:1-down.example.com-99")  # as when a message for it reaches a worker
    queue(5, 2, "DOWN.example.com")
    queue(5, 1, "up.example.com")
    assert start_and_hang() == {1: 5, 2: 1}
    assert not any("example" in line for line in Job.objects.exclude(line=None).values_list("line", flat=True))


def test_hanging_webhooks_do_not_stop_their_owners_call(db):
    queue(100, 1, "{}.example.com", "webhook")
    assert start_and_hang() == {1: 32}
    queue(1, 1, "bank.example.com", "http")
    assert start_and_hang() == {1: 1}


def test_a_request_that_failed_holds_no_place_while_it_waits_to_be_tried_again(db, monkeypatch):
    def refuse(payload):
        raise outbox.TryAgain("down")

    monkeypatch.setitem(outbox.HANDLERS, "callback", outbox.Handler(refuse, slow=True))
    queue(30, 1, "a")
    assert all(outbox.run(f"callback:1-a-{n}") for n in range(30))


class Sized(CeleryInstallation):
    COMMANDS = CeleryInstallation.COMMANDS | {"slow": "worker --pool threads --concurrency 80 --queues inbox.slow"}


@pytest.mark.parametrize("kind", [Installation, Sized])
def test_a_batch_whose_callback_hangs_does_not_delay_another_callers_call(tmp_path, kind):
    with kind(tmp_path) as live:
        live.set_up()
        if kind is Sized:
            live.start("redis", "quick", "slow")  # no beat, so nothing here waits for a sweep
        receiver = live.receiver
        receiver.replies += [lambda handler: receiver.hang(handler) if handler.path == "/hangs" else (200, {})] * 200
        batch = {
            "workflowId": "approval-batch",
            "inputs": {"items": [ITEM] * 100},
            "callbackUrl": f"{receiver.url}/hangs",
        }
        live.site.keys = live.site.keys | {"other": live.site.manage("shell", "-v0", "-c", ANOTHER_SERVICE)}
        live.site.call("other", "POST", "/runs", json=batch)
        eventually(lambda: len(receiver.requests) >= 22, 60)
        live.wait_for("completed", live.call())
        assert [request.path for request in receiver.requests] == ["/hangs"] * 22 + ["/"]
        receiver.released.set()
        eventually(lambda: len(receiver.requests) == 101, 60)
        assert "Traceback" not in live.site.log()
