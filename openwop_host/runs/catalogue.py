"""Stored workflow definitions."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from identity import audit, sql
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import invalid
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.schemas import suggest
from openwop_host.engine.values import dumps, loads
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import models

_BUILT_INS = {path.stem: path for path in (Path(__file__).parent / "built_in").glob("*.yaml")}


class CurrentVersion(NamedTuple):
    digest: str
    dispatched: bool

    @property
    def workflow(self) -> Workflow:
        return compiled(self.digest)


def current(workflow_id: str) -> CurrentVersion | None:
    found = sql.fetch("SELECT current_id, dispatched FROM runs_workflow WHERE id = %s", [workflow_id])
    return CurrentVersion(*found[0]) if found else None


@lru_cache(maxsize=256)
def compiled(digest: str) -> Workflow:
    definition = models.Definition.objects.get(digest=digest)
    return compile_workflow(loads(definition.document), fixture=definition.fixture, stored=True)


def fixture_ids() -> list[str]:
    return list(models.Workflow.objects.filter(current__fixture=True).order_by("id").values_list("id", flat=True))


@transaction.atomic
def store(workflows: Sequence[Workflow], *, actor_id: int | None) -> list[str]:
    """Make these the current versions, all or none. Returns created, updated or unchanged for each."""
    for workflow in workflows:
        if workflow.id in _BUILT_INS:
            raise invalid("id", f"{workflow.id} is built in; choose another id")
        workflow.require(settings.INBOX_FAN_OUT)
    changes = [_put(workflow) for workflow in workflows]
    for workflow in workflows:
        _mark_workers(workflow)
    for workflow, (change, digest) in zip(workflows, changes, strict=True):
        if change != "unchanged":
            version = workflow.document["version"]
            audit.record(actor_id, f"workflow.{change}", f"workflow:{workflow.id}", version=version, digest=digest)
    return [change for change, _ in changes]


@transaction.atomic
def store_built_ins() -> None:
    for path in _BUILT_INS.values():
        _put(compile_workflow(parse_yaml(path.read_bytes())))


def _mark_workers(workflow: Workflow) -> None:
    for node in workflow.nodes.values():
        for worker_id in node.type.named_workers(workflow, node) if isinstance(node.type, Parent) else ():
            if not models.Workflow.objects.filter(id=worker_id).update(dispatched=True) and not workflow.fixture:
                hint = suggest(worker_id, models.Workflow.objects.values_list("id", flat=True)) or "; load it too"
                raise invalid(f"{workflow.id}.{node.field}", f"there is no workflow {worker_id}{hint}")


def _put(workflow: Workflow) -> tuple[str, str]:
    document = dumps(workflow.document)
    digest = hashlib.sha256(f"{workflow.fixture}:{document}".encode()).hexdigest()
    before = current(workflow.id)
    if before and before.digest == digest:
        return "unchanged", digest
    models.Definition.objects.get_or_create(
        digest=digest, defaults={"workflow_id": workflow.id, "fixture": workflow.fixture, "document": document}
    )
    models.Workflow.objects.update_or_create(id=workflow.id, defaults={"current_id": digest})
    return "updated" if before else "created", digest
