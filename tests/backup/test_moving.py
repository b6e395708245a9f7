import sys

import pytest

from openwop_host.ops.backup.to_postgres import move


def test_a_move_without_the_driver_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(SystemExit, match=r"openwop-inbox\[postgres\]"):
        move("postgres://inbox@127.0.0.1/inbox")
