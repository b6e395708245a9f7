"""An approved request, as far as a receipt can vouch for it."""

from functools import cache, cached_property

import msgspec

from identity.models import AuditEntry
from openwop_host.engine import limits, tally
from openwop_host.engine.masking import Value, plain
from openwop_host.engine.values import ABSENT, is_number
from openwop_host.engine.workflow import PLAIN_APPROVAL, VALID_FOR
from openwop_host.receipts import content
from openwop_host.receipts.models import Use
from openwop_host.runs import catalogue, outcomes, rows
from openwop_host.runs.models import Gate, Request, Run
from openwop_host.runs.rows import GateRow
from openwop_host.runs.story import Step, Story
from openwop_host.runs.tree import Tree

DAY_MS = 86_400_000
ALL_EXPIRED = "approval.all_expired"  # the audit entry that a restore leaves


class _Variables(msgspec.Struct):
    variables: dict[str, msgspec.Raw] = {}


class Approval:
    def __init__(self, story: Story) -> None:
        self.story, self.request, self.run = story, story.request, story.run

    @cached_property
    def granting(self) -> list[Step]:
        return [step for step in self.story.steps if step.state in tally.GRANTS]

    @cached_property
    def final(self) -> GateRow | None:
        return self.story.content

    @cached_property
    def data(self) -> Value:
        return content.data_of(self.final) if self.final else plain(ABSENT)

    @cached_property
    def expires_at(self) -> int:
        """In whole seconds, as the receipt says it."""
        assert self.request.decided_at
        ends = self.request.decided_at + min(self._valid_for(), limits.VALIDITY_MS)
        if self.request.decided_at <= _all_expired_at():
            ends = min(ends, _all_expired_at())
        return ends // 1000

    def _valid_for(self) -> int:
        if self.request.workflow_id != PLAIN_APPROVAL:
            metadata = catalogue.compiled(self.run.definition_id).document["metadata"]
            setting = metadata.get("customProperties", {}).get(VALID_FOR)
            return int(setting) if is_number(setting) else DAY_MS
        given = msgspec.json.decode(self.run.state, type=_Variables).variables.get(VALID_FOR)
        return int(msgspec.json.decode(given)) if given else DAY_MS

    def has_receipt(self) -> bool:
        """Revoking aside."""
        if self.request.outcome != outcomes.APPROVED or self.request.purged_at or _copied_a_grant(self.run):
            return False
        parent = self.request.parent
        while parent and _lets_items_through(parent):
            parent = parent.parent
        return parent is None


@cache  # a restore needs every server stopped
def _all_expired_at() -> int:
    at = AuditEntry.objects.filter(action=ALL_EXPIRED).values_list("at", flat=True).last()
    return int(at.timestamp() * 1000) if at else 0


def _copied_a_grant(run: Run) -> bool:
    """A branch would otherwise turn one approval into any number of receipts."""
    origin = rows.load_origin(run.origin)
    if origin.copied:
        return Gate.objects.granted().filter(pk__in=origin.copied).exists()
    # A branch that the first release made does not list what it copied.
    return bool(origin.forked_from) and outcomes.rests_on_a_copied_grant(Tree(), run.pk)


def _lets_items_through(parent: Request) -> bool:
    run = Run.objects.defer("state").get(pk=parent.current_run_id)
    if _copied_a_grant(run) or Use.objects.filter(pk=parent.pk, kind=Use.Kind.REVOKED).exists():
        return False
    if parent.outcome != outcomes.PENDING:
        return parent.outcome in (outcomes.APPROVED, "no_decision")
    workflow = catalogue.compiled(run.definition_id)  # a batch is pending until it ends, with or without steps
    has_steps = workflow.steps or any(catalogue.asks(workflow, node, same_request=True) for node in workflow.order)
    return not (has_steps and outcomes.has_a_step_left(Tree(), run.pk))
