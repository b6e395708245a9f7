"""What the pages call the protocol's outcomes, votes and refusals."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from openwop_host.engine import limits
from openwop_host.engine.errors import Refusal

# Each with its label and the tone of its badge.
OUTCOMES = {
    "": (gettext_lazy("Open"), "info"),
    "granted": (gettext_lazy("Approved"), "success"),
    "overridden": (gettext_lazy("Approved by override"), "success"),
    "rejected": (gettext_lazy("Rejected"), "danger"),
    "changes_requested": (gettext_lazy("Changes requested"), "warning"),
    "answered": (gettext_lazy("Answered"), "success"),
    "timeout": (gettext_lazy("Deadline passed"), "danger"),
    "cancelled": (gettext_lazy("Withdrawn"), ""),
    "not_needed": (gettext_lazy("No longer needed"), ""),
}
VOTES = {
    "accept": (gettext_lazy("Approved"), "success"),
    "edit-accept": (gettext_lazy("Edited and approved"), "success"),
    "reject": (gettext_lazy("Rejected"), "danger"),
    "refine": (gettext_lazy("Asked for changes"), "warning"),
}


def refused(refusal: Refusal) -> str:
    """Why a decision was not recorded. The API's messages about fields mean nothing to someone at a form."""
    field = refusal.details.get("field")
    if refusal.code != "validation_error":
        cause = refusal.message
    elif field == "resumeValue.comment":
        cause = _("A comment can have at most %(limit)s characters.") % {"limit": f"{limits.TEXT:,}"}
    elif field == "resumeValue.action":
        cause = _("This request does not offer that action.")
    else:
        cause = refusal.message
    return _("Your decision was not recorded. %(cause)s") % {"cause": cause}
