"""The admin pages that span the packages. Importing a module registers its pages."""

from inbox.admin import (  # noqa: F401
    approvals,
    runs,
    webhooks,
    workflows,
)
from inbox.people import pages  # noqa: F401
