from collections.abc import Iterator

from django.utils.translation import gettext as _

from inbox.item.timeline import TimelineEntry
from openwop_host.receipts import uses
from openwop_host.receipts.models import Use
from openwop_host.runs import outcomes
from openwop_host.runs.story import Story


def entries(story: Story) -> Iterator[TimelineEntry]:
    if story.request.outcome == outcomes.APPROVED and (use := uses.of(story.request.pk)):
        what, tone = (
            (_("revoked the approval"), "danger") if use.kind == Use.Kind.REVOKED else (_("used the approval"), "")
        )
        yield TimelineEntry(use.at, use.account.member.label, what, tone, by=use.account.subject_id)
