import pytest
from django.db import connection, transaction

from identity import sql
from identity.models import RetiredRef
from openwop_host.server.pool import Task, run_together

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite shares commits"),
]


def writing(ref, then=tuple):
    @transaction.atomic
    def work():
        RetiredRef.objects.create(ref=ref)
        return then()

    return Task(None, work, True)


def stored():
    return sorted(RetiredRef.objects.values_list("ref", flat=True))


def test_a_task_that_fails_does_not_undo_its_neighbours():
    results = run_together([writing("a"), writing("b", lambda: 1 / 0), writing("c")])
    assert (stored(), type(results[1])) == (["a", "c"], ZeroDivisionError)


@pytest.mark.parametrize("statement", ["ROLLBACK", "INSERT INTO identity_account_groups VALUES (1, 999, 999)"])
def test_nothing_is_kept_or_answered_when_the_transaction_itself_fails(statement):
    assert run_together([writing("a"), writing("b", lambda: sql.execute(statement)), writing("c")]) is None
    assert stored() == []
