"""The admin's pages. Importing a module registers them."""

from inbox.admin import (  # noqa: F401
    approvals,
    groups_and_roles,
    jobs,
    keys,
    people,
    runs,
    services,
    tables,
    webhooks,
    workflows,
)
from inbox.retention import admin  # noqa: F401
