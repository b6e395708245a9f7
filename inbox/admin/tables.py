"""The tables that policies choose from and route by."""

import io
import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import capfirst, slugify
from django.utils.translation import gettext_lazy as _

from identity.admin.base import Pages, action, actor
from identity.admin.display import joined, link, when
from identity.spreadsheets import ACCEPT
from inbox import downloads, items, spreadsheets
from inbox.admin.base import paged, refusal_as_error
from inbox.fields import uploads
from openwop_host.engine.errors import Refusal
from openwop_host.engine.policy import shape
from openwop_host.engine.policy.fields import fold
from openwop_host.policies import tables
from openwop_host.policies.models import Table

SHOWN = 50  # rows of each kind, in a preview


class UploadForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        max_length=128,
        help_text=_("What policies call it, such as cost-centres. It cannot be changed later."),
    )
    file = forms.FileField(label=_("An .xlsx or CSV file"), required=False, widget=forms.FileInput({"accept": ACCEPT}))
    text = forms.CharField(
        label=_("Or type the rows, or paste them from a spreadsheet"),
        required=False,
        strip=False,
        widget=forms.Textarea(
            {"rows": 8, "spellcheck": "false", "placeholder": "code,name,owner\nOPS-200,Operations,head@example.com"}
        ),
        help_text=_(
            "The first row has the headings, and the first column each row's code. Staff see that and a column called"
            " name. A column of approvers takes emails, group:KEY or role:KEY, with | between several."
        ),
    )

    def clean_name(self) -> str:
        typed = self.cleaned_data["name"]
        name = typed if re.fullmatch(shape.KEY, typed) else slugify(typed)
        if not re.fullmatch(shape.KEY, name):
            raise ValidationError(_("Start with a letter, and use only a to z, digits, - and _."))
        if Table.objects.filter(name=name).exists():
            raise ValidationError(_("There is already a table %s. Open it to replace its rows.") % name)
        return name

    def clean(self) -> None:
        file, text = self.cleaned_data.get("file"), self.cleaned_data.get("text", "")
        if bool(file) == bool(text.strip()) and not self.errors.keys() & {"file", "text"}:
            raise ValidationError(_("Choose a file or type the rows, but not both."))
        self.content = file.read() if file else text.encode()


class RowForm(forms.Form):
    def __init__(self, table: Table, cells: Sequence[str], data: Any) -> None:
        super().__init__(data)
        for n, column in enumerate(table.columns):
            self.fields[f"cell-{n}"] = forms.CharField(label=column, required=not n, initial=cells[n] if cells else "")


def _problems(refusal: Refusal) -> list[str]:
    said = (fault.problem if fault.field == "file" else str(fault) for fault in refusal.faults)
    return [f"{capfirst(words).rstrip('.')}{'' if words.endswith('?') else '.'}" for words in said]


def _rehearse(request: HttpRequest, name: str, content: bytes) -> dict[str, Any]:
    """What storing it would change. It is stored and undone, so that it is refused exactly as it would be."""
    columns, rows = tables.read(name, content)
    with transaction.atomic():
        before, old = Table.objects.filter(name=name).first(), tables.rows_of(name)
        tables.store(name, columns, rows, actor_id=actor(request).pk)
        columns, new = Table.objects.get(name=name).columns, tables.rows_of(name)
        transaction.set_rollback(True)
    earlier = before.columns if before else []
    was = {fold(cells[0]): dict(zip(map(fold, earlier), cells, strict=True)) for cells in old}
    added, changed = [], []
    for cells in new:
        if (found := was.pop(fold(cells[0]), None)) is None:
            added.append([(column, cell, None) for column, cell in zip(columns, cells, strict=True)])
            continue
        both = [(column, cell, found.get(fold(column), "")) for column, cell in zip(columns, cells, strict=True)]
        if any(cell != other for _column, cell, other in both):
            changed.append([(column, cell, None if cell == other else other) for column, cell, other in both])
    removed = [[(column, found.get(fold(column), ""), None) for column in columns] for found in was.values()]
    kinds = ((_("Removed"), removed), (_("Changed"), changed), (_("Added"), added))
    return {
        "columns": columns,
        "count": len(new),
        "dropped": [column for column in earlier if fold(column) not in map(fold, columns)],
        "changes": [(words, len(each), each[:SHOWN]) for words, each in kinds if each],
        "digest": before.digest if before else "",
    }


@admin.register(Table)
class TableAdmin(Pages):
    list_display = ["table", "size", "headings", "used_by", "changed"]
    ordering = ["name"]
    actions_detail = ["edit_row", "download", "delete", "replace"]
    add_title = _("Add a table")
    empty_text = _("There are none yet. A table lists what staff choose from, such as cost centres and their owners.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Table]:
        return Table.objects.annotate(row_count=Count("rows__key"))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._upload(request, "")

    @action(_("Replace"), tone="primary")
    def replace(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return self._upload(request, object_id)

    def _upload(self, request: HttpRequest, existing: str) -> HttpResponse:
        if request.method == "POST" and "kept" in request.POST:
            return self._store(request, existing or request.POST.get("name", "").replace("\0", ""))
        data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
        form = UploadForm(data, files, initial={"name": request.GET.get("name")})
        if existing:
            del form.fields["name"]
        if form.is_valid():
            name = existing or form.cleaned_data["name"]
            try:
                found = _rehearse(request, name, form.content)
                return self._preview(request, name, uploads.keep(items.caller_of(request), name, form.content), found)
            except Refusal as refusal:
                form.add_error(None, ValidationError(_problems(refusal)))
        title = _("Replace %s") % existing if existing else self.add_title
        return self.page(request, "form_page", title=title, form=form, button=_("Preview"))

    def _preview(self, request: HttpRequest, name: str, kept: str, found: dict[str, Any]) -> HttpResponse:
        return self.page(request, "preview", "tables", title=_("Preview of %s") % name, name=name, kept=kept, **found)

    def _store(self, request: HttpRequest, name: str) -> HttpResponse:
        file, content = uploads.kept_or_404(items.caller_of(request), request.POST["kept"])
        try:
            try:
                based_on = request.POST.get("digest", "")
                tables.store(name, *tables.read(name, content), actor_id=actor(request).pk, based_on=based_on)
            except Refusal as refusal:
                if refusal.code != "version_conflict":
                    raise
                messages.warning(request, _("Someone has changed this table since your preview. This is a new one."))
                return self._preview(request, name, file.id, _rehearse(request, name, content))
        except Refusal as refusal:
            messages.error(request, " ".join(_problems(refusal)))
            return redirect(request.get_full_path())
        messages.success(request, _("%s is stored. Requests that are under way keep their approvers.") % name)
        return redirect(self.url("change", name))

    def detail(self, request: HttpRequest, row: Table) -> HttpResponse:
        typed = request.GET.get("q", "")[:200]
        words = [fold(word) for word in typed.split()[:10]]
        rows = tables.rows_of(row.name)
        found = [cells for cells in rows if all(word in fold("\0".join(cells)) for word in words)]
        facts = [(_("Rows"), f"{len(rows):,}"), (_("Used by"), self.used_by(row)), (_("Changed"), self.changed(row))]
        log = reverse("audit:log", query={"q": f"table:{row.name}"})
        facts.append((_("History"), link(log, _("Show in the audit log"))))
        page = paged(request, "page", found)
        shown = [list(zip(row.columns, cells, strict=True)) for cells in page]
        context: dict[str, Any] = {"row": row, "facts": facts, "typed": typed, "page": page, "rows": shown}
        return self.page(request, "table", "tables", title=row.name, buttons=self.row_buttons(request, row), **context)

    @action(_("Add a row"), url_path="row")
    def edit_row(self, request: HttpRequest, object_id: str) -> HttpResponse:
        """Changes the row that `key` names, or else adds one."""
        table, rows, key = self.row(request, object_id), tables.rows_of(object_id), fold(request.GET.get("key", ""))
        position = next((n for n, cells in enumerate(rows) if fold(cells[0]) == key), len(rows))
        cells = rows[position] if position < len(rows) else []
        if key and not cells and request.method != "POST":
            raise Http404
        form, shown = RowForm(table, cells, request.POST or None), repr([table.columns, cells])
        if form.is_valid() or "remove" in request.POST:
            rows[position : position + 1] = [] if "remove" in request.POST else [list(form.cleaned_data.values())]
            try:
                if request.POST.get("shown") != shown:
                    words = _("Someone has changed this row since you opened it, to: %s. Send again to replace that.")
                    raise Refusal("version_conflict", words % (", ".join(cells) or _("nothing")))
                numbered = list(enumerate(rows, 2))
                tables.store(object_id, table.columns, numbered, actor_id=actor(request).pk, based_on=table.digest)
            except Refusal as refusal:
                form.add_error(None, ValidationError(_problems(refusal)))
            else:
                messages.success(request, _("The row is removed.") if "remove" in request.POST else _("Saved."))
                return redirect(self.url("change", object_id))
        title = f"{object_id}: {cells[0]}" if cells else _("Add a row to %s") % object_id
        back = self.url("change", object_id)
        return self.page(request, "row", "tables", title=title, form=form, shown=shown, exists=bool(cells), back=back)

    @action(_("Download"))
    def download(self, request: HttpRequest, object_id: str) -> HttpResponse:
        """As .xlsx, in which a code keeps its leading zeros."""
        file = io.BytesIO()
        spreadsheets.write(file, "xlsx", self.row(request, object_id).columns, tables.rows_of(object_id))
        return downloads.respond(f"{object_id}.xlsx", spreadsheets.MEDIA_TYPES["xlsx"], file.getvalue())

    def has_unused_permission(self, request: HttpRequest, object_id: str) -> bool:
        return not tables.users_of(object_id)

    @action(_("Delete"), permissions=["unused"], tone="danger")
    def delete(self, request: HttpRequest, object_id: str) -> HttpResponse:
        @refusal_as_error(object_id)
        def then() -> None:
            tables.delete(object_id, actor_id=actor(request).pk)

        return self.confirm(
            request,
            then,
            title=_("Delete %s?") % object_id,
            text=_("No policy uses it. Its rows cannot be brought back, so download it first if you may need them."),
            button=_("Delete"),
            tone="danger solid",
            done=_("%s is deleted.") % object_id,
            after=self.list_url,
        )

    @admin.display(description=_("Table"), ordering="name")
    def table(self, row: Table) -> str:
        return row.name

    @admin.display(description=_("Rows"), ordering="row_count")
    def size(self, row: Any) -> str:
        return f"{row.row_count:,}"

    @admin.display(description=_("Columns"))
    def headings(self, row: Table) -> str:
        return ", ".join(row.columns)

    @admin.display(description=_("Used by"))
    def used_by(self, row: Table) -> Any:
        users = tables.users_of(row.name)
        return joined(link(reverse("admin:runs_workflow_change", args=[p.id]), p.name) for p in users)

    @admin.display(description=_("Changed"), ordering="updated_at")
    def changed(self, row: Table) -> str:
        return when(row.updated_at)
