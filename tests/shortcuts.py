"""Work that Django's test tools would repeat for each client or test, done once."""

import sqlite3
from contextlib import closing
from functools import cache

import pytest
from django.core.handlers.base import BaseHandler
from django.core.signals import setting_changed
from django.db import connection
from django.test import TransactionTestCase
from django.test.client import ClientHandler


@cache
def _handler():
    handler = BaseHandler()
    handler.load_middleware()
    return handler


@pytest.fixture(scope="session", autouse=True)
def _share_the_middleware():
    """As a server's requests do. Middleware reads its settings once, so it is built again when one changes."""

    def forget(**signal):
        _handler.cache_clear()

    setting_changed.connect(forget)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ClientHandler, "load_middleware", lambda self: vars(self).update(vars(_handler())))
        yield


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """After a test that commits, SQLite gets its first pages back, in place of being emptied and filled again."""
    with closing(sqlite3.connect(":memory:")) as as_it_began, pytest.MonkeyPatch.context() as patch:

        def restore(test_case):
            connection.ensure_connection()
            as_it_began.backup(connection.connection)

        if connection.vendor == "sqlite":
            with django_db_blocker.unblock():
                connection.ensure_connection()
                connection.connection.backup(as_it_began)
            patch.setattr(TransactionTestCase, "_fixture_teardown", restore)
        yield
