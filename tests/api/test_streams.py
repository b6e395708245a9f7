import json
import signal
import socket
import time
from pathlib import Path

import pytest
from openwop_client import OpenwopClient

from identity import actions
from openwop_host.server import streams
from tests import corpus
from tests.api.test_live_server import at_once, decide, request
from tests.client import Api, field_of, path_of, refusal
from tests.fan_out.workflows import ITEM
from tests.live import eventually


def open_stream(client, run_id, query="", **headers):
    return client.get(f"{path_of(run_id)}/events?{query}", **headers).stream


def drain(stream):
    """The frames up to where it would wait or close, and whether it closed."""
    frames = []
    while True:
        chunk = stream.pull()
        for block in chunk.content.decode().split("\n\n"):
            if block.startswith("id: "):
                number, name, data = (line.partition(": ")[2] for line in block.split("\n"))
                frames.append((int(number), name, json.loads(data)))
        if chunk.last or chunk.hold:
            return frames, chunk.last


@pytest.mark.parametrize(
    ("mode", "sequences"),
    [("updates", [0, 2, 3, 4, 5, 7, 8]), ("debug", range(9)), ("messages", []), ("messages,debug,updates", range(9))],
)
def test_each_mode_sends_its_events_as_polling_gives_them(api, mode, sequences):
    run_id = api.service.ask()
    stream = open_stream(api.service, run_id, f"streamMode={mode}")
    early, closed = drain(stream)
    assert (closed, stream.pull().content) == (False, b": keepalive\n\n")
    api.clerk.vote(run_id)
    late, closed = drain(stream)
    events = api.service.events(run_id)
    assert (closed, [(number, data) for number, _, data in early + late]) == (True, [(n, events[n]) for n in sequences])


def test_values_gives_the_run_as_it_stood(api):
    run_id = api.service.ask()
    api.clerk.vote(run_id)
    frames, _ = drain(open_stream(api.service, run_id, "streamMode=values", last_event_id="3"))
    for _, name, snapshot in frames:
        corpus.conforms(snapshot, "run-snapshot")
        assert name == "state.snapshot"
    assert [(number, data["status"]) for number, _, data in frames[::4]] == [(3, "waiting-approval"), (8, "completed")]
    assert frames[-1][2] == api.service.run(run_id)


def test_values_sends_no_more_snapshots_for_a_larger_batch(api):
    runs = [api.service.start("approval-batch", items=[ITEM] * count) for count in (2, 30)]
    small, large = (drain(open_stream(api.service, run_id, "streamMode=values"))[0] for run_id in runs)
    assert (len(large), large[-1][2]) == (len(small), api.service.run(runs[1]))


def test_last_event_id_resumes_and_may_lie_past_the_end(api):
    run_id = api.service.ask()
    assert [frame[0] for frame in drain(open_stream(api.service, run_id, last_event_id="2"))[0]] == [3]
    ahead = open_stream(api.service, run_id, last_event_id="99")
    assert drain(ahead) == ([], False)
    api.clerk.vote(run_id)
    assert drain(ahead) == ([], True)


def test_batches_are_flushed_by_a_suspension_and_by_the_end(api):
    run_id = api.service.ask()
    api.clerk.vote(run_id)
    frames, _ = drain(open_stream(api.service, run_id, "streamMode=debug&bufferMs=5000"))
    assert [(number, name, len(data)) for number, name, data in frames] == [(3, "batch", 4), (8, "batch", 5)]


def test_only_a_resumable_stream_is_closed_for_its_age(api, monkeypatch):
    monkeypatch.setattr(streams, "MAX_AGE_SECONDS", 0)
    run_id = api.service.ask()
    assert not drain(open_stream(api.service, run_id))[1]
    chunk = open_stream(api.service, run_id, "resumable=true").pull()
    assert chunk.last and chunk.content.endswith(b"retry: 1000\n\n")


def test_a_revoked_keys_stream_ends_without_another_event(api):
    run_id = api.service.ask()
    stream = open_stream(api.service, run_id)
    drain(stream)
    actions.revoke_key(actor=None, key=api.service.key)
    api.clerk.vote(run_id)
    assert drain(stream) == ([], True)


def test_a_long_log_is_read_a_bounded_piece_at_a_time(api):
    run_id = api.service.start("approval-batch", items=[ITEM | {"description": "x" * 5_000}] * 60)
    stream = open_stream(api.service, run_id, "streamMode=debug")
    assert stream.pull().content.count(b"\nevent: ") == 1  # its first event alone is past the size of a chunk
    assert [frame[0] for frame in drain(stream)[0]] == list(range(1, len(api.service.events(run_id))))


def test_bad_stream_requests(api, cast, monkeypatch):
    events = f"{path_of(api.service.ask())}/events"
    for mode in ("nonsense", "values,debug", ""):
        assert refusal(api.service.get(f"{events}?streamMode={mode}"))[1] == "unsupported_stream_mode"
    assert field_of(api.service.get(f"{events}?bufferMs=5001")) == "bufferMs"
    assert field_of(api.service.get(events, last_event_id="-1")) == "Last-Event-ID"
    assert Api(cast.clerk, "runs:read").get(events, last_event_id="-1").status_code == 404
    monkeypatch.setattr(streams, "MAX_STREAMS", 0)
    assert api.service.get(events)["Retry-After"] == "1"


def test_the_sdk_misses_and_repeats_nothing_across_restarts_and_processes(site):
    keys = site.staff()
    site.start()
    sdk = OpenwopClient(site.url, keys["service"])
    run_id, heard = sdk.runs_create(request()).runId, []

    def listen():
        for event in sdk.runs_events(run_id, stream_mode="debug"):
            heard.append(event.sequence)

    def disturb():
        eventually(lambda: len(heard) == 4)
        site.kill()
        site.start()
        time.sleep(2.5)  # for the client to be back, on a stream that has had no frame
        site.process.send_signal(signal.SIGTERM)
        site.process.wait(8)
        site.start()
        with site.twin() as other:
            other.start()
            decide(OpenwopClient(other.url, keys["clerk"]), run_id)

    at_once(listen, disturb)
    assert heard == list(range(9))
    assert "Traceback" not in site.log()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="threads are counted through /proc")
def test_open_streams_hold_no_thread(site):
    key = site.staff()["service"]
    site.start()
    run_id, tasks = OpenwopClient(site.url, key).runs_create(request()).runId, Path(f"/proc/{site.process.pid}/task")
    before, clients = (
        len(list(tasks.iterdir())),
        [socket.create_connection(("127.0.0.1", site.port), 10) for _ in range(200)],
    )
    for client in clients:
        client.sendall(
            f"GET {path_of(run_id)}/events HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n\r\n".encode()
        )
    assert all(client.recv(12) == b"HTTP/1.1 200" for client in clients)
    assert len(list(tasks.iterdir())) <= before
    for client in clients:
        client.close()
