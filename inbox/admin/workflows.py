"""Workflow definitions: upload, versions and graphs."""

import codecs
import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action
from unfold.widgets import UnfoldAdminTextareaWidget

from identity.admin.base import actor, link
from inbox.admin import drawing
from inbox.admin.base import ReadOnlyAdmin, paged, when
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Refusal
from openwop_host.engine.parsing import parse_json, parse_yaml
from openwop_host.engine.values import loads
from openwop_host.runs import catalogue
from openwop_host.runs.models import Definition, Workflow

LARGEST_BYTES = 2**20
_CHANGES = {"created": _("%s is stored."), "updated": _("%s has a new version."), "unchanged": _("%s is unchanged.")}


class UploadForm(forms.Form):
    file = forms.FileField(label=_("A JSON or YAML file"), required=False)
    text = forms.CharField(
        label=_("Or paste the definition"),
        required=False,
        strip=False,
        widget=UnfoldAdminTextareaWidget({"rows": 18, "spellcheck": "false"}),
        help_text=_("An id that exists gets a new version. Runs that have begun keep theirs."),
    )

    def definition(self) -> Any:
        file, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if bool(file) == bool(text.strip()):
            raise Refusal("validation_error", str(_("Choose a file or paste a definition, but not both.")))
        source = file.read(LARGEST_BYTES + 1) if file else text.encode()
        if len(source) > LARGEST_BYTES:
            raise Refusal("validation_error", str(_("A definition can be at most 1 MiB.")))
        is_json = source.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
        return parse_json(source) if is_json else parse_yaml(source)


def _written(definition: Definition, member: str) -> str:
    return loads(definition.document)[member]


@admin.register(Workflow)
class WorkflowAdmin(ReadOnlyAdmin):
    list_display = ["workflow", "name", "version", "stored"]
    ordering = ["pk"]
    search_fields = ["id"]
    actions_list = ["upload"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        return Workflow.objects.select_related("current")

    @action(description=_("Upload a workflow"), url_path="upload", icon="upload")
    def upload(self, request: HttpRequest) -> HttpResponse:
        form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
        if form.is_valid():
            try:
                workflow = compile_workflow(form.definition())
                [change] = catalogue.store([workflow], actor_id=actor(request).pk)
            except Refusal as refusal:
                for fault in refusal.message.splitlines():
                    form.add_error(None, fault)
            else:
                messages.success(request, _CHANGES[change] % workflow.id)
                return redirect("admin:runs_workflow_change", workflow.id)
        return self.page(request, "upload", title=_("Upload a workflow"), form=form)

    def detail(self, request: HttpRequest, row: Workflow) -> HttpResponse:
        versions = Definition.objects.filter(workflow_id=row.pk).order_by("-created_at")
        shown = get_object_or_404(versions, digest=request.GET.get("version", row.current_id).replace("\0", ""))
        workflow, page = catalogue.compiled(shown.digest), paged(request, "page", versions)
        return self.page(
            request,
            "workflow",
            title=workflow.document["name"],
            row=row,
            shown=shown,
            document=workflow.document,
            graph=drawing.draw(workflow),
            source=json.dumps(workflow.shown_document(), indent=2, ensure_ascii=False),
            page=page,
            versions=[(each.digest, _written(each, "version"), when(each.created_at)) for each in page],
        )

    @admin.display(description=_("Workflow"))
    def workflow(self, row: Workflow) -> str:
        return link(reverse("admin:runs_workflow_change", args=[row.pk]), row.pk)

    @admin.display(description=_("Name"))
    def name(self, row: Workflow) -> str:
        return _written(row.current, "name")

    @admin.display(description=_("Version"))
    def version(self, row: Workflow) -> str:
        return _written(row.current, "version")

    @admin.display(description=_("Stored"))
    def stored(self, row: Workflow) -> str:
        return when(row.current.created_at)
