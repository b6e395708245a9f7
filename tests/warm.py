"""Runs `python -m MODULE` as a fork of a process that has imported the product, which takes most of a start's time.

Each fork has its own environment, and reads the settings from it afresh. If one differs that was used during the
imports, it starts a new interpreter after all.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
SETTINGS = "openwop_host.settings"
_starting = threading.Lock()


class Process:
    """What the tests use of `subprocess.Popen`."""

    def __init__(self, args, *, env, stdout, stderr):
        self.args, self.returncode = [*map(str, args)], None
        ours, theirs = socket.socketpair()
        with _starting, theirs:
            parent = _parent(on_postgres=env.get("DATABASE_URL", "").startswith("postgres"))
            socket.send_fds(parent, [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        with ours:
            ours.sendall(json.dumps([self.args, {name: str(value) for name, value in env.items()}]).encode() + b"\n")
            self._news = ours.makefile("rb", buffering=0)  # a line with its id, and later one with its exit status
        self.pid = int(self._news.readline())

    def poll(self, timeout=0):
        if self.returncode is None:
            waiting = select.poll()
            waiting.register(self._news, select.POLLIN)
            if waiting.poll(None if timeout is None else timeout * 1000):
                with self._news:
                    self.returncode = int(self._news.readline())
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(args, *, env):
    """Like `subprocess.run` with `capture_output` and `text`."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        status = Process(args, env=env, stdout=stdout, stderr=stderr).wait()
        stdout.seek(0), stderr.seek(0)
        return subprocess.CompletedProcess(args, status, stdout.read(), stderr.read())


@cache
def _parent(*, on_postgres):
    """One for each kind of database, since the models depend on it. It connects to none, and ends with its socket."""
    ours, theirs = socket.socketpair()
    env = os.environ | {"DJANGO_SETTINGS_MODULE": SETTINGS, "DATABASE_URL": "postgres:///unused" if on_postgres else ""}
    with theirs:
        parent = subprocess.Popen([sys.executable, "-m", __name__], stdin=theirs, env=env, cwd=ROOT)
    atexit.register(lambda: (ours.close(), parent.wait()))
    return ours


def _import_the_product():
    """Returns the settings that were used for it."""
    from django.apps import apps
    from django.conf import settings
    from django.db.migrations.loader import MigrationLoader

    gc.disable()
    apps.populate(settings.INSTALLED_APPS)  # not django.setup(), whose logging keeps the secrets
    for module in (settings.ROOT_URLCONF, settings.API_URLCONF, "openwop_host.ops.management.commands.serve"):
        import_module(module)
    MigrationLoader(None)
    gc.freeze()
    gc.enable()
    return {name: value for name, value in vars(settings).items() if name.isupper()}  # Django keeps each that is read


def _fork_on_request():
    """Returns in each new process, with its arguments and environment. A fork in between waits for it to end."""
    requests = socket.socket(fileno=os.dup(0))
    while files := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            break
        for file in files:
            os.close(file)
    else:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # so that `time` counts them
                pass
        os._exit(0)

    requests.close()
    for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), *files[1:]]):
        os.dup2(file, number)
        os.close(file)
    with socket.socket(fileno=files[0]) as test, test.makefile("rb") as lines:
        request = json.loads(lines.readline())
        if not (pid := os.fork()):
            return request
        with suppress(ConnectionError):
            test.sendall(b"%d\n" % pid)
            test.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _read_settings_again(used):
    """Returns whether all those that were used are still the same."""
    from django.conf import Settings, settings
    from django.db import connection

    from openwop_host.cli import is_demo

    if is_demo():  # which changes the environment before the settings are read
        return False
    del sys.modules[SETTINGS], sys.modules["identity.settings"]
    fresh = Settings(SETTINGS)
    connection.settings_dict.update(fresh.DATABASES["default"])
    fresh.DATABASES = settings.DATABASES
    settings._wrapped = fresh
    return all(vars(fresh).setdefault(name, value) == value for name, value in used.items())  # guardian adds one


def _main():
    used = _import_the_product()
    args, env = _fork_on_request()
    os.environ.clear()
    os.environ.update(env)
    sys.argv = args
    if not _read_settings_again(used):
        os.execv(sys.executable, [sys.executable, "-m", *args])
    runpy.run_module(args[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
