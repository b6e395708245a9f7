"""Choosing people, groups and roles by typing their names.

The script suggests as one types. Without it the server does: a name that fits exactly one is taken, and any other is
answered with a choice.
"""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, JsonResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from inbox.fields import base, names
from inbox.fields.names import Named

MAX_CHOSEN = 200  # at a time, beyond those that the form began with
MAX_TYPED = 20  # each costs a pass over everyone


class TypedNames(NamedTuple):
    texts: list[str]  # refs that were ticked, and what is in the box
    meant: list[str]  # the answers to "which did you mean?"


class Picker(base.Widget):
    template_name = "fields/picker.html"

    class Media:
        js = [forms.Script("fields/picker.js", type="module")]

    def __init__(self, kinds: Collection[str], multiple: bool, without: Collection[str]) -> None:
        super().__init__()
        self.kinds, self.multiple, self.without = kinds, multiple, without
        self.cleaned: tuple[list[Named], list[str], list[Named]] | None = None

    def value_from_datadict(self, data: Any, files: Any, name: str) -> TypedNames:
        texts = [text.strip() for text in base.listed(data, name) if text.strip()]
        return TypedNames(texts, base.listed(data, f"{name}-meant")[:MAX_CHOSEN])

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # the box is empty once somebody is chosen

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        if not self.cleaned:
            refs = value.texts if isinstance(value, TypedNames) else _refs(value)
            known = names.by_ref(refs, self.kinds)
        chosen, unclear, offered = self.cleaned or (list(known.values()), [r for r in refs if r not in known], [])
        url = reverse("names", query={"kind": list(self.kinds), "without": list(self.without)})
        extra = {"chosen": chosen, "typed": ", ".join(unclear), "offered": offered, "multiple": self.multiple}
        return super().get_context(name, value, attrs) | extra | {"url": url}


def _refs(initial: Any) -> list[str]:
    several = [initial] if isinstance(initial, str) or hasattr(initial, "ref") else initial or ()
    return [getattr(one, "ref", one) for one in several if one]


class PickerField(forms.Field):
    """Cleans to a list of `Named`, or with `multiple=False` to one or None.

    `initial` takes refs, or rows that have one. `without` lists refs that cannot be chosen.
    """

    widget: Picker
    _bound: forms.BoundField | None = None

    def __init__(
        self,
        *,
        kinds: Collection[str] = ("user", "group", "role"),
        multiple: bool = True,
        without: Collection[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(widget=Picker(kinds, multiple, without), **options)

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self._bound = super().get_bound_field(form, field_name)
        return self._bound

    def clean(self, value: TypedNames) -> Any:
        widget, terms = self.widget, [term for text in value.texts for term in self._split(text)]
        stored = _refs(self._bound.initial if self._bound else self.initial)
        if len(set(terms).difference(stored)) > MAX_CHOSEN:
            raise forms.ValidationError(_("Add %(count)s at a time at most.") % {"count": MAX_CHOSEN})
        chosen, unclear, offered, problems = self._read(list(dict.fromkeys(terms)), value.meant)
        widget.cleaned = chosen, unclear, offered
        if problems:
            raise forms.ValidationError(problems)
        if self.required and not chosen:
            raise forms.ValidationError(self.error_messages["required"], "required")
        if len(chosen) > 1 and not widget.multiple:
            raise forms.ValidationError(_("Choose only one."))
        return chosen if widget.multiple else next(iter(chosen), None)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return set(_refs(initial)) != {*data.texts, *data.meant}

    def _read(self, terms: list[str], answers: list[str]) -> tuple[list[Named], list[str], list[Named], list[str]]:
        kinds, without = self.widget.kinds, self.widget.without
        known = names.by_ref([*terms, *answers], kinds)
        meant = [known[ref] for ref in answers if ref in known]
        typed = [term for term in terms if term not in known]
        if len(typed) > MAX_TYPED:
            return (
                [known[t] for t in terms if t in known],
                typed,
                [],
                [_("Type %(count)s names at a time at most.") % {"count": MAX_TYPED}],
            )
        chosen, unclear, offered, problems = [], [], [], []
        for term in terms:
            index = names.Index(() if term in known else kinds, without, only_for=term)
            exact, like = ([known[term]], []) if term in known else (index.exactly(term), index.like(term))
            if len(exact) == 1 or (answered := [named for named in meant if named in like or named in exact]):
                chosen += exact if len(exact) == 1 else answered
                continue
            unclear.append(term)
            offered += exact or like
            problem = _("Which “%(name)s” did you mean?") if like else _("No match for “%(name)s”. Check the spelling.")
            problems.append(problem % {"name": term[:100]})
        problems += [_("You cannot choose %s here.") % named.label for named in chosen if named.ref in without]
        allowed = [named for named in chosen if named.ref not in without]
        return list(dict.fromkeys(allowed)), unclear, list(dict.fromkeys(offered)), problems

    def _split(self, text: str) -> list[str]:
        """Also takes addresses as a mail program copies them: `Name <email>`."""
        text = re.sub(r'(?:^|(?<=[,;]))\s*(?:"[^"]*"\s*|[^,;<>"]*)<([^<>\s]+)>', r"\1", text[:20_000])
        parts = re.split(r"[,;\n]", text) if self.widget.multiple else [text]
        return [word for part in parts for word in (part.split() if part.count("@") > 1 else [part.strip()]) if word]


@never_cache
@require_safe
@login_required
def suggest(request: HttpRequest) -> JsonResponse:
    kinds = [kind for kind in names.KINDS if kind in request.GET.getlist("kind")]
    if not set(kinds).isdisjoint(names.FOR_ADMINS) and not request.user.is_staff:
        kinds = [kind for kind in kinds if kind not in names.FOR_ADMINS]
    typed = request.GET.get("q", "")[:200]
    found = names.Index(kinds, request.GET.getlist("without"), only_for=typed).like(typed, names.SHOWN + 1)
    results = [{"ref": named.ref, "label": named.label, "detail": named.detail} for named in found[: names.SHOWN]]
    note = _("No match.") if not found else _("Keep typing to see others.") if len(found) > names.SHOWN else ""
    return JsonResponse({"results": results, "note": note})
