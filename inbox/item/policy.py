"""What a request's page says differently under a policy."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from openwop_host.engine.policy.fields import decimal_of, figure
from openwop_host.engine.policy.model import SUBMISSION
from openwop_host.engine.values import Json
from openwop_host.runs import rows
from openwop_host.runs.models import Gate
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Story


def in_words(gate: GateRow, value: Any) -> str:
    """Empty for a value that reads well as it is. A policy's fields have a known shape, so this hides nothing."""
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if (
        isinstance(value, dict)
        and value.keys() == {"value", "currency"}
        and (number := decimal_of(value["value"])) is not None
    ):
        return f"{figure(number)} {value['currency']}"
    return next((file["name"] for file in gate.settings.attachments if file["id"] == value), "")


def corrections(story: Story) -> Iterator[tuple[int, Json]]:
    """When a requester corrected it after it was sent back, and who."""
    rounds = (gate for step in story.steps for gate in step.rounds)
    if any(gate.outcome == "changes_requested" and gate.settings.step_name for gate in rounds):
        answered = Gate.objects.of_requests([story.request]).filter(node_id=SUBMISSION, outcome="answered")
        for gate in (gate for gate in answered.rows() if gate.settings.is_correction):
            yield gate.closed_at or 0, rows.votes_of(gate.id)[-1]["voter"]
