"""Requests that never end, that come from nobody, or for which there is no room, against a real server."""

import asyncio
import resource
import socket
import sys
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import pytest
import requests
import uvicorn
from uvicorn.server import ServerState

from openwop_host.server import bodies, connections
from tests.live import Site, eventually

MIB = 2**20
HEAD = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"


def large(size):
    inputs = {"title": "Pay", "approverGroupRefs": ["finance"], "artifactData": {"text": "a" * size}}
    return {"workflowId": "approval", "inputs": inputs}


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.key = {"Authorization": f"Bearer {site.staff()['service']}"}
        site.start()
        yield site


def begin(site, path, sent, headers=""):
    """A request for 19 MB, of which only a part is sent."""
    client = socket.create_connection(("127.0.0.1", site.port), timeout=20)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 19000000\r\n{headers}\r\n"
    client.sendall(head.encode() + b" " * sent)
    return client


def status_on(client):
    with closing(HTTPResponse(client)) as response:
        response.begin()
        return response.status


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/runs", "", 401),
        ("/api/attachments?filename=a", "Authorization: Bearer guess\r\n", 401),
        ("/interrupts/ow2.guess", "", 401),
        ("/scim/v2/Users", "Authorization: Bearer guess\r\n", 403),
        ("/accounts/login/", "Cookie: sessionid=abcdefghijklmnop\r\n", 403),
    ],
)
def test_a_stranger_is_refused_before_anything_is_spooled(live, path, headers, status):
    with begin(live, path, MIB + 1, headers) as client:
        assert status_on(client) == status


def test_strangers_cannot_fill_the_memory_nor_keep_out_someone_with_a_key(live):
    def sign_in():
        return requests.post(f"{live.url}/accounts/login/", data={"a": "a" * 900_000}, timeout=20).status_code

    with ExitStack() as stack:
        for _ in range(bodies.STRANGERS_AT_ONCE + 4):
            stack.enter_context(begin(live, "/runs", 100_000))
        eventually(lambda: sign_in() == 503)
        live.call("service", "POST", "/runs", json=large(2 * MIB))
    eventually(lambda: sign_in() == 403)  # for its missing CSRF token


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set with prlimit")
def test_a_full_temporary_disk_is_a_503_that_passes(live):
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (MIB + MIB // 2, unlimited))
    try:
        reply = requests.post(f"{live.url}/runs", json=large(2 * MIB), headers=live.key, timeout=20)
    finally:
        resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert (reply.status_code, reply.json()["error"], reply.headers["Retry-After"]) == (503, "service_unavailable", "1")
    live.call("service", "POST", "/runs", json=large(2 * MIB))


@pytest.mark.parametrize(
    ("parameter", "status"),
    [("charset*=bogus''%41", 400), ("charset*=hex''%41", 201), ("a*0=a; a*=b", 400)]
    + [(f"charset={name}", 201) for name in ("hex", "idna", "undefined", "utf-16", "ISO-8859-1", "bogus")],
)
def test_no_parameter_of_the_content_type_is_a_failure(live, parameter, status):
    headers = live.key | {"Content-Type": f"application/json; {parameter}", "Accept": f"*/*; {parameter}"}
    assert requests.post(f"{live.url}/runs?a=%ff", json=large(1), headers=headers, timeout=20).status_code == status
    for media_type in ("multipart/form-data; boundary=a", "application/x-www-form-urlencoded"):
        headers = {"Content-Type": f"{media_type}; {parameter}", "Cookie": f"csrftoken={'a' * 32}"}
        reply = requests.post(f"{live.url}/accounts/login/?{'a&' * 1001}", "a=%ff", headers=headers, timeout=20)
        assert reply.status_code in (400, 403)


async def converse(*pieces, early=False):
    """Sends the pieces to our protocol with pauses between them, and returns all that comes back until it hangs up."""

    async def app(scope, receive, send):
        while not early and (await receive()).get("more_body"):
            pass
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    config = uvicorn.Config(app, ws="none", lifespan="off", log_config=None, timeout_keep_alive=0.2)
    ours, theirs = socket.socketpair()
    loop = asyncio.get_running_loop()
    await loop.connect_accepted_socket(lambda: connections.Protocol(config, ServerState(), {}), theirs)
    reader, writer = await asyncio.open_connection(sock=ours)
    with closing(writer):
        for number, piece in enumerate(pieces):
            await asyncio.sleep(0.05 if number else 0)
            writer.write(piece)
        answers = await asyncio.wait_for(reader.read(), 20)
    return [int(answer[:3]) for answer in answers.split(b"HTTP/1.1 ")[1:]]


def test_no_connection_is_held_without_end(monkeypatch):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 0.3)
    clients = {
        "silent": ([], converse()),
        "an empty line": ([408], converse(b"\r\n")),
        "half a head": ([408], converse(b"POST / HTTP/1.1\r\nHost:")),
        "half a body": ([408], converse(HEAD % 10, b"a")),
        "half a second request": ([204], converse(HEAD % 0 + b"POST /")),
        "half a body after the answer": ([204], converse(HEAD % 10, b"a", early=True)),
        "a body after the answer": ([204], converse(HEAD % 1, b"a", early=True)),
        "an endless head": ([431], converse(b"GET / HTTP/1.1\r\nA: " + b"a" * connections.HEAD_BYTES)),
        "slower than the grace, but steady": ([204], converse(HEAD % 100_000, *[b"a" * 10_000] * 10)),
    }

    async def all_at_once():
        return await asyncio.gather(*(conversation for _, conversation in clients.values()))

    answered = dict(zip(clients, asyncio.run(all_at_once()), strict=True))
    assert answered == {client: statuses for client, (statuses, _) in clients.items()}
