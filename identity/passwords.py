"""The pages for choosing a password through a link, and for asking for such a link."""

from allauth.account.adapter import get_adapter
from allauth.account.forms import SetPasswordForm
from allauth.account.utils import perform_login
from allauth.core import ratelimit
from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from identity import actions, callers, emails
from identity.models import Account, PasswordLink
from identity.signals import password_forgotten


class ForgottenForm(forms.Form):
    email = emails.FormField()


@never_cache
def forgotten(request: HttpRequest) -> HttpResponse:
    """The answer is the same whether or not anybody has the address."""
    if not settings.INBOX_MAIL_IS_ON:
        raise Http404
    form = ForgottenForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "account/forgotten.html", {"form": form})
    email = emails.canonical(form.cleaned_data["email"])
    if not ratelimit.consume(request, action="reset_password", key=email):
        form.add_error(None, _("Links were asked for too often. Use the latest mail, or try again in an hour."))
        return render(request, "account/forgotten.html", {"form": form}, status=429)
    # Someone who has only ever used single sign-on must not get a way round it.
    if (person := Account.objects.with_email(email)) and person.is_active and person.has_usable_password():
        with transaction.atomic():
            password_forgotten.send(None, person=person)
    return render(request, "account/forgotten.html", {"sent_to": email})


@never_cache
@sensitive_post_parameters()
def set_password(request: HttpRequest) -> HttpResponse:
    response = _set_password(request)
    # Keeps the token out of Referer. With no-referrer, browsers send "Origin: null" and fail the CSRF check.
    response["Referrer-Policy"] = "strict-origin"
    return response


def _set_password(request: HttpRequest) -> HttpResponse:
    digest = callers.digest(request.GET.get("token", ""))
    link = PasswordLink.objects.select_related("person").filter(digest=digest, expires_at__gt=timezone.now()).first()
    if link is None:
        return render(request, "account/link_expired.html", status=410)
    form = SetPasswordForm(data=request.POST if request.method == "POST" else None, user=link.person)
    if not form.is_valid():
        return render(request, "account/set_password.html", {"form": form, "person": link.person})
    try:
        actions.use_password_link(link=link, password=form.cleaned_data["password1"])
    except ValidationError:
        return render(request, "account/link_expired.html", status=410)
    get_adapter(request)._delete_login_attempts_cached_email(request, email=link.person.email)
    auth.logout(request)  # a colleague may be signed in here
    messages.success(request, _("Your password is set."))
    response: HttpResponse = perform_login(request, link.person)  # which still asks for a second step
    return response
