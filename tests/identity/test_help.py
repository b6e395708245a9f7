import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def ask(tmp_path):
    def ask(*arguments, status=0):
        environment = {"HOME": str(tmp_path), "INBOX_DATA_DIR": str(tmp_path / "data"), "DATABASE_URL": "mistyped"}
        command = [sys.executable, CHECKOUT / "manage.py", *arguments]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert list(tmp_path.iterdir()) == []
        return done.stdout + done.stderr

    return ask


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_help_lists_our_commands_a_line_each(ask, arguments):
    packages = [CHECKOUT / name for name in ("identity", "inbox", "openwop_host")]
    ours = sorted(file.stem for package in packages for file in package.rglob("commands/[a-z]*.py"))
    listed = [line.split(maxsplit=1) for line in ask(*arguments).splitlines() if line.startswith("  ")]
    assert [name for name, _summary in listed] == ours
    assert ["create_key", "Issue an API key and print it"] in listed


def test_help_for_one_command(ask):
    assert "--port" in ask("serve", "--demo", "--help")
    assert "no command sevre" in ask("help", "sevre", status=1)


def test_the_version_is_ours(ask):
    assert ask("--version") == f"openwop-inbox {version('openwop-inbox')}\n"
