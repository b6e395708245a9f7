"""Which subscriptions are in force, and whose runs each may hear of. Asked at each event and at each attempt."""

from typing import NamedTuple

from identity import directory, sql
from openwop_host.runs.rows import RunRow

_IN_FORCE = """SELECT s.id, s.events, s.tags, k.owner_id, k.scopes, k.workflows, a.email
    FROM webhooks_subscription s JOIN identity_apikey k ON k.id = s.key_id JOIN identity_account a ON a.id = k.owner_id
    WHERE s.removed_at IS NULL AND k.revoked_at IS NULL AND (k.expires_at IS NULL OR k.expires_at > %s)
    AND a.is_active AND k.scopes LIKE %s"""


class Subscriber(NamedTuple):
    id: str
    events: str
    tags: str
    owner_id: int
    scopes: str
    workflows: str
    email: str | None

    def may_see(self, run: RunRow) -> bool:
        """The rule of `runs.actions.owns`, for a key that is not making a request."""
        if self.workflows and run.root_workflow_id not in self.workflows.split():
            return False
        if run.owner_id == self.owner_id:
            return True
        return "runs:admin" in self.scopes.split() and (not self.email or directory.holds_role(self.owner_id, "admin"))


def in_force(subscription_id: str | None = None) -> list[Subscriber]:
    only, params = (" AND s.id = %s", [subscription_id]) if subscription_id else ("", [])
    return [Subscriber(*row) for row in sql.fetch(_IN_FORCE + only, [sql.now(), "%webhooks:manage%", *params])]
