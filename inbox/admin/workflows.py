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

from identity import authority
from identity.admin.base import Button, action, actor
from identity.admin.display import badge, link, when
from inbox.admin import access, drawing
from inbox.admin.base import ReadOnlyAdmin, paged, refusal_as_error
from openwop_host.engine.compiler import compile_workflow
from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.parsing import parse_json, parse_yaml
from openwop_host.policies import loading
from openwop_host.runs import catalogue, searching
from openwop_host.runs.models import Definition, Workflow

LARGEST_BYTES = 2**20
_CHANGES = {"created": _("%s is stored."), "updated": _("%s has a new version."), "unchanged": _("%s is unchanged.")}


class UploadForm(forms.Form):
    file = forms.FileField(label=_("A JSON or YAML file"), required=False)
    text = forms.CharField(
        label=_("Or paste the definition"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 18, "spellcheck": "false"}),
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
    return catalogue.compiled(definition.pk).document[member]


def _link(row: Workflow) -> str:
    return link(reverse("admin:runs_workflow_change", args=[row.pk]), _written(row.current, "name"))


def needing_attention() -> tuple[list[tuple[str, list[Fault]]], list[str]]:
    """Links to the unsafe workflows, with their faults, and to those that the upgrade opened to everyone."""
    unsafe, stored = catalogue.unsafe(), Workflow.objects.select_related("current").order_by("pk")
    opened = [_link(row) for row in stored.filter(opened_by_upgrade=True)]
    return [(_link(row), unsafe[row.pk]) for row in stored.filter(pk__in=unsafe)], opened


class StateFilter(admin.SimpleListFilter):
    title = _("State")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("unsafe", _("Unsafe")), ("review", _("To review")), ("off", _("Switched off"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Workflow]) -> QuerySet[Workflow]:
        match self.value():
            case "unsafe":
                return queryset.filter(pk__in=catalogue.unsafe())
            case "review":
                return queryset.filter(opened_by_upgrade=True)
            case "off":
                return queryset.filter(switched_off=True)
        return queryset


@admin.register(Workflow)
class WorkflowAdmin(ReadOnlyAdmin):
    list_display = ["workflow", "id", "starters", "state", "version", "stored"]
    ordering = ["pk"]
    search_fields = ["id"]
    search_help_text = _("Name or id")
    list_filter = [StateFilter]
    actions_list = ["upload"]
    actions_detail = ["switch_off", "switch_on", "delete"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workflow]:
        return Workflow.objects.select_related("current")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        words = searching.fold(search_term).split()
        texts = {row.pk: searching.fold(f"{row.pk} {_written(row.current, 'name')}") for row in queryset if words}
        found = [pk for pk, text in texts.items() if all(word in text for word in words)]
        return queryset.filter(pk__in=found) if words else queryset, False

    @action(_("Upload a workflow"), tone="primary")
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
                for warning in loading.warnings(workflow):
                    messages.warning(request, f"{warning}.")
                messages.success(request, _CHANGES[change] % workflow.id)
                return redirect("admin:runs_workflow_change", workflow.id)
        return self.page(request, "form_page", title=_("Upload a workflow"), form=form, button=_("Check and store"))

    def has_switch_off_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not self.row(request, object_id).switched_off

    def has_switch_on_permission(self, request: HttpRequest, object_id: str) -> bool:
        return bool(self.row(request, object_id).switched_off)

    def way_back(self, request: HttpRequest) -> str:
        """A policy's own page is its editor."""
        named = request.resolver_match and request.resolver_match.kwargs.get("object_id")
        is_policy = named and (current := catalogue.current(named)) and current.workflow.policy
        return reverse("policies:edit", args=[named]) if is_policy else super().way_back(request)

    @action(_("Switch off"), permissions=["switch_off"])
    def switch_off(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.confirm(
            request,
            lambda: catalogue.switch(object_id, actor_id=actor(request).pk, off=True),
            title=_("Switch off %s?") % _written(self.row(request, object_id).current, "name"),
            text=_("Then nobody can start it, not even a service. Requests under way go on."),
            button=_("Switch off"),
            done=_("Switched off."),
        )

    @action(_("Switch on"), permissions=["switch_on"])
    def switch_on(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self.confirm(
            request,
            lambda: catalogue.switch(object_id, actor_id=actor(request).pk, off=False),
            title=_("Switch on %s?") % _written(self.row(request, object_id).current, "name"),
            text=_("Those who could start it before can do so again."),
            button=_("Switch on"),
            done=_("Switched on."),
        )

    @action(_("Delete"), tone="danger")
    def delete(self, request: HttpRequest, object_id: str) -> HttpResponse:
        workflow = catalogue.compiled(self.row(request, object_id).current_id)
        name = workflow.document["name"]
        if cause := catalogue.why_kept(object_id):
            words = _("%(name)s cannot be deleted: %(cause)s. It can be switched off.")
            messages.warning(request, words % {"name": name, "cause": cause})
            return redirect(self.way_back(request))

        @refusal_as_error()
        def delete() -> None:
            catalogue.delete(object_id, actor_id=actor(request).pk)

        return self.confirm(
            request,
            delete,
            title=_("Delete %s?") % name,
            text=_("It has never been used. All its versions go with it, for good."),
            button=_("Delete"),
            tone="danger solid",
            done=_("%s is deleted.") % name,
            after=reverse("policies:list") if workflow.policy else self.list_url,
        )

    def detail(self, request: HttpRequest, row: Workflow) -> HttpResponse:
        form = access.AccessForm(row, None)
        if request.method == "POST":
            with authority.change():
                form = access.AccessForm(self.row(request, row.pk), request.POST)
                if form.is_valid():
                    off = form.cleaned_data["switched_off"]
                    catalogue.set_access(row.pk, actor_id=actor(request).pk, refs=form.refs, switched_off=off)
                    messages.success(request, _("Saved."))
                    return redirect(request.path)
        versions = Definition.objects.filter(workflow_id=row.pk).order_by("-created_at")
        shown = get_object_or_404(versions, digest=request.GET.get("version", row.current_id))
        workflow, page = catalogue.compiled(shown.digest), paged(request, "page", versions)
        is_policy = catalogue.compiled(row.current_id).policy
        facts = [
            (_("State"), self.state(row)),
            (_("Who may start it"), access.who_may_start(row)),
            (_("Id"), row.pk),
            (_("Version"), workflow.document["version"]),
            (_("Description"), workflow.document.get("description")),
            (_("See also"), link(reverse("admin:runs_run_changelist", query={"q": row.pk}), _("Its runs"))),
        ]
        return self.page(
            request,
            "workflow",
            "operations",
            title=workflow.document["name"],
            buttons=[Button(_("Edit"), self.way_back(request), "primary")] * bool(is_policy)
            + self.row_buttons(request, row),
            row=row,
            shown=shown,
            form=form,
            facts=[fact for fact in facts if fact[1]],
            faults=catalogue.rule_faults(workflow),
            graph=drawing.draw(workflow),
            source=json.dumps(
                workflow.policy.source if workflow.policy else workflow.shown_document(), indent=2, ensure_ascii=False
            ),
            page=page,
            versions=[(each.digest, _written(each, "version"), when(each.created_at)) for each in page],
        )

    @admin.display(description=_("Workflow"))
    def workflow(self, row: Workflow) -> str:
        return _link(row)

    @admin.display(description=_("Who may start it"))
    def starters(self, row: Workflow) -> Any:
        return access.who_may_start(row)

    @admin.display(description=_("State"))
    def state(self, row: Workflow) -> str:
        if row.switched_off:
            return badge(_("Switched off"))
        if catalogue.rule_faults(catalogue.compiled(row.current_id)):
            return badge(_("Unsafe"), "danger")
        if row.opened_by_upgrade:
            return badge(_("To review"), "warning")
        return badge(_("Built in"), "info") if catalogue.is_built_in(row.pk) else badge(_("On"), "success")

    @admin.display(description=_("Version"))
    def version(self, row: Workflow) -> str:
        return _written(row.current, "version")

    @admin.display(description=_("Stored"))
    def stored(self, row: Workflow) -> str:
        return when(row.current.created_at)
