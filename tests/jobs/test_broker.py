"""How Celery is set up, tried in a process of its own."""

import shutil
import subprocess
import sys

import pytest

from tests.faults.test_databases import listens
from tests.live import MANAGE, eventually, free_port

TRY_EACH = """
import sys
from openwop_host.celery import app
for url in sys.argv[1:]:
    try:
        app.connection(url).ensure_connection(max_retries=0)
        print("connected")
    except Exception as error:
        print("unverified" if "CERTIFICATE_VERIFY_FAILED" in str(error) else "other")
"""


@pytest.fixture
def tls_port(tmp_path):
    """Of a Redis whose certificate is its own, for 127.0.0.1 alone."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=q -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", "crt", "-keyout", "key"], cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    options = f"--bind 127.0.0.1 127.0.0.2 --port 0 --tls-port {port} --tls-cert-file crt --tls-key-file key"
    with subprocess.Popen(
        ["redis-server", *options.split(), "--tls-auth-clients", "no"], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as redis:
        eventually(lambda: listens(port))
        yield port
        redis.kill()


def python(site, code, *args, **env):
    env = site.env | {"DJANGO_SETTINGS_MODULE": "openwop_host.settings"} | env
    done = subprocess.run(
        [sys.executable, "-c", code, *args], env=env, cwd=MANAGE.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_brokers_certificate_and_name_are_checked(site, tls_port, tmp_path):
    right, misnamed, own = f"127.0.0.1:{tls_port}", f"127.0.0.2:{tls_port}", f"?ssl_ca_certs={tmp_path / 'crt'}"
    urls = [f"rediss://{right}", f"rediss://{misnamed}{own}", f"rediss://{right}{own}"]
    assert python(site, TRY_EACH, *urls, CELERY_BROKER_URL=urls[0]) == ["unverified", "unverified", "connected"]
    # With the right name it gets past TLS, and then finds no AMQP there.
    for url, result in [(f"amqps://{misnamed}", "unverified"), (f"amqps://{right}", "other")]:
        assert python(site, TRY_EACH, url, CELERY_BROKER_URL=url, SSL_CERT_FILE=str(tmp_path / "crt")) == [result]


def test_beat_goes_on_after_the_clock_was_a_day_ahead(site):
    code = """
from datetime import timedelta
from openwop_host.celery import app
every = app.conf.beat_schedule["sweep"]["schedule"]
print(*(every.is_due(app.now() + timedelta(days)).is_due for days in (-1, 0, 1)))
"""
    assert python(site, code, CELERY_BROKER_URL=f"redis://127.0.0.1:{free_port()}") == ["True", "False", "True"]
