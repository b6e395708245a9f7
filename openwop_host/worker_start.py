"""What a Celery process does before it takes work."""

import logging
from typing import Any

import django
from celery import signals
from django.db import connection

from openwop_host import logs
from openwop_host.cli import plain_failures


def prepare() -> None:
    signals.worker_init.connect(_check_database)
    signals.after_setup_logger.connect(_format_logs)
    signals.after_setup_task_logger.connect(_format_logs)


def _check_database(**kwargs: Any) -> None:
    django.setup()
    from identity.audit import keys, models

    with plain_failures():  # Celery logs an exception from a signal and goes on, but lets SystemExit through
        if models.SigningKey._meta.db_table not in connection.introspection.table_names():
            raise SystemExit("The database is empty. Start serve first, with the same DATABASE_URL and INBOX_DATA_DIR.")
        keys.private_key()
    connection.close()


def _format_logs(logger: logging.Logger, **kwargs: Any) -> None:
    for handler in logger.handlers:
        handler.setFormatter(logs.Formatter())
