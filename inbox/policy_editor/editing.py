"""The editor's page. Every button posts the whole of it here, and gets the whole of it back."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from msgspec import structs

from identity import actions, authority
from identity.admin.base import actor, page
from identity.models import Group, Role
from inbox import yaml_text
from inbox.fields.picker import PickerField
from inbox.items import caller_of
from inbox.policy_editor import checks, pages, parts, saving
from inbox.policy_editor import draft as drafts
from inbox.policy_editor.controls import to_be
from inbox.policy_editor.draft import Draft
from inbox.policy_editor.editor import Editor
from inbox.policy_editor.field_form import TYPES
from inbox.policy_editor.outline import Outline, changes
from inbox.policy_forms import route_preview
from inbox.policy_forms.forms import PolicyForm
from openwop_host.engine.errors import Fault, Refusal
from openwop_host.engine.values import Json, dumps
from openwop_host.engine.workflow import Workflow
from openwop_host.runs import catalogue


def edit(request: HttpRequest, policy_id: str = "") -> HttpResponse:
    if request.method != "POST":
        return _begin(request, policy_id)
    editor = Editor(drafts.read(request.POST.get("draft", "")), request.POST)
    verb, *words = request.POST.get("do", "").split()[:3] or ["refresh"]
    if verb == "discard":
        drafts.forget(actor(request), policy_id)
        return redirect(request.path if policy_id and catalogue.current(policy_id) else "policies:list")
    went_on = editor.do(verb, *words)
    if editor.is_readable:
        _keep(request, policy_id, structs.replace(editor.draft, document=editor.document, undo=None))
    if verb == "export" and went_on:
        return pages.download(editor.document)
    notes = _fill(request, words[0]) if verb == "fill" and words else {}
    if went_on and (verb in ("check", "save") or (verb == "fill" and "checking" in request.POST)):
        return _check(request, policy_id, editor, notes, save=verb == "save")
    return _show(request, policy_id, editor, notes)


def _begin(request: HttpRequest, policy_id: str) -> HttpResponse:
    draft = drafts.kept(actor(request), policy_id)
    if not draft and not policy_id:
        return redirect("policies:new")
    if not draft:
        if not ((current := catalogue.current(policy_id)) and current.workflow.policy):
            raise Http404
        draft = Draft(parts.copy(current.workflow.policy.source), current.digest)
    editor = Editor(draft)
    if "check" in request.GET:
        return _check(request, policy_id, editor, {})
    if not policy_id and "name" not in draft.document:
        editor.open(parts.Part(parts.ABOUT))
    if draft.undo:
        editor.told = _("This took the place of changes that you had not saved.")
    return _show(request, policy_id, editor, {})


def _is_changed(draft: Draft, document: Json) -> bool:
    return dumps(document) != dumps(saving.source_of(draft.based_on))


def _keep(request: HttpRequest, policy_id: str, draft: Draft) -> None:
    if _is_changed(draft, draft.document):
        drafts.keep(actor(request), policy_id, draft)
    else:
        drafts.forget(actor(request), policy_id)


def _fill(request: HttpRequest, ref: str) -> Json:
    """Puts people in a group or a role, which is made if need be. Returns what to say beside its picker."""
    if not (party := to_be(ref)):
        return {}
    kind, _colon, key = ref.partition(":")
    model: Any = Group if kind == "group" else Role
    field, admin = (
        PickerField(kinds=["user"], error_messages={"required": _("Choose at least one person.")}),
        actor(request),
    )
    try:
        people = [each.row() for each in field.clean(field.widget.value_from_datadict(request.POST, {}, f"fill-{ref}"))]
        with authority.change():
            row = model.objects.filter(key=key).first() or actions.create_keyed(
                model, actor=admin, key=key, label=party.name
            )
            if kind == "group":
                actions.add_members(actor=admin, memberships=[(row, person) for person in people])
            else:
                actions.grant_roles(actor=admin, grants=[(row, person) for person in people])
    except ValidationError as error:
        return {"unfilled": ref, "unfilled_because": " ".join(error.messages)}
    return {"filled": _("%(name)s now has %(people)s.") % {"name": row.label, "people": ", ".join(map(str, people))}}


def _page(request: HttpRequest, template: str, policy_id: str, editor: Editor, **context: Any) -> HttpResponse:
    return page(
        request,
        f"policy_editor/{template}.html",
        title=editor.document.get("name") or policy_id or _("New policy"),
        buttons=pages.buttons(policy_id),
        current=catalogue.current(policy_id),
        editor=editor,
        draft=editor.draft,
        **context,
    )


def _gaps(request: HttpRequest, workflow: Workflow | None) -> list[checks.Gap]:
    """The first that is about a group or a role has the picker that fills it."""
    found, offered = checks.gaps(workflow) if workflow else [], set[str]()
    for position, gap in enumerate(found):
        if gap.ref and gap.ref not in offered:
            offered.add(gap.ref)
            found[position] = gap._replace(picker=checks.picker_for(gap.ref, request.POST))
    return found


def _show(
    request: HttpRequest, policy_id: str, editor: Editor, notes: Json, refused: list[Fault] | None = None
) -> HttpResponse:
    document = editor.document
    outline, checked = Outline(document), saving.check(editor.draft, document)
    cards = editor.cards(outline, refused or checked.faults, _gaps(request, checked.workflow))
    return _page(
        request,
        "editor",
        policy_id,
        editor,
        cards=cards,
        types=TYPES.items(),
        is_changed=_is_changed(editor.draft, document),
        **_trial(request, outline),
        **notes,
    )


class RequesterForm(forms.Form):
    requester = PickerField(label=gettext_lazy("Who asks"), kinds=["user"], multiple=False)


def _trial(request: HttpRequest, outline: Outline) -> Json:
    is_tried = "trial-requester" in request.POST
    asking = RequesterForm(request.POST if is_tried else {"trial-requester": actor(request).ref}, prefix="trial")
    person = asking.cleaned_data["requester"] if asking.is_valid() else None
    asking.errors.clear()
    if not (policy := outline.form):
        return {"asking": asking}
    form = PolicyForm(policy, caller_of(request), request.POST if is_tried else {}, {}, prefix="try")
    chain = route_preview.of(form, person.id) if person and outline.policy else None
    form.is_valid()
    given = form.inputs()
    for name in list(form.errors):  # a trial needs only what routing reads
        whole = policy.fields.get(name)
        if form.has_error(name, "required") or (whole and (whole.fields or whole.sum_of) and name not in given):
            del form.errors[name]
    return {
        "asking": asking,
        "trial": form,
        "route_preview": chain,
        "has_person": bool(person),
        "document": outline.document,
    }


def _check(request: HttpRequest, policy_id: str, editor: Editor, notes: Json, *, save: bool = False) -> HttpResponse:
    draft = editor.draft
    theirs = saving.catch_up(draft)
    workflow, faults = saving.check(draft, draft.document)
    if workflow and not faults and save and theirs is None:
        try:
            change = saving.save(draft, workflow, actor(request).pk)
        except Refusal as refusal:
            faults = refusal.faults
        else:
            if not change:  # somebody was a moment quicker
                return _check(request, policy_id, editor, notes)
            drafts.forget(actor(request), policy_id)
            done = _("Nothing had changed.") if change == "unchanged" else _("Saved. New requests follow this version.")
            messages.success(request, done)
            return redirect("policies:edit", workflow.id)
    if theirs is not None:
        _keep(request, policy_id, draft)
        notes |= {"theirs": theirs, "was_overtaken": True}
    if faults or not (workflow and workflow.policy):
        draft.strict, editor.focus = True, ".field-error"
        return _show(request, policy_id, editor, notes | {"is_refused": True}, faults)
    current, policy = catalogue.current(workflow.id), workflow.policy
    old, replaces_access = current and current.workflow.policy, saving.replaces_access(policy.source)
    starters = current.opened_to.split() if current and not replaces_access else []
    outline, editor.focus = Outline(policy.source), "#check"
    return _page(
        request,
        "check",
        policy_id,
        editor,
        is_new=not old,
        changes=changes(old.source, policy.source) if old else [],
        lines=yaml_text.difference(old.source, policy.source) if old else [],
        cards=editor.cards(outline, [], []),
        rerouted=checks.rerouted(old, policy) if old else None,
        gaps=[(outline.heading(gap.part) if gap.part.positions else "", gap) for gap in _gaps(request, workflow)],
        unmanaged=checks.without_manager(policy, starters or workflow.startable_by),
        replaces_access=replaces_access,
        carried=[(name, texts) for name, texts in request.POST.lists() if name.startswith(("try-", "trial-"))],
        **notes,
    )
