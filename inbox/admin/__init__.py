"""The admin pages that span the packages. Importing a module registers its pages."""

from inbox.admin import approvals, menu, runs, webhooks, workflows  # noqa: F401
