"""The admin's pages for importing people and trying refs."""

from typing import Any, cast

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminFileFieldWidget, UnfoldAdminTextareaWidget

from identity import directory, people_file, people_import
from identity.admin.accounts import PersonAdmin
from identity.admin.base import actor, links
from identity.models import Account, Person
from inbox.models import PeopleUpload
from inbox.people import reach, uploads
from openwop_host.engine import limits

PER_PAGE = 50


def _people() -> PersonAdmin:
    return cast(PersonAdmin, admin.site.get_model_admin(Person))


def _page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    return _people().page(request, template, folder="people", **context)


class ReachForm(forms.Form):
    refs = forms.CharField(max_length=4000, widget=UnfoldAdminTextareaWidget({"rows": 2}))

    def clean_refs(self) -> list[str]:
        refs = reach.split(self.cleaned_data["refs"])
        if len(refs) > limits.REFS:
            raise ValidationError(_("Give %d refs at most.") % limits.REFS)
        return refs


def who_would_this_reach(request: HttpRequest) -> HttpResponse:
    form, title = ReachForm(request.GET or None), _("Who would this reach?")
    if not form.is_valid():
        return _page(request, "reach", title=title, form=form)
    reached = reach.reached_by(form.cleaned_data["refs"])
    deputies, holders = reached.covering, reached.through
    in_order = Account.objects.filter(is_active=True).order_by("email", "service_name").values_list("pk", flat=True)
    # Deputies come first, or nobody would notice them in a large group.
    ids = sorted((pk for pk in in_order if pk in holders or pk in deputies), key=lambda pk: pk not in deputies)
    page = Paginator(ids, PER_PAGE).get_page(request.GET.get("page"))
    accounts = Account.objects.in_bulk(list(page))
    absent = directory.members({pk for deputy in page for pk in deputies.get(deputy, [])})
    rows = [
        (links([accounts[pk]]), accounts[pk].ref, holders.get(pk, []), [absent[a].label for a in deputies.get(pk, [])])
        for pk in page
    ]
    by_cover = len(deputies.keys() - holders.keys())
    return _page(request, "reach", title=title, form=form, reached=reached, page=page, rows=rows, by_cover=by_cover)


class UploadForm(forms.Form):
    file = forms.FileField(required=False, widget=UnfoldAdminFileFieldWidget({"accept": ".csv,.tsv,.txt"}))


def upload_people(request: HttpRequest) -> HttpResponse:
    errors: list[Any] = []
    if file := request.FILES.get("file"):
        content = file.read(people_file.MAX_BYTES + 1)
        try:
            people_import.plan(people_file.read(content))
        except ValidationError as error:
            errors = error.messages
        else:
            return redirect("admin:people_upload", uploads.keep(name=file.name or "", content=content).pk)
    elif request.method == "POST":
        errors = [_("Choose a file.")]
    return _page(request, "upload", title=_("Import people"), form=UploadForm(), errors=errors)


def uploaded_people(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(PeopleUpload.objects.defer("content"), pk=pk)
    if previewed := request.POST.get("previewed"):
        uploads.start(actor=actor(request), upload=upload, previewed=previewed)
        return redirect(request.path)
    context: dict[str, Any] = {"title": _("Import %s") % upload.name, "upload": upload}
    if upload.state != upload.State.PREVIEW:
        return _page(request, "importing", percent=uploads.percent_done(upload), **context)
    file = people_file.read(bytes(upload.content))
    try:
        plan = people_import.plan(file)
    except ValidationError as error:
        return _page(request, "upload", form=UploadForm(), errors=error.messages, **context)
    page = Paginator(plan.changes, PER_PAGE).get_page(request.GET.get("page"))
    return _page(request, "preview", file=file, plan=plan, page=page, **context)


def invite_uploaded(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(PeopleUpload, pk=pk)
    emails = {row.email for row in people_file.read(bytes(upload.content)).rows}
    listed = [pk for pk, email in Account.objects.values_list("pk", "email") if email in emails]
    return _people().invite_selected(request, Account.objects.filter(pk__in=listed))


URLS = [
    path("reach/", admin.site.admin_view(who_would_this_reach), name="people_reach"),
    path("import/", admin.site.admin_view(upload_people), name="people_import"),
    path("import/<int:pk>/", admin.site.admin_view(uploaded_people), name="people_upload"),
    path("import/<int:pk>/invite/", admin.site.admin_view(invite_uploaded), name="people_upload_invite"),
]
