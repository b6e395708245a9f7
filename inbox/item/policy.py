"""What a request's page says differently under a policy."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from openwop_host.engine.policy import wording
from openwop_host.engine.policy.fields import decimal_of, figure
from openwop_host.engine.policy.model import SUBMISSION
from openwop_host.engine.values import Json
from openwop_host.runs import catalogue, rows
from openwop_host.runs.models import Gate
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step, Story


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


def to_compare(gate: GateRow, value: Any) -> Any:
    """Content with its values as the page shows them, so that a change reads as the page does."""
    if words := in_words(gate, value):
        digests = (f" ({file['sha256'][:8]})" for file in gate.settings.attachments if file["id"] == value)
        return words + next(digests, "")
    if isinstance(value, dict):
        return {name: to_compare(gate, each) for name, each in value.items()}
    return [to_compare(gate, each) for each in value] if isinstance(value, list) else value


def capacity(story: Story, step: Step) -> str:
    """As what a step's people are asked, if the policy did not name them."""
    is_own = step.planned and step.readable and not step.fallback and step.run_id == story.run.pk
    if not (is_own and (policy := catalogue.compiled(story.run.definition_id).policy)):
        return ""
    by = policy.step(step.node_id).by
    return "" if by.refs else _("As %s") % wording.who(policy, by, lambda ref: None)


def corrections(story: Story) -> Iterator[tuple[int, Json]]:
    """When a requester corrected it after it was sent back, and who."""
    rounds = (gate for step in story.steps for gate in step.rounds)
    if any(gate.outcome == "changes_requested" and gate.settings.step_name for gate in rounds):
        answered = Gate.objects.of_requests([story.request]).filter(node_id=SUBMISSION, outcome="answered")
        for gate in (gate for gate in answered.rows() if gate.settings.is_correction):
            yield gate.closed_at or 0, rows.votes_of(gate.id)[-1]["voter"]
