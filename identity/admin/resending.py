"""A form counts once, though a double click or a reload sends it again.

The browser shows only the last answer. So an answer that holds a secret is kept for a few minutes and given again,
encrypted under the form's own token, which we do not store.
"""

import base64
import time
from collections.abc import Callable
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import SimpleTemplateResponse
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

SECRET_SECONDS = 300
WAIT_SECONDS = 30  # for the first sending to end
_UNDER_WAY = ""


def holds_secret(response: HttpResponse) -> HttpResponse:
    response.holds_secret = True  # type: ignore[attr-defined]
    return response


def once(request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
    # Django masks the CSRF token anew for each page, so it tells one showing of a form from another.
    if request.method != "POST" or not request.POST.get("csrfmiddlewaretoken"):
        return view()
    files = [(name, file.name, file.size) for name, each in request.FILES.lists() for file in each]
    sent = repr([request.user.pk, request.get_full_path(), list(request.POST.lists()), files])
    name = f"sent:{salted_hmac('admin.form', sent, algorithm='sha256').hexdigest()}"
    cipher = Fernet(base64.urlsafe_b64encode(salted_hmac("admin.answer", sent, algorithm="sha256").digest()))
    give_up = time.monotonic() + WAIT_SECONDS
    while not cache.add(name, _UNDER_WAY, SECRET_SECONDS):
        if (address := cache.get(name)) or time.monotonic() > give_up:
            return _again(request, address, cache.get(f"{name}:answer"), cipher)
        time.sleep(0.1)
    try:
        response = view()
    except BaseException:
        cache.delete(name)
        raise
    if getattr(response, "holds_secret", False):
        if isinstance(response, SimpleTemplateResponse):
            response.render()
        cache.set(f"{name}:answer", (dict(response.items()), cipher.encrypt(response.content)), SECRET_SECONDS)
        cache.set(name, reverse("admin:index"), settings.SESSION_COOKIE_AGE)
    elif isinstance(response, HttpResponseRedirect) and not _was_refused(request):
        cache.set(name, response.url, settings.SESSION_COOKIE_AGE)
    else:  # a question or a refusal, which changed nothing
        cache.delete(name)
    return response


def _was_refused(request: HttpRequest) -> bool:
    # Reading the storage itself would count as showing its messages.
    told = getattr(messages.get_messages(request), "_queued_messages", [])
    return bool(told) and all(message.level >= messages.WARNING for message in told)


def _again(request: HttpRequest, address: str | None, answer: Any, cipher: Fernet) -> HttpResponse:
    if answer:
        headers, content = answer
        return HttpResponse(cipher.decrypt(content), headers=headers)
    if address:
        messages.info(request, _("This form was already sent, and it counted once."))
    else:
        messages.info(request, _("This form was already sent, and is still being worked on."))
    return HttpResponseRedirect(address or reverse("admin:index"))
