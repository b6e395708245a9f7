"""A person's own settings and cover, and their mail in the demo."""

from email.message import EmailMessage
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from identity.admin.base import actor
from identity.models import Account, Cover
from inbox.notifications import covering, demo_mail, queue
from inbox.notifications.forms import CoverForm, PreferenceForm
from inbox.notifications.models import Pace


def _covers_of(person: Account) -> Any:
    return covering.not_over().filter(Q(absent=person) | Q(deputy=person))


def _cover_row(arranged: Cover, person: Account) -> dict[str, Any]:
    first, last = covering.days(arranged)
    away = arranged.absent_id == person.pk
    other = arranged.deputy if away else arranged.absent
    zone = covering.zone_of(arranged)
    return {
        "id": arranged.pk,
        "away": away,
        "other": other,
        "first": first,
        "last": last,
        "zone": "" if zone == queue.zone_of(person) else zone.key,
        "begun": covering.has_begun(arranged),
    }


def _page(request: HttpRequest, status: int = 200, **sent: Any) -> HttpResponse:
    person = actor(request)
    context = {
        "preferences": PreferenceForm(initial={"pace": queue.pace_of(person), "time_zone": queue.zone_of(person).key}),
        "cover_form": CoverForm(initial={"first_day": timezone.localdate()}),
        "covers": [_cover_row(arranged, person) for arranged in _covers_of(person)],
        "zone": queue.zone_of(person).key,
        "mail_is_on": settings.INBOX_MAIL_IS_ON,
        "mail_is_kept": settings.INBOX_MAIL_IS_KEPT,
    }
    return render(request, "notifications/settings.html", context | sent, status=status)


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def own_settings(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    form = PreferenceForm(request.POST)
    if not form.is_valid():
        return _page(request, 400, preferences=form)
    queue.choose(actor(request), **form.cleaned_data)
    messages.success(request, _("Your settings are saved."))
    return redirect("notices:settings")


@login_required
@never_cache
def arrange_cover(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("notices:settings")
    form, person = CoverForm(request.POST), actor(request)
    if form.is_valid():
        try:
            arranged = covering.arrange(actor=person, absent=person, **form.cleaned_data)
        except ValidationError as refusal:
            form.add_error(None, refusal)
        else:
            messages.success(request, _("%(deputy)s will stand in for you.") % {"deputy": arranged.deputy})
            return redirect("notices:settings")
    return _page(request, 400, cover_form=form)


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def end_cover(request: HttpRequest, cover_id: int) -> HttpResponse:
    person = actor(request)
    if not (arranged := _covers_of(person).filter(pk=cover_id).first()):
        messages.info(request, _("You have no such cover. It may have ended already."))
    elif request.method == "POST":
        covering.end(actor=person, arranged=arranged)
        messages.success(request, _("The cover has ended."))
    else:
        row = _cover_row(arranged, person)
        is_told = settings.INBOX_MAIL_IS_ON and queue.pace_of(row["other"]) != Pace.NONE
        context = {"cover": row, "is_told": is_told and queue.has_mailbox(row["other"].email)}
        return render(request, "notifications/end_cover.html", context)
    return redirect("notices:settings")


def _kept_mails(request: HttpRequest) -> dict[str, EmailMessage]:
    if not settings.INBOX_MAIL_IS_KEPT:
        raise Http404
    return demo_mail.mails_to(actor(request).email or "")


def _body(mail: EmailMessage, subtype: str) -> str:
    part = mail.get_body([subtype])
    assert part, "every mail of ours has text and HTML"
    return part.get_content()


@login_required
@never_cache
@require_safe
def kept_mails(request: HttpRequest) -> HttpResponse:
    mails = [
        {"key": key, "subject": mail["Subject"], "at": mail["Date"].datetime, "text": _body(mail, "plain")}
        for key, mail in _kept_mails(request).items()
    ]
    return render(request, "notifications/kept_mails.html", {"mails": mails})


@login_required
@never_cache
@require_safe
def kept_mail(request: HttpRequest, key: str) -> HttpResponse:
    if (mail := _kept_mails(request).get(key)) is None:
        raise Http404
    # Mail has to carry its styles inline. Nothing else is allowed.
    policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; form-action 'none'"
    return HttpResponse(_body(mail, "html"), headers={"Content-Security-Policy": policy})
