"""The admin's pages for importing a file of people."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _

from identity import emails, people_file, people_import, people_plan, spreadsheets
from identity.admin import hooks
from identity.admin.base import ACCEPTED, actor
from identity.models import Account
from inbox.models import PeopleUpload
from inbox.people import uploads
from inbox.people.shell import PER_PAGE, page, people_admin

MEANINGS = {
    "": _("Ignore"),
    "email": _("Email"),
    "name": _("Full name"),
    "first name": _("First name"),
    "last name": _("Last name"),
    "groups": _("Groups"),
    "roles": _("Roles"),
    "manager": _("Manager"),
}


class UploadForm(forms.Form):
    file = forms.FileField(required=False, widget=forms.FileInput({"accept": spreadsheets.ACCEPT}))


class ColumnsForm(forms.Form):
    """What each column means, beside an example from the file."""

    def __init__(self, sheet: spreadsheets.Sheet, meanings: list[str], data: Any = None) -> None:
        super().__init__(data)
        for index, (heading, meaning) in enumerate(zip(sheet.header, meanings, strict=True)):
            example = next((row.cells[index] for row in sheet.rows[:100] if row.cells[index]), "")
            self.fields[f"column{index}"] = forms.ChoiceField(
                label=heading or _("Column %d") % (index + 1),
                choices=list(MEANINGS.items()),
                initial=meaning,
                required=False,
                help_text=example,
                widget=forms.Select({"form": "import"}),  # sent with Apply too, which must not overlook a change
            )


def upload_people(request: HttpRequest) -> HttpResponse:
    errors: list[Any] = []
    if file := request.FILES.get("file"):
        content = file.read(spreadsheets.MAX_BYTES + 1)
        try:
            people_file.read_sheet(content)
        except ValidationError as error:
            errors = error.messages
        else:
            return redirect("admin:people_upload", uploads.keep(name=file.name or "", content=content).pk)
    elif request.method == "POST":
        errors = [_("Choose a file.")]
    return page(request, "upload", title=_("Import people"), form=UploadForm(), errors=errors)


def _paged(request: HttpRequest, rows: list[Any]) -> Any:
    return Paginator(rows, PER_PAGE).get_page(request.GET.get("page"))


def uploaded_people(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(PeopleUpload.objects.defer("content"), pk=pk)
    context: dict[str, Any] = {"title": _("Import %s") % upload.name, "upload": upload}
    if upload.state != upload.State.PREVIEW:
        if request.method == "POST":
            return redirect(request.path)
        left = _paged(request, upload.left)
        return page(request, "importing", percent=uploads.percent_done(upload), page=left, **context)
    try:
        sheet = people_file.read_sheet(bytes(upload.content))
    except ValidationError as error:
        return page(request, "upload", form=UploadForm(), errors=error.messages, **context)
    meanings = upload.columns or people_file.usual_columns(sheet.header)
    columns = context["columns"] = ColumnsForm(sheet, meanings, request.POST if "column0" in request.POST else None)
    if columns.is_valid() and ("map" in request.POST or columns.has_changed()):
        uploads.choose_columns(upload, list(columns.cleaned_data.values()))
        if "map" not in request.POST:
            messages.warning(request, _("You changed the columns, so nothing is applied yet. Check the new preview."))
        return redirect(request.path)
    previewed = request.POST.get("previewed")
    if previewed and "sync" not in request.POST:
        uploads.start(actor=actor(request), upload=upload, previewed=previewed)
        return redirect(request.path)
    try:
        file = people_file.interpret(sheet, meanings)
        plan = people_plan.plan(file)
    except ValidationError as error:
        return page(request, "preview", errors=error.messages, **context)
    if previewed:
        return _sync(request, upload, plan, previewed)
    # One list with its own pages at a time, and the removals first, since they are what an admin must not miss.
    removing = bool(plan.removals) and not (plan.changes and request.GET.get("show") == "additions")
    rows = _paged(request, plan.removals.differences if removing else plan.changes)
    return page(request, "preview", file=file, plan=plan, page=rows, removing=removing, **context)


def _sync(request: HttpRequest, upload: PeopleUpload, plan: people_plan.Plan, previewed: str) -> HttpResponse:
    """Asks again if the removals would strand requests, or reach many people or the admin who is asking."""
    me, many, asked = actor(request), "many" in request.POST, "confirmed" in request.POST
    if previewed == plan.digest:  # if not, the job says so
        impact = None if ACCEPTED in request.POST else hooks.impact_of(hooks.Loss(*people_import.as_loss(plan)))
        myself = me.email in plan.former_admins
        if impact or (plan.deactivates_many and not many) or (myself and not asked):
            title = _("Apply the removals in %s?") % upload.name
            warned = ACCEPTED in request.POST
            return page(request, "sync", title=title, plan=plan, impact=impact, warned=warned, myself=myself)
    uploads.start(actor=me, upload=upload, previewed=previewed, sync=True, even_many=many)
    return redirect(request.path)


def invite_uploaded(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(PeopleUpload, pk=pk)
    try:
        listed = {emails.canonical(row.email) for row in people_file.read(bytes(upload.content), upload.columns).rows}
    except ValidationError:
        return redirect("admin:people_upload", pk)
    ids = [pk for pk, email in Account.objects.values_list("pk", "email") if emails.canonical(email or "") in listed]
    return people_admin().invite_selected(request, Account.objects.filter(pk__in=ids))
