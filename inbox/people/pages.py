"""The admin's page for trying refs, and the addresses of all that stands under the list of people."""

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _

from identity import directory
from identity.admin.display import links
from identity.models import Account
from inbox.admin.base import Names
from inbox.people import importing, reach, shell
from inbox.people.shell import PER_PAGE
from openwop_host.engine import limits


class ReachForm(forms.Form):
    refs = forms.CharField(max_length=4000, widget=forms.Textarea({"rows": 2}))

    def clean_refs(self) -> list[str]:
        refs = reach.split(self.cleaned_data["refs"])
        if len(refs) > limits.REFS:
            raise ValidationError(_("Give %d refs at most.") % limits.REFS)
        return refs


def who_would_this_reach(request: HttpRequest) -> HttpResponse:
    form, title = ReachForm(request.GET or None), _("Who would this reach?")
    if not form.is_valid():
        return shell.page(request, "reach", title=title, form=form)
    reached = reach.reached_by(form.cleaned_data["refs"])
    deputies, holders = reached.covering, reached.through
    in_order = Account.objects.filter(is_active=True).order_by("email", "service_name").values_list("pk", flat=True)
    # Deputies come first, or nobody would notice them in a large group.
    ids = sorted((pk for pk in in_order if pk in holders or pk in deputies), key=lambda pk: pk not in deputies)
    page = Paginator(ids, PER_PAGE).get_page(request.GET.get("page"))
    accounts = Account.objects.in_bulk(list(page))
    absent = directory.members({pk for deputy in page for pk in deputies.get(deputy, [])})
    names = Names(reached.sizes)
    called = {bound.ref: names.of([bound]) for bound in reached.sizes}
    rows = [
        (
            links([accounts[pk]]),
            accounts[pk].email or accounts[pk].ref,
            [called[ref] for ref in holders.get(pk, [])],
            [absent[each].label for each in deputies.get(pk, [])],
        )
        for pk in page
    ]
    sizes = [(called[bound.ref], size) for bound, size in reached.sizes.items()]
    by_cover = len(deputies.keys() - holders.keys())
    return shell.page(
        request, "reach", title=title, form=form, reached=reached, sizes=sizes, page=page, rows=rows, by_cover=by_cover
    )


URLS = [
    path("reach/", admin.site.admin_view(who_would_this_reach), name="people_reach"),
    path("import/", admin.site.admin_view(importing.upload_people), name="people_import"),
    path("import/<int:pk>/", admin.site.admin_view(importing.uploaded_people), name="people_upload"),
    path("import/<int:pk>/invite/", admin.site.admin_view(importing.invite_uploaded), name="people_upload_invite"),
]
