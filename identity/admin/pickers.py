"""Search-as-you-type fields. Django's own need a foreign key to a registered model, which grants do not have."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteMixin
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.http import urlencode

from identity import grants
from identity.models import Account, Group, Role

LIMIT = 30
_ACCOUNT_COLUMNS = ("email", "service_name", "name")
_KINDS: dict[str, tuple[QuerySet[Any], tuple[str, ...]]] = {
    "accounts": (Account.objects.all(), _ACCOUNT_COLUMNS),
    "people": (Account.objects.filter(kind=Account.Kind.PERSON), _ACCOUNT_COLUMNS),
    "groups": (Group.objects.all(), ("key", "label")),
    "roles": (Role.objects.all(), ("key", "label")),
}


def describe(row: Account | Group | Role) -> str:
    note = ", deactivated" if isinstance(row, Account) and not row.is_active else ""
    return f"{row} ({row.ref}{note})"


def search(request: HttpRequest, kind: str) -> JsonResponse:
    if kind not in _KINDS:
        raise Http404
    rows, columns = _KINDS[kind]
    query = {name: value.replace("\0", "") for name, value in request.GET.dict().items()}
    if kind == "accounts" and "holding" in query:
        prefix, _, key = query["holding"].partition(":")
        held: Any = get_object_or_404(Group if prefix == "group" else Role, key=key)
        rows = grants.direct_holders(held)
    for word in query.get("term", "").split()[:10]:
        word = word.rpartition(":")[2]  # a pasted ref finds its row
        rows = rows.filter(Q(*((f"{column}__icontains", word) for column in columns), _connector=Q.OR))
    return JsonResponse({"results": [{"id": row.pk, "text": describe(row)} for row in rows.order_by(*columns)[:LIMIT]]})


class _Search(AutocompleteMixin):
    def __init__(self, kind: str) -> None:
        model = _KINDS[kind][0].model
        relation: Any = SimpleNamespace(model=model, name=kind, remote_field=SimpleNamespace(model=model))
        super().__init__(relation, admin.site)
        self.kind = kind
        self.query: dict[str, str] = {}

    def get_url(self) -> str:
        return f"{reverse('admin:choices', args=[self.kind])}?{urlencode(self.query)}"


class _SearchOne(_Search, forms.Select):
    pass


class _SearchMany(_Search, forms.SelectMultiple):
    pass


class One(forms.ModelChoiceField):
    def __init__(self, kind: str, **options: Any) -> None:
        super().__init__(_KINDS[kind][0], widget=_SearchOne(kind), **options)

    def label_from_instance(self, obj: Any) -> str:
        return describe(obj)


class Many(forms.ModelMultipleChoiceField):
    def __init__(self, kind: str, present: Callable[[Any], QuerySet[Any]] | None = None, **options: Any) -> None:
        super().__init__(_KINDS[kind][0], widget=_SearchMany(kind), required=False, show_hidden_initial=True, **options)
        self.present = present

    def label_from_instance(self, obj: Any) -> str:
        return describe(obj)


class Form(forms.ModelForm):
    """Starts each `Many` with what its `present` finds for the stored row."""

    def get_initial_for_field(self, field: forms.Field, field_name: str) -> Any:
        if isinstance(field, Many) and field.present and self.instance.pk:
            return list(field.present(self.instance).values_list("pk", flat=True))
        return super().get_initial_for_field(field, field_name)


def changes(form: forms.BaseForm, name: str) -> tuple[list[Any], list[Any]]:
    """What was added to and taken from a `Many` as the page showed it, so that a stale page undoes nobody's work."""
    field: Any = form.fields[name]
    shown = field.hidden_widget().value_from_datadict(form.data, form.files, form[name].html_initial_name)
    before = set(field.queryset.filter(pk__in=[pk for pk in shown if pk.isdecimal() and len(pk) < 19]))
    after = set(form.cleaned_data[name])
    return sorted(after - before, key=str), sorted(before - after, key=str)
