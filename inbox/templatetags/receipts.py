from typing import Any

from django import template

from identity.callers import Caller
from openwop_host.engine.values import moment
from openwop_host.jobs.outbox import now_ms
from openwop_host.receipts import uses
from openwop_host.receipts.approval import Approval
from openwop_host.runs import outcomes, rows
from openwop_host.runs.story import Story

register = template.Library()


@register.simple_tag
def receipt_state(caller: Caller, story: Story) -> dict[str, Any]:
    if story.request.outcome != outcomes.APPROVED:
        return {}
    if use := uses.of(story.request.pk):
        return {"kind": use.kind, "by": use.account.member.label, "at": moment(use.at)}
    approval, state = Approval(story), dict[str, Any](may_revoke=uses.may_revoke(caller, story))
    # No program waits for what was asked on the form, and talk of expiry would only alarm its requester.
    if approval.has_receipt() and not rows.load_origin(approval.run.origin).by_form:
        ends = approval.expires_at * 1000
        state |= {"kind": "unused" if now_ms() < ends else "expired", "at": moment(ends)}
    return state
