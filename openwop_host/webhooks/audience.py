"""Which subscriptions are in force, and whose runs each may hear of. Asked at each event and at each attempt."""

from typing import NamedTuple

from identity import callers, sql
from identity.callers import Caller
from openwop_host.runs import actions
from openwop_host.runs.rows import RunRow

_REGISTERED = "SELECT id, events, tags, key_id FROM webhooks_subscription WHERE removed_at IS NULL"


class Subscriber(NamedTuple):
    id: str
    events: str
    tags: str
    caller: Caller  # the key that registered it, as it stands now

    def may_see(self, run: RunRow) -> bool:
        return actions.owns(self.caller, run)


def in_force(subscription_id: str | None = None) -> list[Subscriber]:
    found = sql.fetch(f"{_REGISTERED} AND id = %s", [subscription_id]) if subscription_id else sql.fetch(_REGISTERED)
    if not found:
        return []
    keys = callers.of_keys({row[-1] for row in found})
    return [
        Subscriber(id_, events, tags, keys[key_id])
        for id_, events, tags, key_id in found
        if key_id in keys and "webhooks:manage" in keys[key_id].scopes
    ]
