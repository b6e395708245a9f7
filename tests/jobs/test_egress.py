"""The guard and the client. Lookups are stubbed, and no connection is made but to the test's own receiver."""

import gzip
import socket
import ssl
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from openwop_host.jobs import http
from tests.receiver import Receiver

PUBLIC = "93.184.215.14"


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """`names` is all that resolves. A connection to PUBLIC goes to `port` on loopback, if that is set."""
    net = SimpleNamespace(names={"127.0.0.1": ["127.0.0.1"]}, lookups=[], dialled=[], port=None)
    dial = http._dial

    def resolve(host, port, **options):
        net.lookups.append(host)
        if host not in net.names:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, port)) for address in net.names[host]]

    def connect(address, port, seconds):
        net.dialled.append(address)
        if address == "127.0.0.1" or (address == PUBLIC and net.port):
            return dial("127.0.0.1", net.port or port, seconds)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(http, "_dial", connect)
    return net


def get(url, timeout_ms=10_000, **headers):
    return http.send("GET", url, headers=headers, body=None, timeout_ms=timeout_ms, max_bytes=1_000)


@pytest.mark.parametrize(
    "host",
    """localhost LOCALHOST. app.localhost metadata.google.internal 127.0.0.1 127.0.0.1. 127.1 2130706433 0x7f000001
    0177.0.0.1 0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 224.0.0.1 192.0.0.192 168.63.129.16 [::1]
    [::] [fd00::1] [fe80::1] [fe80::1%25eth0] [fec0::1] [ff02::1] [::ffff:10.0.0.1] [::ffff:7f00:1] [::10.0.0.1]
    [64:ff9b::a00:1] [64:ff9b:1::1] [2002:a00:1::] %31%32%37.0.0.1 user:word@example.com @example.com
    example.com\\@10.0.0.1 example.com:0 example.com:99999 a..example.com""".split(),  # noqa: SIM905
)
def test_a_url_that_is_not_public_is_refused_without_a_lookup(host, network):
    with pytest.raises(http.Denied) as denied:
        http.check_url(f"https://{host}/hidden?hidden")
    assert "hidden" not in str(denied.value)
    assert not network.lookups


@pytest.mark.parametrize("url", ["http://example.com", "ftp://example.com", "example.com", "", "https://a.com/\r\nb"])
def test_only_https_is_taken(url):
    with pytest.raises(http.Denied):
        http.check_url(url)


@pytest.mark.parametrize(
    "host", ["example.com:8443", PUBLIC, f"[::ffff:{PUBLIC}]", f"[64:ff9b::{PUBLIC}]", "[2606::1]"]
)
def test_a_public_url_passes(host, network):
    assert http.check_url(f"https://{host}/a@b") is None
    assert not network.lookups


def test_the_allow_list_admits_exactly_what_it_names(settings):
    settings.INBOX_EGRESS_ALLOW = ["ERP.internal", "10.0.0.5:8080", "[fd00::1]:80"]
    for url in ("http://erp.internal:81/x", "http://10.0.0.5:8080", "http://[fd00::1]/"):
        http.check_url(url)
    for url in ("http://10.0.0.5:8081", "http://a.erp.internal", "http://me@erp.internal", "ftp://erp.internal"):
        with pytest.raises(http.Denied):
            http.check_url(url)


def test_one_private_address_among_a_names_answers_refuses_it(network):
    network.names["api.example.com"] = [PUBLIC, "10.0.0.1"]
    with pytest.raises(http.Denied):
        get("https://api.example.com")
    assert not network.dialled


def test_it_connects_to_the_checked_address_and_verifies_the_name(network, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=DNS:api.example.com"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    network.names |= {"api.example.com": ["2606::1", PUBLIC], "other.example.com": [PUBLIC]}
    monkeypatch.setattr(http, "_tls", http._tls.__wrapped__)  # so that it reads the trust store each time
    with Receiver(tls=tls) as receiver:
        network.port = receiver.port
        with pytest.raises(http.Unreachable, match="certificate"):
            get("https://api.example.com")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(http.Unreachable, match="certificate"):
            get("https://other.example.com")
        network.lookups, network.dialled = [], []
        assert get("https://api.example.com/a").status == 200
    assert (network.lookups, network.dialled) == (["api.example.com"], ["2606::1", PUBLIC])
    assert [request.headers["Host"] for request in receiver.requests] == ["api.example.com"]


def test_it_uses_no_proxy_and_follows_no_redirect(receiver, monkeypatch):
    with Receiver() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        receiver.replies.append((302, b"", {"Location": f"{receiver.url}/next"}))
        assert get(receiver.url).status == 302
    assert (len(receiver.requests), other.requests) == (1, [])


@pytest.mark.parametrize("opening", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_receiver_that_drips_meets_the_deadline(receiver, opening):
    def drip(handler):
        handler.wfile.write(opening)
        while not receiver.released.is_set():
            handler.wfile.write(b"a")
            time.sleep(0.02)

    receiver.replies.append(drip)
    with pytest.raises(http.Unreachable, match="within 200 ms"):
        get(receiver.url, 200)


def test_a_resolver_that_hangs_meets_the_deadline(monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: done.wait() and [])
    with pytest.raises(http.Unreachable, match="within 100 ms"):
        get("https://api.example.com", 100)
    done.set()


def test_a_reply_is_bounded_after_decompression(receiver):
    packed = {"Content-Encoding": "gzip"}
    receiver.replies += [(200, gzip.compress(b"a" * size), packed) for size in (1_000, 500_000)] + [(200, b"a" * 1_001)]
    assert get(receiver.url).body == b"a" * 1_000
    for _ in range(2):
        with pytest.raises(http.TooLarge):
            get(receiver.url)


@pytest.mark.parametrize("said", [b"", b"hidden\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nhidden"])
def test_a_broken_reply_is_an_error_that_repeats_nothing(receiver, said):
    receiver.replies.append(lambda handler: handler.wfile.write(said) and None)
    with pytest.raises(http.Unreachable) as error:
        get(f"{receiver.url}/hidden?hidden")
    assert "hidden" not in str(error.value)


def test_a_malformed_header_does_not_put_the_url_in_the_log(receiver, caplog):
    receiver.replies.append(lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\nno colon\r\n\r\n") and None)
    assert get(f"{receiver.url}/hidden").status == 200
    assert "hidden" not in caplog.text


@pytest.mark.parametrize("value", ["a\r\nB: c", "a\r\n b"])
def test_a_line_break_in_a_header_is_refused(receiver, value):
    with pytest.raises(http.Denied):
        get(receiver.url, note=value)
    assert not receiver.requests
