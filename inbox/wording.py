"""What the pages call the protocol's outcomes, votes and refusals."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from identity.callers import Caller
from inbox import readable
from inbox.fields import problems
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy.document import path_of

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
REQUEST_OUTCOMES = {
    "pending": (gettext_lazy("Open"), "info"),
    "approved": (gettext_lazy("Approved"), "success"),
    "rejected": (gettext_lazy("Rejected"), "danger"),
    "changes_requested": (gettext_lazy("Changes requested"), "warning"),
    "timed_out": (gettext_lazy("Deadline passed"), "danger"),
    "withdrawn": (gettext_lazy("Withdrawn"), ""),
    "failed": (gettext_lazy("Stopped by a fault"), "danger"),
    "no_decision": (gettext_lazy("Ended"), ""),
}
VOTES = {
    "accept": (gettext_lazy("Approved"), "success"),
    "edit-accept": (gettext_lazy("Edited and approved"), "success"),
    "reject": (gettext_lazy("Rejected"), "danger"),
    "refine": (gettext_lazy("Asked for changes"), "warning"),
    "answer": (gettext_lazy("Answered"), "success"),
}
# After "You", or a name.
VOTED = {
    "accept": gettext_lazy("approved"),
    "edit-accept": gettext_lazy("edited and approved"),
    "reject": gettext_lazy("rejected"),
    "refine": gettext_lazy("asked for changes"),
    "answer": gettext_lazy("answered"),
}
# Those that are not among a gate's own outcomes.
STEP_STATES = {
    "pending": (gettext_lazy("Waiting"), "info"),
    "not_started": (gettext_lazy("Not started"), ""),
    "skipped": (gettext_lazy("Skipped"), ""),
    "not_reached": (gettext_lazy("Not reached"), ""),
}
DONE = {
    "accept": gettext_lazy("You approved “%(title)s”."),
    "edit-accept": gettext_lazy("You edited and approved “%(title)s”."),
    "override": gettext_lazy("You approved “%(title)s” by override."),
    "reject": gettext_lazy("You rejected “%(title)s”."),
    "refine": gettext_lazy("You asked for changes to “%(title)s”."),
    "answer": gettext_lazy("You answered “%(title)s”."),
    "ask": gettext_lazy("Your question about “%(title)s” was sent."),
    "reply": gettext_lazy("Your reply about “%(title)s” was sent."),
}


def some_of(names: list[str], most: int, total: int = 0) -> str:
    """A few by name, and a count of the rest."""
    listed, rest = ", ".join(names[:most]), (total or len(names)) - most
    return _("%(names)s and %(count)s more") % {"names": listed, "count": f"{rest:,}"} if rest > 0 else listed


def _field_label(field: str) -> str:
    """The API's names for fields mean nothing to someone at a form."""
    field = field.removeprefix("resumeValue.")
    if not field.startswith("editedArtifactData"):
        return field
    return readable.place(tuple(path_of(field)[1:]))


def refused(refusal: Refusal, action: str) -> str:
    """Why a form was not taken."""
    if refusal.reason == "action_not_offered":
        cause = _("This request does not offer that action.")
    elif refusal.code == "validation_error":
        faults = (f._replace(field=_field_label(f.field), problem=problems.problem(f)) for f in refusal.faults)
        cause = "\n".join(map(str, faults))
    else:
        cause = refusal.message
    if action == "edit-json":
        return cause
    if action in ("ask", "reply", "answer"):
        return _("Nothing was sent. %(cause)s") % {"cause": cause}
    return _("Your decision was not recorded. %(cause)s") % {"cause": cause}


def after_confirming(caller: Caller) -> str:
    if caller.confirmed_by:
        return _("You are confirmed for five minutes. Nothing is decided yet: send your decision now.")
    return _("Nothing is decided. You will be asked to confirm that it is you when you decide.")
