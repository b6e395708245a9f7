from collections.abc import Callable

from django.db import models, transaction

from openwop_host.engine.errors import Refusal
from openwop_host.engine.state import TERMINAL
from openwop_host.runs.models import Run
from openwop_host.runs.rows import RunRow


class IdempotencyRecord(models.Model):
    id = models.CharField(max_length=64, primary_key=True, help_text="A digest of the operation and the key.")
    request_digest = models.CharField(max_length=64)
    status = models.IntegerField()
    body = models.TextField()
    created_at = models.BigIntegerField(db_index=True)


class ScopedRunManager(models.Manager["ScopedRun"]):
    @transaction.atomic
    def start(self, scope_id: str, start: Callable[[], RunRow], *, alone: bool) -> RunRow:
        """With `alone`, which is `OpenWOP-Dedup: enforce`, only once every earlier run in the scope has ended."""
        if alone:
            scope = self.filter(scope_id=scope_id)
            # Racing creates queue on the row with no run, so the second sees the first.
            self.bulk_create([ScopedRun(scope_id=scope_id, run_id="")], ignore_conflicts=True)
            scope.select_for_update().get(run_id="")
            scope.filter(models.Exists(Run.objects.filter(pk=models.OuterRef("run_id"), status__in=TERMINAL))).delete()
            if scope.exclude(run_id="").exists():
                raise Refusal("run_already_active", "A run with this scopeId has not ended yet.", field="scopeId")
        run = start()
        self.get_or_create(scope_id=scope_id, run_id=run.id)  # a reference can lead to a run that is there already
        return run


class ScopedRun(models.Model):
    """A run that was created with a `scopeId`, and that may not have ended."""

    pk = models.CompositePrimaryKey("scope_id", "run_id")
    scope_id = models.CharField(max_length=256)
    run_id = models.CharField(max_length=32)

    objects = ScopedRunManager()
