"""Stored workflow definitions."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from identity import audit, directory, encryption, sql
from openwop_host.engine import rules
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Fault, Refusal, invalid, refuse_faults
from openwop_host.engine.nodes.dispatch import Parent
from openwop_host.engine.parsing import parse_yaml
from openwop_host.engine.policy.model import Policy
from openwop_host.engine.schemas import suggest
from openwop_host.engine.state import TERMINAL
from openwop_host.engine.values import dumps, loads
from openwop_host.engine.workflow import EVERYONE, Node, Workflow
from openwop_host.runs import models, secrecy

_BUILT_INS = {path.stem: path for path in (Path(__file__).parent / "built_in").glob("*.yaml")}
# Given a workflow that has been stored, and the one that it replaces. Any fault undoes that. Set in `wiring`.
adopt: Callable[[Workflow, Workflow | None], list[Fault]] = lambda workflow, before: []  # noqa: E731


class CurrentVersion(NamedTuple):
    digest: str
    dispatched: bool
    switched_off: bool
    opened_to: str

    @property
    def workflow(self) -> Workflow:
        return compiled(self.digest)

    @property
    def startable_by(self) -> list[str]:
        """An admin's choice, or else the definition's."""
        return self.opened_to.split() or self.workflow.startable_by


def current(workflow_id: str) -> CurrentVersion | None:
    found = sql.fetch(
        "SELECT current_id, dispatched, switched_off, opened_to FROM runs_workflow WHERE id = %s", [workflow_id]
    )
    return CurrentVersion(*found[0]) if found else None


@lru_cache(maxsize=256)
def compiled(digest: str) -> Workflow:
    definition = models.Definition.objects.get(digest=digest)
    return compile_workflow(loads(encryption.reveal(definition.document)), fixture=definition.fixture, stored=True)


def policies() -> list[Policy]:
    """The current version of each."""
    workflows = map(compiled, models.Workflow.objects.order_by("id").values_list("current", flat=True))
    return [workflow.policy for workflow in workflows if workflow.policy]


def owned_by(account_id: int) -> list[str]:
    """The workflows whose current version has this person among its `owners`."""
    held = cache(partial(directory.holds_any, account_id))
    return [key for key, digest in sql.fetch("SELECT id, current_id FROM runs_workflow") if held(_owners(digest))]


@lru_cache(maxsize=8192)  # every page asks about every workflow, which may be more than `compiled` keeps
def _owners(digest: str) -> tuple[str, ...]:
    return tuple(compiled(digest).owners)


def is_built_in(workflow_id: str) -> bool:
    return workflow_id in _BUILT_INS


def asks(workflow: Workflow, node: Node, *, same_request: bool = False, above: tuple[str, ...] = ()) -> bool:
    """Whether a node's child runs may hold approval gates."""
    if not isinstance(node.type, Parent) or (same_request and node.type.starts_requests(workflow, node)):
        return False
    named = node.type.named_workers(workflow, node)  # none if the caller chooses
    return not named or any(has_steps(each, same_request=same_request, above=(*above, workflow.id)) for each in named)


def has_steps(workflow_id: str, *, same_request: bool, above: tuple[str, ...] = ()) -> bool:
    if workflow_id in above or not (stored := current(workflow_id)):
        return False
    workflow = stored.workflow
    below = (asks(workflow, node, same_request=same_request, above=above) for node in workflow.order)
    return bool(workflow.steps) or any(below)


def why_children_cannot_edit(workflow: Workflow, node: Node) -> str:
    return "" if workflow.fixture else rules.why_children_cannot_edit(workflow, node, partial(asks, workflow))


def rule_faults(workflow: Workflow) -> list[Fault]:
    """How a definition could lead to a wrong approval. That can depend on the workflows that it runs."""
    if not workflow.has_children:
        return _own_rule_faults(workflow)
    faults = [] if workflow.fixture else list(rules.faults(workflow, partial(asks, workflow)))
    for node in workflow.order:
        named = node.type.named_workers(workflow, node) if isinstance(node.type, Parent) else []
        children = [stored.workflow for stored in map(current, named) if stored]
        editors = [f"{child.id}.{gate.id}" for child in children for gate in child.steps if rules.edits_freely(gate)]
        if editors and (at_stake := why_children_cannot_edit(workflow, node)):
            faults.append(Fault(node.field, f"an edit at {editors[0]} could change {at_stake}. {rules.LIMIT_EDITS}"))
    return faults


@lru_cache(maxsize=256)
def _own_rule_faults(workflow: Workflow) -> list[Fault]:
    return [] if workflow.fixture else list(rules.faults(workflow, lambda node: False))


def unsafe() -> dict[str, list[Fault]]:
    """The stored workflows that cannot be started until they are mended."""
    current_versions = models.Workflow.objects.order_by("id").values_list("id", "current")
    return {name: faults for name, digest in current_versions if (faults := rule_faults(compiled(digest)))}


@transaction.atomic
def set_access(workflow_id: str, *, actor_id: int | None, refs: Sequence[str], switched_off: bool) -> None:
    """Say who may start a workflow. With no refs, its definition's `startableBy` counts again."""
    opened_to = []
    for ref in refs:
        if ref.lower() == EVERYONE:
            opened_to.append(EVERYONE)
        elif len(found := directory.bind_any(ref)) == 1:
            kind, key, usual = found[0]
            opened_to.append(f"user:{directory.members([key])[key].subject_id}" if kind == "user" else usual)
        else:
            raise invalid("refs", f"{ref} must name one person, group or role", reason="unknown_ref")
    changes = {"opened_to": " ".join(opened_to), "switched_off": switched_off, "opened_by_upgrade": False}
    if models.Workflow.objects.filter(id=workflow_id).exclude(**changes).update(**changes):
        audit.record(actor_id, "workflow.access_changed", f"workflow:{workflow_id}", refs=opened_to, off=switched_off)


@transaction.atomic
def switch(workflow_id: str, *, actor_id: int | None, off: bool) -> None:
    """Leaves who may start it as it is, even if some of them have gone."""
    stored = models.Workflow.objects.filter(id=workflow_id)
    if stored.exclude(switched_off=off).update(switched_off=off):
        refs = stored.get().opened_to.split()
        audit.record(actor_id, "workflow.access_changed", f"workflow:{workflow_id}", refs=refs, off=off)


def fixture_ids() -> list[str]:
    return list(models.Workflow.objects.filter(current__fixture=True).order_by("id").values_list("id", flat=True))


@transaction.atomic
def store(workflows: Sequence[Workflow], *, actor_id: int | None) -> list[str]:
    """Make these the current versions, all or none. Returns created, updated or unchanged for each."""
    for workflow in workflows:
        if workflow.id in _BUILT_INS:
            raise invalid("policy" if workflow.policy else "id", f"{workflow.id} is built in; choose another id")
        workflow.require(settings.INBOX_FAN_OUT)
    replaced = [stored.workflow if stored else None for stored in (current(workflow.id) for workflow in workflows)]
    changes = [_put(workflow) for workflow in workflows]
    for workflow, earlier in zip(workflows, replaced, strict=True):
        _mark_workers(workflow)
        named = f"{workflow.id}." if len(workflows) > 1 else ""
        faults = [*rule_faults(workflow), *adopt(workflow, earlier)]
        refuse_faults([fault._replace(field=named + fault.field) for fault in faults])
    for workflow, (change, digest) in zip(workflows, changes, strict=True):
        if change != "unchanged":
            version = workflow.document["version"]
            audit.record(actor_id, f"workflow.{change}", f"workflow:{workflow.id}", version=version, digest=digest)
    return [change for change, _ in changes]


def why_kept(workflow_id: str) -> str:
    """Why a workflow cannot be deleted. Empty if it can."""
    if is_built_in(workflow_id):
        return "it is built in"
    if models.Run.objects.filter(workflow_id=workflow_id).exists():
        return "it has been used, and its requests keep the rules that they were decided under"
    # An unfinished run of an earlier version may still start it.
    versions = models.Run.objects.exclude(status__in=TERMINAL).values_list("definition", flat=True).distinct()
    for parent in map(compiled, {*models.Workflow.objects.values_list("current", flat=True), *versions}):
        parents = ((node, node.type) for node in parent.order if isinstance(node.type, Parent))
        if parent.id != workflow_id and any(workflow_id in kind.named_workers(parent, node) for node, kind in parents):
            return f"the workflow {parent.id} runs it"
    return "a batch is about to run it" if models.Child.objects.filter(workflow_id=workflow_id).exists() else ""


@transaction.atomic
def delete(workflow_id: str, *, actor_id: int | None) -> None:
    """With all its versions. Only one that was never used."""
    if not (stored := models.Workflow.objects.select_for_update().filter(id=workflow_id).first()):
        raise Refusal("not_found", f"There is no workflow {workflow_id}.")
    if cause := why_kept(workflow_id):
        raise invalid("id", f"{workflow_id} cannot be deleted: {cause}. It can be switched off", reason="in_use")
    audit.record(actor_id, "workflow.deleted", f"workflow:{workflow_id}", digest=stored.current_id)
    stored.delete()
    models.Definition.objects.filter(workflow_id=workflow_id).delete()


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


def _text(workflow: Workflow) -> str:
    return f"{workflow.fixture}:{dumps(workflow.document)}"


def _put(workflow: Workflow) -> tuple[str, str]:
    text, document, before = _text(workflow), secrecy.stored_definition(workflow), current(workflow.id)
    is_secret = document.startswith(encryption.SEALED)
    digest = encryption.keyed_digest(text) if is_secret else hashlib.sha256(text.encode()).hexdigest()
    # A keyed digest changes with SECRET_KEY, though the definition is the same.
    if before and (before.digest == digest or (is_secret and _text(before.workflow) == text)):
        return "unchanged", before.digest
    models.Definition.objects.get_or_create(
        digest=digest, defaults={"workflow_id": workflow.id, "fixture": workflow.fixture, "document": document}
    )
    models.Workflow.objects.update_or_create(id=workflow.id, defaults={"current_id": digest})
    if workflow.startable_by:  # the upgrade's stand-in has served its purpose
        stand_in = models.Workflow.objects.filter(id=workflow.id, opened_by_upgrade=True)
        stand_in.update(opened_to="", opened_by_upgrade=False)
    return "updated" if before else "created", digest
