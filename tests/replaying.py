"""Makes a fixture's rows many times quicker, by repeating the SQL that it wrote the first time.

That is right only from the same start. Wherever the start may differ, the fixture's own code runs.
"""

import pickle

from django.conf import settings
from django.db import connection

_recordings = {}
_last = None  # the steps that the running test has taken, and the connection's count of changed rows after them


def first(make):
    """For rows that depend on no others, but must get the same ids again. SQLite's counters roll back too."""
    global _last
    _last = None
    if connection.vendor != "sqlite" or not connection.in_atomic_block:
        return make()
    return _replay((frozenset(connection.connection.execute("SELECT name, seq FROM sqlite_sequence")),), make)


def then(make, *made):
    """For rows that depend on what `first` and `then` have made, if nothing else has been written since."""
    if _last and _last[1] == connection.connection.total_changes:
        return _replay(_last[0], make, *made)
    return make(*made)


def _replay(steps, make, *made):
    global _last
    steps, database = (*steps, make, settings.SECRET_KEY), connection.connection  # some of our SQL goes past Django
    if steps in _recordings:
        pickled, writes = _recordings[steps]
        for statement in writes:
            database.execute(statement).fetchall()
        result = pickle.loads(pickled)
    else:
        statements = []
        database.set_trace_callback(statements.append)
        try:
            result = make(*made)
        finally:
            database.set_trace_callback(None)
        change_nothing = ("SELECT", "SAVEPOINT", "RELEASE")
        assert not any(sql.startswith("ROLLBACK") for sql in statements)
        _recordings[steps] = pickle.dumps(result), [sql for sql in statements if not sql.startswith(change_nothing)]
    _last = steps, database.total_changes
    return result
