"""The runs and gates that are one request's, and what else relies on them."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

from django.db.models import QuerySet

from identity.audit import sealing
from identity.audit.models import Checkpoint, Link
from identity.models import AuditEntry
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import loads
from openwop_host.jobs import outbox
from openwop_host.jobs.models import Job
from openwop_host.receipts import uses
from openwop_host.receipts.approval import Approval
from openwop_host.retention import holds
from openwop_host.runs import outcomes, rows, story
from openwop_host.runs.models import Child, Dispatch, Gate, Request, Run

T = TypeVar("T")


def in_parts(values: Sequence[T], size: int = 400) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def entries_about(targets: Collection[str]) -> QuerySet[AuditEntry]:
    """Only links have an index on targets."""
    fresh = sealing.unsealed(Checkpoint.objects.order_by("at_sequence").last()).filter(target__in=targets)
    ids = [
        *fresh.values_list("id", flat=True),
        *Link.objects.filter(target__in=targets).values_list("entry", flat=True),
    ]
    return AuditEntry.objects.filter(id__in=ids)


def request_with(key: str) -> str | None:
    """The id of the request that a gate or a run is part of."""
    if run := rows.get_run(key, with_state=False):
        return rows.load_origin(run.origin).request or run.root_id
    return Gate.objects.filter(pk=key).values_list("request", flat=True).first()


class Family:
    def __init__(self, request: Request) -> None:
        self.request = request

    @cached_property
    def gates(self) -> list[str]:
        if self.request.pk != self.request.root_id:
            return list(Gate.objects.of_requests([self.request]).values_list("pk", flat=True))
        found = (Gate.objects.filter(root_id=head, request=self.request.pk) for head in self.heads)
        return [key for gates in found for key in gates.values_list("pk", flat=True)]

    @cached_property
    def _walked(self) -> tuple[list[str], list[str], list[str]]:
        """Its heads, all its runs, and the branches that were forked from them."""
        heads = sorted({self.request.pk, self.request.current_run_id})
        runs, forks, level = list[str](), list[str](), list(heads)
        while level:
            runs += level
            following = []
            for some in in_parts(level):
                for entry in entries_about([f"run:{key}" for key in some]):
                    details = loads(entry.details)
                    # Corrections and retries are roots of their own, and only the log lists them all.
                    later = details.get({"request.corrected": "run", "run.retried": "retry"}.get(entry.action, ""))
                    if later and later not in heads:
                        heads.append(later)
                        following.append(later)
                    if entry.action == "run.forked" and details["mode"] == "branch":
                        forks.append(details["fork"])
                started = Child.objects.filter(dispatch__run__in=some).values("run_id")
                following += Run.objects.filter(pk__in=started, as_request=None).values_list("pk", flat=True)
            level = following
        return sorted(heads), runs, forks

    @property
    def heads(self) -> list[str]:
        """Its first run, its corrections and its retries, oldest first."""
        return self._walked[0]

    @property
    def runs(self) -> list[str]:
        return self._walked[1]

    def is_open(self) -> bool:
        """Also while it is being carried out, or is an item of something that is."""
        if self.request.outcome == outcomes.PENDING:
            return True
        for some in in_parts(self.runs):
            dispatches = [
                f"dispatch:{key}" for key in Dispatch.objects.filter(run__in=some).values_list("pk", flat=True)
            ]
            if Run.objects.filter(pk__in=some).exclude(status__in=TERMINAL).exists():
                return True
            if any(Job.objects.filter(pk__in=keys).exists() for keys in in_parts(dispatches)):
                return True
        above = [each.current_run_id for each in holds.with_those_above(self.request.parent)]
        return Run.objects.filter(pk__in=above).exclude(status__in=TERMINAL).exists() if above else False

    def must_wait(self) -> bool:
        """Whether it keeps its content although its period has passed."""
        return (
            holds.is_held(self.request)
            or self.request.items.filter(purged_at=None).exists()  # it has a copy of their data
            or self.is_open()
            or self._lends_steps()
            or self._can_be_redeemed()
        )

    def _lends_steps(self) -> bool:
        """A branch shows the steps that it took over from this request's own rows."""
        branches = Run.objects.filter(pk__in=self._walked[2], as_request__purged_at=None)
        return any(rows.load_origin(origin).copied for origin in branches.values_list("origin", flat=True))

    def _can_be_redeemed(self) -> bool:
        if self.request.outcome != outcomes.APPROVED or uses.of(self.request.pk):
            return False
        approval = Approval(story.whole(self.request))
        if rows.load_origin(approval.run.origin).by_form:  # no program waits for it
            return False
        return outbox.now_ms() < approval.expires_at * 1000 and approval.has_receipt()
