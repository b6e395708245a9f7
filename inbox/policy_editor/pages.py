"""The pages around the editor: the list, the ways to begin, and a policy's versions."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from identity.admin.base import Button, actor, page
from identity.admin.display import when
from identity.audit.models import Link
from identity.models import AuditEntry
from inbox import yaml_text
from inbox.admin import access
from inbox.admin.base import paged
from inbox.admin.workflows import UploadForm
from inbox.policy_editor import draft as drafts
from inbox.policy_editor import saving
from inbox.policy_editor.draft import Draft
from inbox.policy_editor.general_forms import free_id
from inbox.policy_editor.outline import changes
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy import document as documents
from openwop_host.engine.values import Json, loads
from openwop_host.engine.workflow import EVERYONE
from openwop_host.policies import starters
from openwop_host.runs import catalogue
from openwop_host.runs.models import Definition, Workflow

_BLANK = "blank"


def listing(request: HttpRequest) -> HttpResponse:
    policies, unsaved = catalogue.policies(), drafts.kept(actor(request), "")
    stored = Workflow.objects.in_bulk([policy.id for policy in policies])
    rows = [
        (policy, row, access.who_may_start(row), drafts.kept(actor(request), policy.id))
        for policy in sorted(policies, key=lambda policy: policy.name.casefold())
        if (row := stored.get(policy.id))
    ]
    if not rows:
        return new(request)
    add = Button(_("New policy"), reverse("policies:new"), "primary")
    return page(request, "policy_editor/list.html", rows=rows, unsaved=unsaved, buttons=[add])


def new(request: HttpRequest) -> HttpResponse:
    chosen = request.POST.get("from", "")
    form = UploadForm(request.POST, request.FILES) if chosen == "yaml" else UploadForm()
    form.fields["text"].widget.attrs["rows"], form.fields["text"].help_text = 10, ""
    if chosen == _BLANK:
        return _start(request, {"policy": free_id(""), "startableBy": [EVERYONE], "fields": {}, "steps": []})
    if chosen in starters.NAMES:
        return _start(request, starters.read(chosen) | {"policy": free_id(chosen)})
    if form.is_valid():
        try:
            return _import(request, form.definition())
        except Refusal as refusal:
            for fault in refusal.message.splitlines():
                form.add_error("file" if request.FILES else "text", fault.removeprefix("body: ") + ".")
    return page(
        request,
        "policy_editor/new.html",
        title=_("New policy") if request.path == reverse("policies:new") else "",
        starters=[(name, starters.read(name)) for name in starters.NAMES],
        unsaved=drafts.kept(actor(request), ""),
        form=form,
    )


def _import(request: HttpRequest, document: Any) -> HttpResponse:
    if not documents.is_policy(document):
        raise Refusal("validation_error", _("A policy begins with a line such as “policy: invoice”. This has none"))
    current = catalogue.current(documents.read(document).id)
    if current and current.workflow.policy:
        messages.info(request, _("There is a policy with this id. Saving makes this its next version."))
        return _start(request, document, current.digest)
    return _start(request, document)


def _start(request: HttpRequest, document: Json, based_on: str = "", query: str = "") -> HttpResponse:
    policy_id = document["policy"] if based_on else ""
    if earlier := drafts.kept(actor(request), policy_id):
        saving.catch_up(earlier)  # or going back to it would undo what others have saved since
    drafts.keep(actor(request), policy_id, Draft(document, based_on, undo=earlier.document if earlier else None))
    return redirect(reverse("policies:edit", args=[policy_id]) + query if based_on else "policies:draft")


def buttons(policy_id: str) -> list[Button]:
    if not (current := catalogue.current(policy_id)):
        return []

    def action(name: str, text: str) -> Button:
        return Button(text, reverse(f"admin:runs_workflow_{name}", args=[policy_id]))

    more = [
        Button(_("Its requests"), reverse("admin:runs_run_changelist", query={"q": policy_id})),
        action("switch_on", _("Switch on")) if current.switched_off else action("switch_off", _("Switch off")),
        action("delete", _("Delete")),
    ]
    return [Button(_("Versions"), reverse("policies:versions", args=[policy_id])), Button(_("More"), "", menu=more)]


def download(document: Json) -> HttpResponse:
    response = HttpResponse(yaml_text.write(document), content_type="application/yaml; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, f"{document['policy']}.yaml") or ""
    return response


def _savers(policy_id: str) -> dict[str, Any]:
    """Who last saved each version, as far as the audit log says."""
    target, actions = f"workflow:{policy_id}", ("workflow.created", "workflow.updated")
    chained = list(Link.objects.filter(target=target).values_list("entry_id", flat=True))
    last = Link.objects.order_by("-sequence").values_list("entry_id", flat=True).first() or 0
    entries = AuditEntry.objects.filter(target=target, action__in=actions).select_related("actor").order_by("pk")
    both = [*entries.filter(pk__in=chained), *entries.filter(pk__gt=last)]  # only the chain has an index
    return {loads(entry.details).get("digest"): entry.actor for entry in both}


def versions(request: HttpRequest, policy_id: str) -> HttpResponse:
    stored = Definition.objects.filter(workflow_id=policy_id).order_by("created_at").values_list("digest", "created_at")
    if not ((current := catalogue.current(policy_id)) and current.workflow.policy):
        raise Http404
    digests = [digest for digest, _at in stored]

    def source(digest: str) -> Json:
        if not (found := digest in digests and saving.source_of(digest)):
            raise Http404
        return found

    if request.method == "POST":
        return _start(request, source(request.POST.get("restore", "")), current.digest, "?check")
    if "export" in request.GET:
        return download(source(request.GET["export"]))
    policies = [digest for digest in digests if catalogue.compiled(digest).policy]
    newer = request.GET.get("to", current.digest)
    after = source(newer)
    older = request.GET.get("from") or policies[max(policies.index(newer) - 1, 0)]
    savers, numbers = _savers(policy_id), {digest: number for number, digest in enumerate(digests, 1)}
    rows = [(d, numbers[d], when(at), savers.get(d)) for d, at in reversed(stored) if d in policies]
    return page(
        request,
        "policy_editor/versions.html",
        title=_("Versions of %s") % current.workflow.policy.name,
        buttons=[Button(_("Edit"), reverse("policies:edit", args=[policy_id]))],
        rows=rows,
        page=paged(request, "page", rows),
        current=current,
        older=older,
        newer=newer,
        changes=changes(source(older), after),
        lines=yaml_text.difference(source(older), after),
    )
