"""Stores a draft, unless another admin has saved a version that its author has not seen."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from identity import authority
from inbox.policy_editor import merging, outline
from inbox.policy_editor.draft import Draft
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Fault, Refusal, refuse_faults
from openwop_host.engine.values import Json
from openwop_host.engine.workflow import Workflow
from openwop_host.policies import tables
from openwop_host.runs import catalogue, models


class Checked(NamedTuple):
    workflow: Workflow | None
    faults: list[Fault]


def source_of(digest: str) -> Json | None:
    """None if that version has been deleted, or is no policy."""
    policy = models.Definition.objects.filter(digest=digest).exists() and catalogue.compiled(digest).policy
    return policy.source if policy else None


def check(draft: Draft, document: Json) -> Checked:
    try:
        workflow = compile_workflow(document)
        assert workflow.policy
        refuse_faults(list(tables.missing_columns(workflow.policy)))
    except Refusal as refusal:
        return Checked(None, refusal.faults)
    if not draft.based_on and catalogue.current(workflow.id):
        return Checked(workflow, [Fault("policy", _("another policy or workflow has this id. Choose another"))])
    return Checked(workflow, [])


def catch_up(draft: Draft) -> list[outline.Change] | None:
    """Takes in what has been saved since the draft began, and returns that. None if nothing has."""
    current = catalogue.current(draft.document["policy"])
    if not draft.based_on or (current and current.digest == draft.based_on):
        return None
    base, theirs = source_of(draft.based_on), current and source_of(current.digest)
    if not (current and base and theirs):
        draft.based_on = ""
        return []
    draft.document, clashes = merging.merge(base, draft.document, theirs)
    draft.based_on, draft.clashes = current.digest, list(dict.fromkeys([*draft.clashes, *clashes]))
    return outline.changes(base, theirs)


def replaces_access(document: Json) -> bool:
    """Who may ask can also be set on a workflow's page. The later choice is the one that counts."""
    current = catalogue.current(document["policy"])
    return bool(current and current.opened_to and current.workflow.startable_by != document.get("startableBy", []))


def save(draft: Draft, workflow: Workflow, actor_id: int) -> str | None:
    """Created, updated or unchanged. None if the draft is not of the current version."""
    with authority.change():
        row = models.Workflow.objects.select_for_update().filter(pk=workflow.id).first()
        if (row.current_id if row else "") != draft.based_on:
            return None
        if row and replaces_access(draft.document):
            catalogue.set_access(row.pk, actor_id=actor_id, refs=[], switched_off=row.switched_off)
        return catalogue.store([workflow], actor_id=actor_id)[0]
