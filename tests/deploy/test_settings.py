import os
import re
import secrets
import subprocess
import sys

import pytest

from tests.live import MANAGE, free_port

ROOT = MANAGE.parent


def run(env, *args):
    return subprocess.run([sys.executable, *args], env=env, cwd=ROOT, capture_output=True, text=True, timeout=60)


def refusal(env, *args):
    done = run(env, *args)
    assert done.returncode == 1, done.stderr
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRET_KEY", "hunter2"),
        ("INBOX_DATA_DIR", str(MANAGE)),
        ("INBOX_BASE_URL", "https://example.com:99999"),
        ("INBOX_BASE_URL", "https://example.com/inbox"),
        ("INBOX_SERVE_V1", "maybe"),
        ("INBOX_SIGN_IN_HOURS", "0"),
        ("INBOX_CORS_ORIGINS", "example.com"),
        ("INBOX_METRICS_TOKEN", "hunter2"),
        ("INBOX_FROM_EMAIL", "Approvals"),
        ("EMAIL_URL", "smtp://user:hunter2/@mail.example.com"),
        ("CELERY_BROKER_URL", "queue.example.com"),
        ("DATABASE_URL", "mysql://user:hunter2@db.example.com/inbox"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, name, value):
    line = refusal(os.environ | {"INBOX_DATA_DIR": str(tmp_path), name: value}, MANAGE, "check")
    assert line.startswith(name) and "hunter2" not in line


def test_a_database_that_is_down_or_has_no_driver_is_named(site):
    env = site.env | {"DATABASE_URL": f"postgres://inbox:hunter2@127.0.0.1:{free_port()}/inbox"}
    line = refusal(env, MANAGE, "serve")
    assert "Check DATABASE_URL" in line and "hunter2" not in line
    assert "[postgres]" in refusal(env, "-c", "import sys; sys.modules['psycopg'] = None; import openwop_host.settings")


def test_commands_and_workers_refuse_another_secret(site):
    site.staff()
    site.manage("shell", "-c", "from identity.audit import keys; keys.private_key()")
    env = site.env | {"SECRET_KEY": secrets.token_hex(32), "CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}"}
    assert refusal(env, MANAGE, "verify_audit").startswith("SECRET_KEY is not the one")
    env["DJANGO_SETTINGS_MODULE"] = "openwop_host.settings"
    worker = run(env, "-m", "celery", "-A", "openwop_host.celery", "worker", "--pool", "threads")
    assert worker.returncode == 1 and "SECRET_KEY is not the one" in worker.stderr and "Traceback" not in worker.stderr


def test_the_deployment_check_is_clean_with_https_only(site):
    check = (MANAGE, "check", "--deploy", "--fail-level", "WARNING")
    assert run(site.env | {"INBOX_BASE_URL": "https://example.com/approvals"}, *check).returncode == 0
    assert "security.W004" in run(site.env, *check).stderr


def test_the_manual_lists_every_setting():
    sources = [file for package in ("identity", "inbox", "openwop_host") for file in (ROOT / package).rglob("*.py")]
    reads = re.compile(
        r'(?:\b(?:text|choice|flag|number|listed|url|_modes|getenv|environ\.get)\(|environ\[)\s*"([A-Z_0-9]+)"'
    )
    read = {name for file in sources for name in reads.findall(file.read_text())}
    documented = set(re.findall(r"(?m)^\| `([A-Z_0-9]+)` ", (ROOT / "docs/settings.md").read_text()))
    assert read - {"DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE"} == documented
