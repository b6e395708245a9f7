"""Stored workflows, runs and their gates. Times are milliseconds since 1970, and JSON is kept as text.

Text keeps the order of keys and the spelling of numbers, which PostgreSQL's jsonb would not. The hot path
uses SQL (see `rows`). Indexes are few on purpose: each one costs every approval a page write.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

from django.contrib.auth.models import Group, Permission
from django.db import models
from django.db.models.expressions import RawSQL
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from identity.models import Account, Role
from openwop_host.engine.tally import GRANTS
from openwop_host.runs import eligibility, searching
from openwop_host.runs.large_values import MarkedTextField
from openwop_host.runs.rows import GATES, GateRow, RunRow


class Definition(models.Model):
    """One version of a workflow. It never changes, so a run keeps the one that it started with."""

    digest = models.CharField(max_length=64, primary_key=True)
    workflow_id = models.CharField(max_length=128)
    fixture = models.BooleanField()
    document = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class Workflow(models.Model):
    id = models.CharField(max_length=128, primary_key=True)
    current = models.ForeignKey(Definition, models.PROTECT, related_name="+")
    dispatched = models.BooleanField(default=False, help_text="Another workflow has named it as a child.")
    switched_off = models.BooleanField(db_default=False, help_text="It cannot be started directly.")
    opened_to = models.TextField(db_default="", help_text="Refs that an admin set in place of its startableBy.")
    opened_by_upgrade = models.BooleanField(db_default=False, help_text="To everyone, and no admin has looked since.")


USUAL_STATUSES = ("waiting-approval", "completed")
# Repeating it in a query tells the planner that the index has the rows.
HAS_RARE_STATUS = ~models.Q(status=USUAL_STATUSES[0]) & ~models.Q(status=USUAL_STATUSES[1])


class Run(models.Model):
    id = models.CharField(max_length=32, primary_key=True)  # sorts by time of creation
    workflow_id = models.CharField(max_length=128)
    definition = models.ForeignKey(Definition, models.PROTECT, related_name="+", db_index=False)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    root_id = models.CharField(max_length=32)
    root_workflow_id = models.CharField(max_length=128)
    lineage = models.TextField(help_text="The dispatches above a child, from the root down, each followed by /.")
    origin = models.TextField(help_text="An `Origin`, as JSON.")
    status = models.CharField(max_length=20)
    sequence = models.IntegerField(help_text="Of the last event that the state has taken in.")
    state = MarkedTextField()  # last, because SQLite must page through it to reach any later column

    class Meta:
        indexes = [
            models.Index(fields=["owner", "id", "workflow_id"], name="run_by_owner"),
            # Partial, so that a plain approval never writes to it.
            models.Index(fields=["status", "id", "owner"], condition=HAS_RARE_STATUS, name="run_by_rare_status"),
        ]


class RequestQuerySet(models.QuerySet["Request"]):
    def named(self, reference: str) -> Self:
        return self.filter(reference=reference).exclude(reference="")  # which tells the planner that the index has it

    def to_correct(self, person: int) -> Self:
        return self.filter(models.Q(owner=person) | models.Q(asker=person), sent_back_at__isnull=False)


class Request(models.Model):
    """One thing asked for: a root run with its descendants, or an item of a batch with its own. See `outcomes`."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="as_request")
    root_id = models.CharField(max_length=32)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="items", db_index=False)
    workflow_id = models.CharField(max_length=128)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    asker = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)  # requestedBy, or the owner
    reference = models.CharField(max_length=200, help_text="The owner's own name for it, or empty.")
    outcome = models.CharField(max_length=20)
    created_at = models.BigIntegerField()
    decided_at = models.BigIntegerField(null=True)
    corrected_by = models.CharField(max_length=32, db_default="", help_text="The root run of its last correction.")
    sent_back_at = models.BigIntegerField(null=True, help_text="While its run has ended, and it awaits a correction.")
    purged_at = models.BigIntegerField(null=True, help_text="When it lost its content, and became a stub.")
    title = models.TextField()

    objects = RequestQuerySet.as_manager()

    class Meta:
        # Partial, so that a plain request writes to none.
        indexes = [
            models.Index(fields=["parent"], condition=models.Q(parent__isnull=False), name="request_items"),
            models.Index(fields=["owner"], condition=models.Q(sent_back_at__isnull=False), name="request_sent_back"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["reference", "owner", "workflow_id"], condition=~models.Q(reference=""), name="one_reference"
            )
        ]

    @property
    def current_run_id(self) -> str:
        """The run whose definition, inputs and steps count."""
        return self.corrected_by or self.run_id


class PinnedRef(models.Model):
    """Whom an email address meant when a run began."""

    pk = models.CompositePrimaryKey("run", "email")
    run = models.ForeignKey(Run, models.PROTECT, related_name="+", db_index=False)
    email = models.CharField(max_length=254)
    person = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)


class Event(models.Model):
    pk = models.CompositePrimaryKey("run", "sequence")
    run = models.ForeignKey(Run, models.PROTECT, related_name="events", db_index=False)
    sequence = models.IntegerField()
    type = models.CharField(max_length=64)
    at = models.BigIntegerField()
    node_id = models.CharField(max_length=128, null=True)  # noqa: DJ001
    cause = models.IntegerField(null=True)
    payload = MarkedTextField()
    private = MarkedTextField()


class LargeValue(models.Model):
    """See `large_values`."""

    pk = models.CompositePrimaryKey("run", "number")
    run = models.ForeignKey(Run, models.CASCADE, related_name="large_values", db_index=False)
    number = models.IntegerField()
    size = models.IntegerField(help_text="The length of its text.")
    text = models.TextField()


class Dispatch(models.Model):
    """One turn's children, and how far they have come."""

    id = models.CharField(max_length=48, primary_key=True)
    run = models.ForeignKey(Run, models.PROTECT, related_name="dispatches")
    node_id = models.CharField(max_length=128)
    activation = models.IntegerField()
    total = models.IntegerField()
    started = models.IntegerField()
    completed = models.IntegerField()
    bad = models.IntegerField()
    closed = models.BooleanField()
    abandoned = models.CharField(max_length=20, help_text="An outcome, while running children await cancelling.")
    brief = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(abandoned__gt=""), name="abandoned_dispatches")]


class Child(models.Model):
    pk = models.CompositePrimaryKey("dispatch", "position")
    dispatch = models.ForeignKey(Dispatch, models.PROTECT, related_name="children", db_index=False)
    position = models.IntegerField()
    workflow_id = models.CharField(max_length=128)
    run_id = models.CharField(max_length=32, help_text="Empty while it is queued.")
    ended = models.IntegerField(help_text="Its place in the order of endings; 0 until then, -1 if after the join.")
    item = models.TextField()
    report = models.TextField()


class _IsLive(models.Func):
    output_field = models.BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        text, params = eligibility.live(*(compiler.compile(column)[0] for column in self.get_source_expressions()))
        return f"({text})", params


def is_live() -> models.Q:
    return models.Q(_IsLive("deadline", "lineage"))


def is_open() -> models.Q:
    return is_live() & models.Q(outcome="")


def listed(values: Iterable[str | int]) -> Any:
    """For `__in`, with any number of values. A few are spelt out, so that the planner knows how rare they are."""
    each = list(values)
    return RawSQL(*searching.listed(each)) if len(each) > 100 else each


class GateQuerySet(models.QuerySet["Gate"]):
    def open(self) -> Self:
        return self.filter(is_open())

    def with_ids(self, ids: Iterable[str]) -> Self:
        return self.filter(pk__in=listed(ids))

    def granted(self) -> Self:
        return self.filter(outcome__in=GRANTS)

    def under(self, run: RunRow) -> Self:
        """Those of a run and of all its descendants."""
        below = models.Q(lineage__startswith=f"{run.lineage}{run.id}-")
        return self.filter(models.Q(run=run.id) | below, root_id=run.root_id)

    def of_requests(self, requests: Iterable[Request]) -> Self:
        found = list(requests)
        roots = [each.pk for each in found if each.pk == each.root_id]
        items = [each.pk for each in found if each.pk != each.root_id or each.corrected_by]  # in other runs' trees
        is_root = models.Q(request=models.F("root_id"))
        return self.filter(is_root & models.Q(root_id__in=roots) | ~is_root & models.Q(request__in=items))

    def rows(self) -> list[GateRow]:
        return [GateRow(*values) for values in self.values_list(*GATES.names)]


class Gate(models.Model):
    """An interrupt, open or closed. It holds only the shown form of sensitive values."""

    id = models.CharField(max_length=48, primary_key=True)
    run = models.ForeignKey(Run, models.PROTECT, related_name="gates", db_index=False)
    root_id = models.CharField(max_length=32)
    root_workflow_id = models.CharField(max_length=128)
    lineage = models.TextField()
    node_id = models.CharField(max_length=128)
    kind = models.CharField(max_length=20)
    title = models.TextField()
    opened_at = models.BigIntegerField()
    deadline = models.BigIntegerField(null=True)
    sort_key = models.CharField(max_length=64, help_text="Soonest deadline first, then oldest first.")
    reach = models.TextField(help_text="A `Reach`, as JSON.")
    barred = models.TextField(help_text="Requesters and those whose vote stands, as ,id,id,")
    version = models.IntegerField()
    accepts = models.IntegerField()
    outcome = models.CharField(max_length=20, help_text="Empty while the gate is open.")
    closed_at = models.BigIntegerField(null=True)
    revision = models.IntegerField(help_text="Orders the questions and decisions of one run tree.")
    batch = models.CharField(max_length=32, db_default="", help_text="Its root's id, if it is one child of several.")
    asker = models.BigIntegerField(db_default=0, help_text="The account in requestedBy, or else the run's owner.")
    amount_key = models.CharField(max_length=49, db_default="", help_text="See `searching`.")
    request = models.ForeignKey(Request, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    lapsed = models.BooleanField(db_default=False, help_text="A later round has taken its place.")
    search = models.TextField(db_default="", help_text="See `searching`.")
    extras = models.TextField()
    eligible_then = models.TextField(help_text="The ids of those who could decide when it was decided.")
    edited = models.TextField(help_text="The data after the last edit, or empty.")
    interrupt = MarkedTextField(help_text="The protocol's payload.")

    objects = GateQuerySet.as_manager()

    class Meta:
        verbose_name = "approval"
        indexes = [
            models.Index(fields=["root_id", "revision"], name="gate_by_tree"),
            models.Index(fields=["request"], condition=~models.Q(request=models.F("root_id")), name="gate_by_item"),
            models.Index(
                fields=["amount_key", "id"], condition=models.Q(outcome="", amount_key__gt=""), name="open_by_amount"
            ),
        ]
        permissions = [
            ("decide_gate", "May decide the gate"),
            ("watch_gate", "Is kept informed of the gate"),
            ("await_gate", "Has voted, and waits for others"),
        ]

    @cached_property
    def row(self) -> GateRow:
        return GateRow(*GATES.values(self))


class EligibleSet(models.Model):
    """See `eligible_sets`."""

    digest = models.CharField(max_length=64, primary_key=True)
    people = models.TextField(help_text="Their ids, as a JSON list.")


class Batch(models.Model):
    """A root whose children wait at gates. This spares a list from reading the root's state, which may be large."""

    id = models.CharField(max_length=32, primary_key=True)
    title = models.TextField()
    search = models.TextField()


class RequestedGate(models.Model):
    """Puts a gate in a requester's own list, for good. A service has no such list, so its gates cost no row."""

    pk = models.CompositePrimaryKey("person", "gate")
    person = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)
    gate = models.ForeignKey(Gate, models.CASCADE, related_name="+", db_index=False)
    batch = models.CharField(max_length=32)


class Grant(models.Model):
    """Puts an open gate in the inboxes of whoever holds a ref. Deleted when the gate closes."""

    content_object = models.ForeignKey(Gate, models.CASCADE, related_name="+", db_index=False)
    permission = models.ForeignKey(Permission, models.CASCADE, related_name="+", db_index=False)
    sort_key = models.CharField(max_length=64)
    batch = models.CharField(max_length=32, db_default="")  # indexed, so a list skips a batch without reading its gates

    class Meta:
        abstract = True


class UserGrant(Grant):
    user = models.ForeignKey(Account, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "permission", "sort_key", "batch"], name="user_inbox")]


class GroupGrant(Grant):
    group = models.ForeignKey(Group, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["group", "permission", "sort_key", "batch"], name="group_inbox")]


class RoleGrant(Grant):
    role = models.ForeignKey(Role, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "permission", "sort_key", "batch"], name="role_inbox")]


class UserPermission(UserObjectPermissionBase):
    """The grants as django-guardian reads them. It knows only users and groups, so this database view and the next
    count a role's grant for each holder of the role. Membership stays live, and nothing is copied."""

    pk = models.CompositePrimaryKey("user", "permission", "content_object")
    user = models.ForeignKey(Account, models.DO_NOTHING)
    permission = models.ForeignKey(Permission, models.DO_NOTHING)
    content_object = models.ForeignKey(Gate, models.DO_NOTHING)

    class Meta:
        managed = False


class GroupPermission(GroupObjectPermissionBase):
    pk = models.CompositePrimaryKey("group", "permission", "content_object")
    group = models.ForeignKey(Group, models.DO_NOTHING)
    permission = models.ForeignKey(Permission, models.DO_NOTHING)
    content_object = models.ForeignKey(Gate, models.DO_NOTHING)

    class Meta:
        managed = False


class Vote(models.Model):
    """Append-only. `record` is the vote as clients see it, with the names that held at the time."""

    gate = models.ForeignKey(Gate, models.PROTECT, related_name="votes", db_index=False)
    voter = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    on_behalf_of = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    version = models.IntegerField()
    override = models.BooleanField()
    record = models.TextField()
    edited = models.TextField(help_text="The data that an edit-accept put forward, or empty.")

    class Meta:
        indexes = [
            models.Index(fields=["voter", "id"], name="vote_by_voter"),
            models.Index(
                fields=["on_behalf_of", "id"], condition=models.Q(on_behalf_of__isnull=False), name="vote_by_cover"
            ),
        ]
        # The lock on the run tree already settles races; this holds even if a caller forgets to take it.
        constraints = [models.UniqueConstraint(fields=["gate", "voter", "version", "override"], name="one_vote_each")]
