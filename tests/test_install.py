"""The built wheel, run outside the checkout. Building it fetches the build backend from the package index."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener, urlopen

import pytest

from tests import schema
from tests.live import eventually, free_port

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT], check=True)
    install = ["pip", "install", "--no-deps", "--no-index", "--target", folder / "lib", *folder.glob("*.whl")]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "lib"


def environment(installed, folder):
    return {"PATH": os.environ["PATH"], "PYTHONPATH": str(installed), "INBOX_DATA_DIR": str(folder / "data")}


@contextmanager
def serving(installed, folder, *args):
    """Yields the address and what the server printed."""
    port, log = free_port(), folder / "server.log"
    command = [installed / "bin" / "openwop-inbox", "serve", "--port", str(port), *args]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment(installed, folder), stdout=output, stderr=output)
    try:
        eventually(lambda: server.poll() is not None or "Serving at" in log.read_text(), 90)
        assert server.poll() is None, log.read_text()
        yield f"http://127.0.0.1:{port}", log.read_text()
    finally:
        server.kill()
        server.wait()


def sign_in(url, printed):
    """As the first person that the demo lists. Returns their inbox."""
    browser, address = build_opener(HTTPCookieProcessor()), f"{url}/accounts/login/"
    form = {
        "csrfmiddlewaretoken": re.search(r'token" value="(\w+)"', browser.open(address).read().decode())[1],
        "login": re.search(r"\S+@example\.com", printed)[0],
        "password": re.search(r"Password: (\S+)", printed)[1],
    }
    return browser.open(address, urlencode(form).encode()).read().decode()


def count_runs(url, printed):
    key = re.search(r"API key: (\S+)", printed)[1]
    return len(json.load(urlopen(Request(f"{url}/runs", headers={"Authorization": f"Bearer {key}"})))["runs"])


def test_the_wheel_serves_pages_and_styles_and_keeps_its_data_private(installed, tmp_path):
    where = [sys.executable, "-c", "import inbox; print(inbox.__file__)"]
    found = subprocess.check_output(where, cwd=tmp_path, env=environment(installed, tmp_path), text=True)
    assert found.startswith(str(installed))
    with serving(installed, tmp_path) as (url, _):
        assert b"Sign in" in urlopen(f"{url}/inbox/").read()
        for sheet in ("inbox/base.css", "inbox/inbox.css", "identity/admin.css"):
            assert urlopen(f"{url}/static/{sheet}").headers.get_content_type() == "text/css"
        files = [tmp_path / "data", *(tmp_path / "data").rglob("*")]
        assert {"inbox.sqlite3", "secret-key"} <= {file.name for file in files}
        assert [file for file in files if file.stat().st_mode & 0o077] == []


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl on PATH")
def test_what_the_demo_prints_works_and_a_restart_adds_nothing(installed, tmp_path):
    schema.copy_to(tmp_path / "data" / "demo" / "inbox.sqlite3")  # the test above starts from nothing
    with serving(installed, tmp_path, "--demo") as (url, printed):
        assert count_runs(url, printed) == 21
        assert "/inbox/register/" in sign_in(url, printed[printed.index("auditor@") :])
        assert "INV-20533" not in sign_in(url, printed)
        reply = subprocess.check_output(re.search(r"curl .*", printed)[0], shell=True)
        assert json.loads(reply)["status"] == "waiting-approval"
    with serving(installed, tmp_path, "--demo") as (url, printed):
        assert count_runs(url, printed) == 22
        assert "INV-20533" in sign_in(url, printed)
